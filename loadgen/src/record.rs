//! What is known of one request, and its flat form, which `src/swiftlab/model/records.py` reads.

use crate::account::Answer;
use crate::outcome::Outcome;
use crate::source::Job;

pub struct Record<'a> {
    pub job: &'a Job,
    pub answer: &'a Answer,
    pub user: usize,
    /// When the request should have started, at a fixed rate.
    pub due_ns: Option<u64>,
    /// When the first attempt began, before any connecting.
    pub start_ns: u64,
}

impl Record<'_> {
    pub fn is_good(&self) -> bool {
        self.answer.reply.cause.outcome == Outcome::Ok
    }

    pub fn write_flat(&self, out: &mut Vec<u8>) {
        let (reply, object) = (&self.answer.reply, &self.job.object);
        let due_ns = self.due_ns.unwrap_or(self.start_ns);
        for field in [
            due_ns,
            self.start_ns,
            reply.first_byte_ns,
            reply.end_ns,
            reply.bytes,
        ] {
            out.extend(field.to_le_bytes());
        }
        out.extend(object.number.to_le_bytes());
        out.extend((self.user as u32).to_le_bytes());
        out.extend(reply.cause.status.to_le_bytes());
        out.extend(object.class.to_le_bytes());
        out.extend([self.job.operation as u8, reply.cause.outcome as u8]);
        out.extend([self.answer.retried.len() as u8, self.answer.reconnects]);
    }
}
