//! Decodes the records of an ssbench results file, which would take Python several times as long.
//!
//! Standard input is the file after its header, uncompressed. Standard output gets a flat row for each
//! record (`src/swiftlab/ssbench/results.py` has the layout), and standard error a [`Trailer`].
//! ssbench writes keys and tokens into its error records, so no text of theirs is passed on.

use std::collections::BTreeMap;
use std::io::{BufWriter, Read, Write, stdin, stdout};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use crate::record::{Cause, OUTCOMES, Outcome};
use crate::statfile::TYPES;
use crate::unpack::{Stop, Value, array_length, map_length};

const CHUNK_BYTES: u64 = 1 << 20;
const MAX_RECORD_BYTES: usize = 4 << 20;
const MAX_CLASSES: usize = 1000;

/// The slowest success of one operation on one class, by first byte and by last byte.
type Worst = [Option<(f64, String)>; 2];

#[derive(Default, Serialize)]
struct Trailer {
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
    let mut importer = Importer::default();
    if let Err(error) = importer.read(
        stdin().lock(),
        BufWriter::with_capacity(1 << 16, stdout().lock()),
    ) {
        importer.trailer.damage = Some(format!("{error:#}"));
    }
    eprintln!("{}", serde_json::json!(importer.trailer));
    ExitCode::SUCCESS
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
    retries: f64,
    reconnects: f64,
    retry_causes: Vec<(Value<'a>, Value<'a>)>,
    trans_id: &'a [u8],
    exception: Option<&'a [u8]>,
    traceback: &'a [u8],
}

impl<'a> Fields<'a> {
    fn read(data: &mut &'a [u8]) -> Result<Self, Stop> {
        let mut found = Self::default();
        for _ in 0..map_length(data)? {
            let (key, value) = (Value::read(data)?, Value::read(data)?);
            let (words, number) = (value.text().unwrap_or_default(), value.number());
            // ssbench uses the wall clock, so a latency may be negative.
            let latency = || number.filter(|seconds| seconds.abs() < 1e7);
            let size = || number.filter(|bytes| (0.0..1e15).contains(bytes));
            match key.text().unwrap_or_default() {
                b"type" => found.operation = TYPES.iter().position(|t| t.as_bytes() == words),
                b"size_str" => found.class = value.text(),
                b"worker_id" => found.worker = number,
                b"completed_at" => found.completed = number,
                b"first_byte_latency" => found.latencies[0] = latency(),
                b"last_byte_latency" => found.latencies[1] = latency(),
                b"total_latency" => found.total = latency(),
                b"corrected_latency" => found.corrected = latency(),
                b"size" => found.size = size(),
                b"bytes" => found.bytes = size(),
                b"retries" => found.retries = number.unwrap_or(0.0),
                b"reconnects" => found.reconnects = number.unwrap_or(0.0),
                b"retry_causes" => found.retry_causes = value.entries(),
                b"trans_id" => found.trans_id = words,
                b"exception" => found.exception = Some(words),
                b"traceback" => found.traceback = words,
                _ => {}
            }
        }
        Ok(found)
    }

    /// The operation, class, worker and time, if the record has all that a report needs.
    fn essentials(&self) -> Option<(usize, &'a [u8], i64, f64)> {
        let completed = self.completed.filter(|s| (0.0..4e9).contains(s))?;
        (self.latencies[1].is_some() || self.exception.is_some()).then_some(())?;
        Some((self.operation?, self.class?, self.worker? as i64, completed))
    }
}

impl Importer {
    fn read(&mut self, mut input: impl Read, mut out: impl Write) -> Result<()> {
        let (mut buffer, mut left_in_array) = (Vec::new(), 0);
        while input.by_ref().take(CHUNK_BYTES).read_to_end(&mut buffer)? > 0 {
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
        trailer.reconnects += fields.reconnects as u16 as u64;
        for (cause, count) in &fields.retry_causes {
            if let Some(cause) = cause.text().and_then(|name| own_cause(&lossy(name))) {
                let count = count.number().unwrap_or(0.0) as u16;
                *trailer.retries.entry(cause.to_string()).or_default() += u64::from(count);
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
        for value in [class as u16, fields.retries as u16, cause.status] {
            out.write_all(&value.to_le_bytes())?;
        }
        Ok(out.write_all(&[operation as u8, cause.outcome as u8])?)
    }
}
