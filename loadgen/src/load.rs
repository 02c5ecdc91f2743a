//! The closed loop: each user sends its next request when the last one has ended.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use tokio::sync::watch;

use crate::client::{Account, Connection};
use crate::plan::Plan;
use crate::record::{Outcome, Record, now_ns};
use crate::setup::{set_up, usable_until};
use crate::workload::{Job, Operation, Workload};

/// Keeps users from spinning when the server is gone or the scenario has run out of objects.
const PAUSE: Duration = Duration::from_millis(50);
const SKIPS_BEFORE_PAUSE: u32 = 100;

#[derive(Clone, Default, Serialize)]
pub struct Status {
    ok: u64,
    errors: u64,
    skipped: u64,
    /// When the oldest request still under way was drawn.
    oldest_ns: Option<u64>,
}

struct State {
    workload: Workload,
    totals: Status,
    busy_since_ns: Vec<Option<u64>>,
    records: BufWriter<File>,
    write_error: Option<io::Error>,
}

pub struct Load {
    plan: Arc<Plan>,
    account: Account,
    active_users: watch::Sender<usize>,
    state: Mutex<State>,
}

impl Load {
    /// Sets the scenario up and starts the users, all idle.
    pub async fn prepare(plan: Arc<Plan>) -> Result<Arc<Self>> {
        let file = File::create(&plan.records).context("creating the records file")?;
        let state = State {
            workload: set_up(&plan).await?,
            totals: Status::default(),
            busy_since_ns: vec![None; plan.users],
            records: BufWriter::with_capacity(1 << 16, file),
            write_error: None,
        };
        let load = Arc::new(Self {
            account: Account::log_in(&plan, &plan.auth_url).await?,
            active_users: watch::Sender::new(0),
            state: Mutex::new(state),
            plan,
        });
        for user in 0..load.plan.users {
            tokio::spawn(load.clone().run_user(user));
        }
        Ok(load)
    }

    /// Users beyond the new count finish their request and then wait, connections open.
    pub fn set_users(&self, users: usize) {
        self.active_users.send_replace(users);
    }

    /// Every request that a status counts is in the records file.
    pub fn status(&self) -> Result<Status> {
        let mut state = self.state.lock().unwrap();
        let written = state
            .write_error
            .take()
            .map_or_else(|| state.records.flush(), Err);
        written.context("writing the records file")?;
        let oldest_ns = state.busy_since_ns.iter().flatten().min().copied();
        Ok(Status {
            oldest_ns,
            ..state.totals.clone()
        })
    }

    async fn run_user(self: Arc<Self>, user: usize) {
        let mut active_users = self.active_users.subscribe();
        let mut connection = self.account.connection();
        while active_users.wait_for(|active| user < *active).await.is_ok() {
            let answered = match self.draw(user) {
                Some(job) => self.run_job(user, &mut connection, job).await,
                None => false,
            };
            if !answered {
                tokio::time::sleep(PAUSE).await;
            }
        }
    }

    fn draw(&self, user: usize) -> Option<Job> {
        let mut state = self.state.lock().unwrap();
        // Checked again under the lock, so that no request starts after a status has said "drained".
        if user >= *self.active_users.borrow() {
            return None;
        }
        let now = now_ns();
        for _ in 0..SKIPS_BEFORE_PAUSE {
            if let Some(job) = state.workload.draw(now) {
                state.busy_since_ns[user] = Some(now);
                return Some(job);
            }
            state.totals.skipped += 1;
        }
        None
    }

    /// Returns whether the server answered at all.
    async fn run_job(&self, user: usize, connection: &mut Connection, job: Job) -> bool {
        if job.operation == Operation::Delete {
            drop(job.object.in_use.write().await);
        }
        let start_ns = now_ns();
        let reply = self.account.perform(connection, &job).await;
        let record = Record {
            start_ns,
            first_byte_ns: reply.first_byte_ns,
            end_ns: now_ns(),
            bytes: reply.bytes,
            object: job.object.number,
            user: user as u32,
            status: reply.status,
            class: job.object.class as u16,
            operation: job.operation,
            outcome: reply.outcome,
        };
        self.finish(&record, job);
        if reply.status == 401 {
            self.account.renew_token().await;
        }
        reply.status != 0
    }

    fn finish(&self, record: &Record, job: Job) {
        let mut state = self.state.lock().unwrap();
        state.busy_since_ns[record.user as usize] = None;
        if let Err(error) = record.write(&mut state.records) {
            state.write_error = Some(error);
        }
        if record.outcome != Outcome::Ok {
            state.totals.errors += 1;
            return;
        }
        state.totals.ok += 1;
        if job.operation == Operation::Create {
            state
                .workload
                .add(job.object, usable_until(&self.plan, record.start_ns));
        }
    }
}
