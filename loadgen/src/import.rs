//! Decodes the records of an ssbench results file, which would take Python several times as long.
//!
//! Standard input is the file after its header, uncompressed. Standard output gets a flat row for each
//! record (`src/swiftlab/load/statfile.py` has the layout), and standard error a [`Trailer`].
//! ssbench writes keys and tokens into its error records, so no text of theirs is passed on.

use std::collections::BTreeMap;
use std::io::{BufWriter, Read, Write, stdin, stdout};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use crate::outcome::{Cause, OUTCOMES, Outcome};
use crate::unpack::{Stop, Value, array_length, map_length};

/// ssbench's names for the operations.
pub const TYPES: [&str; 4] = [
    "upload_object",
    "get_object",
    "update_object",
    "delete_object",
];
const CHUNK_BYTES: u64 = 1 << 20;
const MAX_RECORD_BYTES: usize = 4 << 20;
const MAX_CLASSES: usize = 1000;
/// Names and ids are kept for every class, so a small compressed file could otherwise fill the memory.
const MAX_NAME_BYTES: usize = 1024;

/// The slowest success of one operation on one class, by first byte and by last byte.
type Worst = [Option<(f64, String)>; 2];

#[derive(Default, Serialize)]
pub struct Trailer {
    classes: Vec<String>,
    /// By class, and then by operation.
    worst: Vec<[Worst; 4]>,
    errors: BTreeMap<String, u64>,
    retries: BTreeMap<String, u64>,
    reconnects: u64,
    unreadable: u64,
    cut_off: bool,
    damage: Option<String>,
}

#[derive(Default)]
struct Importer {
    trailer: Trailer,
    classes: BTreeMap<Vec<u8>, usize>,
    workers: BTreeMap<i64, u32>,
}

pub fn main() -> ExitCode {
    let out = BufWriter::with_capacity(1 << 16, stdout().lock());
    let trailer = decode(stdin().lock(), out, CHUNK_BYTES);
    eprintln!("{}", serde_json::json!(trailer));
    ExitCode::SUCCESS
}

/// Writes a row to `out` for each record of `input`, which it reads `chunk_bytes` at a time.
pub fn decode(input: impl Read, out: impl Write, chunk_bytes: u64) -> Trailer {
    let mut importer = Importer::default();
    if let Err(error) = importer.read(input, out, chunk_bytes) {
        importer.trailer.damage = Some(format!("{error:#}"));
    }
    importer.trailer
}

fn own_cause(text: &str) -> Option<Cause> {
    let status = text.strip_prefix("HTTP ").and_then(|s| s.parse().ok());
    let named = OUTCOMES[1..].iter().find(|(_, name)| *name == text);
    let outcome = status.map(|_| Outcome::HttpError).or(named.map(|n| n.0))?;
    Some(Cause {
        outcome,
        status: status.unwrap_or(0),
    })
}

/// The cause, and its name. ssbench's `exception` lacks the status, which its traceback ends with.
fn cause_of(exception: &str, traceback: &str) -> (Cause, String) {
    let kind = exception.split_once('(').map_or("", |parts| parts.0);
    let last_line = traceback.lines().last().unwrap_or_default();
    let mut statuses = last_line.split(' ').filter_map(|word| word.parse().ok());
    let (outcome, status) = match kind {
        "ClientException" => (
            Outcome::HttpError,
            statuses.find(|s| (100..600).contains(s)),
        ),
        _ if kind.to_lowercase().contains("timeout") => (Outcome::Timeout, None),
        "error" | "gaierror" if exception.contains("refused") || kind != "error" => {
            (Outcome::ConnectFailed, None)
        }
        "error" | "BadStatusLine" | "HTTPConnectionClosed" => (Outcome::ConnectionLost, None),
        _ => (Outcome::Other, None),
    };
    let cause = own_cause(exception).unwrap_or(Cause {
        outcome,
        status: status.unwrap_or(0),
    });
    let is_class = (1..40).contains(&kind.len()) && kind.bytes().all(|b| b.is_ascii_alphabetic());
    match cause.outcome {
        Outcome::Other if is_class => (cause, format!("{kind} in ssbench")),
        _ => (cause, cause.to_string()),
    }
}

