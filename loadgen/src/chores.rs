//! Set-up and clean-up. Nothing here is recorded.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use hyper::header::CONTENT_LENGTH;
use tokio::task::JoinSet;

use crate::account::{Account, Answer, Call, Client};
use crate::plan::{BodyKind, Plan};
use crate::record::Outcome;
use crate::workload::{Job, Object};

/// Failures in a row after which a clean-up takes the server for gone.
const CLEAN_UP_PATIENCE: u32 = 3;

pub enum Step {
    Container(u32),
    Preload(Job),
    Remove(Object),
}

pub struct Chores {
    pub plan: &'static Plan,
    pub account: &'static Account,
    pub left: &'static AtomicUsize,
}

impl Chores {
    /// A failure ends a set-up at once. A clean-up goes on, and fails at its end.
    pub async fn run(
        &self,
        steps: impl Iterator<Item = Step> + Send + 'static,
        concurrency: usize,
    ) -> Result<()> {
        let steps = Arc::new(Mutex::new(steps));
        let mut workers = JoinSet::<Result<Result<()>>>::new();
        for worker in 0..concurrency {
            let (plan, left, steps) = (self.plan, self.left, steps.clone());
            let mut client = Client::new(self.account, worker);
            workers.spawn(async move {
                let next = || steps.lock().unwrap().next();
                let (mut result, mut failures_in_a_row) = (Ok(()), 0);
                while let Some(step) = next() {
                    let patience = if matches!(step, Step::Remove(_)) {
                        CLEAN_UP_PATIENCE
                    } else {
                        0
                    };
                    match take(plan, &mut client, step).await {
                        Ok(()) => {
                            failures_in_a_row = 0;
                            left.fetch_sub(1, SeqCst);
                        }
                        Err(error) if failures_in_a_row == patience => return Err(error),
                        Err(error) => {
                            (result, failures_in_a_row) = (Err(error), failures_in_a_row + 1)
                        }
                    }
                }
                Ok(result)
            });
        }
        let mut all = Ok(());
        while let Some(result) = workers.join_next().await {
            all = all.and(result??);
        }
        all
    }
}

fn is_good(answer: &Answer) -> bool {
    answer.reply.cause.outcome == Outcome::Ok
}

/// Whether an earlier run left an object that will do. Its content and expiry are unknown.
async fn is_stored(plan: &Plan, client: &mut Client, job: &Job) -> bool {
    if plan.verify || plan.body == BodyKind::Random || plan.delete_after_s.is_some() {
        return false;
    }
    let found = client.call(Call::FindObject(&job.object)).await;
    let headers = &found.reply.headers;
    is_good(&found)
        && headers.get(CONTENT_LENGTH) == Some(&job.size.into())
        && !headers.contains_key("x-delete-at")
}

async fn take(plan: &Plan, client: &mut Client, step: Step) -> Result<()> {
    let name = |object: &Object| {
        let class = &plan.classes[usize::from(object.class)].name;
        let container = &plan.containers[object.container as usize];
        format!("{container}/{class}_{:06}", object.number)
    };
    let (answer, doing) = match step {
        Step::Container(index) if !is_good(&client.call(Call::FindContainer(index)).await) => (
            client.call(Call::MakeContainer(index)).await,
            format!("creating container {}", plan.containers[index as usize]),
        ),
        Step::Preload(job) if !is_stored(plan, client, &job).await => (
            client.call(Call::Perform(&job)).await,
            format!("preloading {}", name(&job.object)),
        ),
        Step::Remove(object) => {
            let answer = client.call(Call::RemoveObject(&object)).await;
            if answer.reply.cause.status == 404 {
                return Ok(());
            }
            (answer, format!("deleting {}", name(&object)))
        }
        _ => return Ok(()),
    };
    ensure!(is_good(&answer), "{doing}: {}", answer.reply.cause);
    Ok(())
}
