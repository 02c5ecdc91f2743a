//! Records in ssbench's results format: MessagePack, each an array of one map.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::SystemTime;

use rmp::Marker;
use rmp::encode::{write_f64, write_map_len, write_uint};

use crate::clock::now_ns;
use crate::import::TYPES;
use crate::plan::Plan;
use crate::record::Record;
use crate::source::Operation;

/// ssbench's name for the object that a no-op lacks.
const NO_NAME: &[u8] = b"who_cares";

/// A map that is being written. Writing to a `Vec` cannot fail, hence the unwraps.
struct Map<'a> {
    out: &'a mut Vec<u8>,
    length: u8,
}

impl Map<'_> {
    /// Writes a string, but never as str8, which the MessagePack libraries of ssbench's time do not know.
    #[inline]
    fn raw(&mut self, text: &[u8]) {
        let text = &text[..text.len().min(u16::MAX.into())];
        if text.len() < 32 {
            self.out.push(Marker::FixStr(text.len() as u8).to_u8());
        } else {
            self.out.push(Marker::Str16.to_u8());
            self.out.extend((text.len() as u16).to_be_bytes());
        }
        self.out.extend_from_slice(text);
    }

    #[inline]
    fn key(&mut self, key: &str) {
        self.length += 1;
        self.raw(key.as_bytes());
    }

    #[inline]
    fn optional<T>(&mut self, key: &str, value: Option<T>, write: impl Fn(&mut Self, T)) {
        self.key(key);
        match value {
            Some(value) => write(self, value),
            None => self.out.push(Marker::Null.to_u8()),
        }
    }

    #[inline]
    fn text<'t>(&mut self, key: &str, text: impl Into<Option<&'t [u8]>>) {
        self.optional(key, text.into(), Self::raw);
    }

    #[inline]
    fn whole(&mut self, key: &str, value: impl Into<Option<u64>>) {
        self.optional(key, value.into(), |map, value| {
            write_uint(map.out, value).unwrap();
        });
    }

    #[inline]
    fn seconds(&mut self, key: &str, ns: impl Into<Option<u64>>) {
        self.optional(key, ns.into(), |map, ns| {
            write_f64(map.out, ns as f64 / 1e9).unwrap();
        });
    }
}

pub struct StatFile {
    plan: &'static Plan,
    /// The wall clock less the monotonic one. It is read once, so that setting the clock changes no rate.
    epoch_offset_ns: u64,
    name: Vec<u8>,
}

impl StatFile {
    pub fn new(plan: &'static Plan) -> Self {
        let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            plan,
            epoch_offset_ns: (wall.as_nanos() as u64).wrapping_sub(now_ns()),
            name: Vec::new(),
        }
    }

    pub fn write(&mut self, record: &Record, out: &mut Vec<u8>) {
        let (job, answer, reply) = (record.job, record.answer, &record.answer.reply);
        let class = &self.plan.classes[usize::from(job.object.class)].name;
        out.extend([Marker::FixArray(1).to_u8(), Marker::Map16.to_u8(), 0, 0]);
        let length_at = out.len() - 1;
        let mut map = Map { out, length: 0 };

        self.name.clear();
        write!(self.name, "{class}_{:06}", job.object.number).unwrap();
        let container = self.plan.containers[job.object.container as usize].as_bytes();
        let named = job.object.number != 0;
        map.text("type", TYPES[job.operation as usize].as_bytes());
        map.text("size_str", class.as_bytes());
        map.text("container", if named { container } else { NO_NAME });
        map.text("name", if named { &self.name[..] } else { NO_NAME });
        map.whole("worker_id", (record.user % self.plan.threads) as u64);
        map.whole("retries", answer.retried.len() as u64);
        map.seconds(
            "completed_at",
            reply.end_ns.wrapping_add(self.epoch_offset_ns),
        );
        if matches!(job.operation, Operation::Create | Operation::Update) {
            map.whole("size", job.size);
            map.whole("delete_after", self.plan.delete_after_s);
        }
        if record.is_good() {
            let timed = job.operation == Operation::Read || self.plan.target.is_none();
            let first_byte_ns = timed.then(|| reply.first_byte_ns - reply.sent_ns);
            map.seconds("first_byte_latency", first_byte_ns);
            map.seconds("last_byte_latency", reply.end_ns - reply.sent_ns);
        } else {
            map.text("exception", reply.cause.to_string().as_bytes());
            map.text("traceback", &b""[..]);
        }
        let trans_id = reply.headers.get("x-trans-id");
        map.text(
            "trans_id",
            trans_id
                .filter(|id| id.to_str().is_ok())
                .map(|id| id.as_bytes()),
        );

        // ssbench ignores the rest.
        map.whole("status", u64::from(reply.cause.status));
        map.whole("bytes", reply.bytes);
        map.seconds("total_latency", reply.end_ns - record.start_ns);
        if let Some(due_ns) = record.due_ns {
            map.seconds("corrected_latency", reply.end_ns - due_ns);
        }
        if answer.reconnects > 0 {
            map.whole("reconnects", u64::from(answer.reconnects));
        }
        if !answer.retried.is_empty() {
            let mut counts = BTreeMap::<_, u64>::new();
            for cause in &answer.retried {
                *counts.entry(cause.to_string()).or_default() += 1;
            }
            map.key("retry_causes");
            write_map_len(map.out, counts.len() as u32).unwrap();
            for (cause, count) in counts {
                map.raw(cause.as_bytes());
                write_uint(map.out, count).unwrap();
            }
        }
        map.out[length_at] = map.length;
    }
}

/// ssbench's progress character.
pub fn mark(record: &Record) -> char {
    let reply = &record.answer.reply;
    let (marks, end_ns) = match record.job.operation {
        _ if !record.is_good() => return 'X',
        Operation::Read => (['.', 'o', 'O', '*'], reply.first_byte_ns),
        _ => (['_', '|', '^', '@'], reply.end_ns),
    };
    let seconds = (end_ns - reply.sent_ns) / 1_000_000_000;
    marks[[1, 3, 10].iter().filter(|limit| seconds >= **limit).count()]
}