fn count(value: Value) -> Option<u16> {
    let number = value.number()?;
    (f64::from(number as u16) == number).then_some(number as u16)
}

fn latency(value: Value) -> Option<f64> {
    // ssbench uses the wall clock, so a latency may be negative.
    value.number().filter(|seconds| seconds.abs() < 1e7)
}

fn size(value: Value) -> Option<f64> {
    value.number().filter(|bytes| (0.0..1e15).contains(bytes))
}

#[derive(Default)]
struct Fields<'a> {
    operation: Option<usize>,
    class: Option<&'a [u8]>,
    worker: Option<f64>,
    completed: Option<f64>,
    latencies: [Option<f64>; 2],
    total: Option<f64>,
    corrected: Option<f64>,
    size: Option<f64>,
    bytes: Option<f64>,
    retries: u16,
    reconnects: u16,
    retry_causes: Vec<(&'a [u8], u16)>,
    trans_id: &'a [u8],
    exception: Option<&'a [u8]>,
    traceback: &'a [u8],
    /// Whether a field held a value that it cannot have, which casts doubt on the others too.
    impossible: bool,
}

impl<'a> Fields<'a> {
    fn read(data: &mut &'a [u8]) -> Result<Self, Stop> {
        let mut found = Self::default();
        for _ in 0..map_length(data)? {
            let (key, value) = (Value::read(data)?, Value::read(data)?);
            let words = value.text().unwrap_or_default();
            match key.text().unwrap_or_default() {
                b"type" => found.operation = TYPES.iter().position(|t| t.as_bytes() == words),
                b"size_str" => found.class = value.text(),
                b"worker_id" => found.worker = value.number(),
                b"completed_at" => found.completed = value.number(),
                b"first_byte_latency" => found.latencies[0] = found.checked(value, latency),
                b"last_byte_latency" => found.latencies[1] = found.checked(value, latency),
                b"total_latency" => found.total = found.checked(value, latency),
                b"corrected_latency" => found.corrected = found.checked(value, latency),
                b"size" => found.size = found.checked(value, size),
                b"bytes" => found.bytes = found.checked(value, size),
                b"retries" => found.retries = found.checked(value, count).unwrap_or(0),
                b"reconnects" => found.reconnects = found.checked(value, count).unwrap_or(0),
                b"retry_causes" => {
                    found.retry_causes = (value.entries().into_iter())
                        .filter_map(|(cause, n)| Some((cause.text()?, found.checked(n, count)?)))
                        .collect();
                }
                b"trans_id" => found.trans_id = &words[..words.len().min(MAX_NAME_BYTES)],
                b"exception" => found.exception = Some(words),
                b"traceback" => found.traceback = words,
                _ => {}
            }
        }
        Ok(found)
    }

    /// Reads a field that may be nil. Any other value that `read` refuses is an impossible one.
    #[inline]
    fn checked<T>(&mut self, value: Value, read: impl Fn(Value) -> Option<T>) -> Option<T> {
        let found = read(value);
        self.impossible |= found.is_none() && !value.is_nil();
        found
    }

    /// The operation, class, worker and time, if the record has all that a report needs and can be true.
    fn essentials(&self) -> Option<(usize, &'a [u8], i64, f64)> {
        let took = self.latencies[1].or(self.exception.map(|_| 0.0))?;
        let completed = self
            .completed
            .filter(|s| (took.max(0.0)..4e9).contains(s))?;
        let class = self.class.filter(|name| name.len() <= MAX_NAME_BYTES)?;
        let worker = self.worker.filter(|id| *id as i64 as f64 == *id)?;
        let explained: u64 = self.retry_causes.iter().map(|c| u64::from(c.1)).sum();
        (!self.impossible && explained <= self.retries.into()).then_some(())?;
        Some((self.operation?, class, worker as i64, completed))
    }
}

