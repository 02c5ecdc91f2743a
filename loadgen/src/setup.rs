//! Containers and preloaded objects. Nothing here is recorded, and any failure stops the run.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use hyper::Method;
use hyper::header::CONTENT_LENGTH;
use tokio::task::JoinSet;

use crate::client::{Account, Connection, Filler, Reply};
use crate::plan::Plan;
use crate::record::{Outcome, now_ns};
use crate::workload::{Job, Workload};

enum Step {
    Container(usize),
    Object(Job),
}

/// Until when an object written at `written_ns` may be drawn. A tenth of its life and the second
/// that Swift rounds away are left for requests still under way.
pub fn usable_until(plan: &Plan, written_ns: u64) -> u64 {
    let life_ns = |seconds: u64| seconds.saturating_sub(1).saturating_mul(900_000_000);
    plan.delete_after_s.map_or(u64::MAX, |seconds| {
        written_ns.saturating_add(life_ns(seconds))
    })
}

pub async fn set_up(plan: &Arc<Plan>) -> Result<Workload> {
    let account = Arc::new(Account::log_in(plan, &plan.setup_auth_url).await?);
    let mut workload = Workload::new(&plan.classes, plan.containers.len(), plan.seed);
    run_all(
        plan,
        &account,
        (0..plan.containers.len()).map(Step::Container).collect(),
    )
    .await?;
    let jobs = workload.preload();
    for job in &jobs {
        workload.add(job.object.clone(), usable_until(plan, now_ns()));
    }
    run_all(plan, &account, jobs.into_iter().map(Step::Object).collect()).await?;
    Ok(workload)
}

async fn run_all(plan: &Arc<Plan>, account: &Arc<Account>, steps: Vec<Step>) -> Result<()> {
    let steps = Arc::new(Mutex::new(steps.into_iter()));
    let mut workers = JoinSet::<Result<()>>::new();
    for _ in 0..plan.setup_concurrency.get() {
        let (plan, account, steps) = (plan.clone(), account.clone(), steps.clone());
        workers.spawn(async move {
            let mut connection = account.connection();
            let next = || steps.lock().unwrap().next();
            while let Some(step) = next() {
                match step {
                    Step::Container(index) => {
                        container(&plan, &account, &mut connection, index).await?
                    }
                    Step::Object(job) => object(&plan, &account, &mut connection, &job).await?,
                }
            }
            Ok(())
        });
    }
    while let Some(result) = workers.join_next().await {
        result??;
    }
    Ok(())
}

async fn head(account: &Account, connection: &mut Connection, path: String) -> Result<Reply> {
    let request = account
        .request(Method::HEAD, path)
        .body(Filler::default())?;
    Ok(connection.send(request, 0).await)
}

async fn container(
    plan: &Plan,
    account: &Account,
    connection: &mut Connection,
    index: usize,
) -> Result<()> {
    let path = account.container_path(index);
    if head(account, connection, path.clone()).await?.outcome == Outcome::Ok {
        return Ok(());
    }
    let mut request = account.request(Method::PUT, path).header(CONTENT_LENGTH, 0);
    if let Some(policy) = &plan.policy {
        request = request.header("x-storage-policy", policy.as_bytes());
    }
    let reply = connection.send(request.body(Filler::default())?, 0).await;
    reply
        .require_success()
        .with_context(|| format!("creating container {}", plan.containers[index]))
}

async fn object(
    plan: &Plan,
    account: &Account,
    connection: &mut Connection,
    job: &Job,
) -> Result<()> {
    let path = account.object_path(&job.object);
    let found = head(account, connection, path.clone()).await?;
    let same_size = found
        .header("content-length")
        .is_ok_and(|length| length == job.size.to_string());
    if found.outcome == Outcome::Ok && same_size && plan.delete_after_s.is_none() {
        return Ok(());
    }
    let reply = account.perform(connection, job).await;
    reply
        .require_success()
        .with_context(|| format!("preloading {path}"))
}
