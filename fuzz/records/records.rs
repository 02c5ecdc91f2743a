//! Fuzzes the decoder of ssbench's records against a general MessagePack reader.
#![no_main]
#![allow(dead_code)]

#[path = "../../loadgen/src/import.rs"]
mod import;
#[path = "../../loadgen/src/outcome.rs"]
mod outcome;
#[path = "../../loadgen/src/unpack.rs"]
mod unpack;

use rmpv::Value;

const ROW_BYTES: usize = 52;

fn decode(data: &[u8], chunk_bytes: u64) -> (Vec<u8>, serde_json::Value) {
    let mut rows = Vec::new();
    let trailer = serde_json::json!(import::decode(data, &mut rows, chunk_bytes));
    (rows, trailer)
}

/// The records, if the data is nothing but whole arrays.
fn reference(mut data: &[u8]) -> Option<Vec<Value>> {
    let mut records = Vec::new();
    while !data.is_empty() {
        let batch = rmpv::decode::read_value(&mut data).ok()?;
        records.extend_from_slice(batch.as_array()?);
    }
    Some(records)
}

/// The last value of the key. Its kind of string does not matter.
fn field<'a>(record: &'a Value, key: &str) -> Option<&'a Value> {
    let mut entries = record.as_map()?.iter();
    let found = entries.rfind(|(name, _)| name.as_slice() == Some(key.as_bytes()));
    found.map(|entry| &entry.1).filter(|value| !value.is_nil())
}

/// A row must say what its record says: no number is clamped, rounded or dropped.
fn check_row(row: &[u8], record: &Value) {
    let number = |key| field(record, key).map(|value| value.as_f64().expect("not a number"));
    let times = ["completed_at", "first_byte_latency", "last_byte_latency"];
    let expected = times.map(number).into_iter();
    for (at, expected) in expected
        .chain([number("bytes").or(number("size"))])
        .enumerate()
    {
        let found = f64::from_le_bytes(row[at * 8..][..8].try_into().unwrap());
        assert_eq!(found.is_finite().then_some(found), expected, "column {at}");
    }
    let retries = u16::from_le_bytes([row[46], row[47]]);
    assert_eq!(f64::from(retries), number("retries").unwrap_or(0.0));
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (rows, trailer) = decode(data, 1 << 20);
    let (other_rows, other_trailer) = decode(data, data.len() as u64 % 97 + 16);
    assert!(
        rows == other_rows && trailer == other_trailer,
        "chunks matter"
    );
    if !trailer["damage"].is_null() {
        return;
    }
    let records = reference(data);
    assert_eq!(trailer["cut_off"], records.is_none());
    if let Some(records) = records {
        assert_eq!(
            trailer["unreadable"],
            records.len() - rows.len() / ROW_BYTES
        );
        if trailer["unreadable"] == 0 {
            for (row, record) in rows.chunks(ROW_BYTES).zip(&records) {
                check_row(row, record);
            }
        }
    }
});

/// Gives one field of one record another value, and keeps that record alone.
fn swap_value(data: &[u8], rng: &mut fastrand::Rng) -> Option<Vec<u8>> {
    let Value::Map(mut entries) = rng.choice(reference(data)?)? else {
        return None;
    };
    rng.choice(&mut entries)?.1 = match rng.u8(..4) {
        0 => Value::from(rng.i64(..) >> rng.u8(..64)),
        1 => Value::from(f64::from_bits(rng.u64(..))),
        2 => Value::from(rng.choice([0.5, -0.5, f64::NAN, f64::INFINITY])?),
        _ => rng.choice([Value::Nil, Value::from(true), Value::from("1")])?,
    };
    let mut out = Vec::new();
    rmpv::encode::write_value(&mut out, &Value::Array(vec![Value::Map(entries)])).ok()?;
    Some(out)
}

// Changed bytes seldom leave a record valid, so half of the changes swap a whole value.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    match rng
        .bool()
        .then(|| swap_value(&data[..size], &mut rng))
        .flatten()
    {
        Some(swapped) if swapped.len() <= max_size => {
            data[..swapped.len()].copy_from_slice(&swapped);
            swapped.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});