impl Importer {
    fn read(&mut self, mut input: impl Read, mut out: impl Write, chunk_bytes: u64) -> Result<()> {
        let (mut buffer, mut left_in_array) = (Vec::new(), 0);
        while input.by_ref().take(chunk_bytes).read_to_end(&mut buffer)? > 0 {
            let mut rest = &buffer[..];
            while let Some(after) = self.next(rest, &mut left_in_array, &mut out)? {
                rest = after;
            }
            ensure!(
                rest.len() <= MAX_RECORD_BYTES,
                "a record is larger than 4 MiB"
            );
            buffer.drain(..buffer.len() - rest.len());
        }
        self.trailer.cut_off = left_in_array > 0 || !buffer.is_empty();
        Ok(out.flush()?)
    }

    /// Takes an array's head or one record, and returns what follows it. `None` asks for more input.
    fn next<'a>(
        &mut self,
        mut data: &'a [u8],
        left_in_array: &mut u32,
        out: &mut impl Write,
    ) -> Result<Option<&'a [u8]>> {
        let taken = match *left_in_array {
            0 => array_length(&mut data).map(|length| (length, None)),
            left => Fields::read(&mut data).map(|fields| (left - 1, Some(fields))),
        };
        match taken {
            Ok((left, fields)) => {
                *left_in_array = left;
                fields.map_or(Ok(()), |fields| self.add(&fields, out))?;
                Ok(Some(data))
            }
            Err(Stop::NeedsMore) => Ok(None),
            Err(Stop::Damaged) => bail!("it holds something other than records"),
        }
    }

    fn class_index(&mut self, name: &[u8]) -> Result<usize> {
        if let Some(index) = self.classes.get(name) {
            return Ok(*index);
        }
        let index = self.classes.len();
        ensure!(
            index < MAX_CLASSES,
            "it has over {MAX_CLASSES} size classes"
        );
        self.classes.insert(name.into(), index);
        self.trailer
            .classes
            .push(String::from_utf8_lossy(name).into());
        self.trailer.worst.push(Default::default());
        Ok(index)
    }

    fn add(&mut self, fields: &Fields, out: &mut impl Write) -> Result<()> {
        let Some((operation, class, worker, completed)) = fields.essentials() else {
            self.trailer.unreadable += 1;
            return Ok(());
        };
        let class = self.class_index(class)?;
        let unused = self.workers.len() as u32;
        let worker = *self.workers.entry(worker).or_insert(unused);
        let (trailer, lossy) = (&mut self.trailer, String::from_utf8_lossy);
        trailer.reconnects += u64::from(fields.reconnects);
        for (cause, count) in &fields.retry_causes {
            if let Some(cause) = own_cause(&lossy(cause)) {
                *trailer.retries.entry(cause.to_string()).or_default() += u64::from(*count);
            }
        }

        let mut cause = Cause::default();
        if let Some(exception) = fields.exception {
            let name;
            (cause, name) = cause_of(&lossy(exception), &lossy(fields.traceback));
            *trailer.errors.entry(name).or_default() += 1;
        } else {
            for (worst, latency) in trailer.worst[class][operation]
                .iter_mut()
                .zip(fields.latencies)
            {
                if let Some(latency) = latency.filter(|s| worst.as_ref().is_none_or(|w| *s > w.0)) {
                    *worst = Some((latency, lossy(fields.trans_id).into()));
                }
            }
        }

        let [first, last] = fields.latencies;
        for value in [Some(completed), first, last, fields.bytes.or(fields.size)] {
            out.write_all(&value.unwrap_or(f64::NAN).to_le_bytes())?;
        }
        for value in [fields.total, fields.corrected] {
            out.write_all(&(value.unwrap_or(f64::NAN) as f32).to_le_bytes())?;
        }
        out.write_all(&worker.to_le_bytes())?;
        for value in [class as u16, fields.retries, cause.status] {
            out.write_all(&value.to_le_bytes())?;
        }
        Ok(out.write_all(&[operation as u8, cause.outcome as u8])?)
    }
}
