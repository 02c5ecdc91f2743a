//! swiftlab's load generator.
//!
//! The first line of standard input is a [`plan::Plan`]. The generator sets the scenario up and
//! prints a [`load::Status`]. Each later line is a [`plan::Command`], answered with another status.
//! It ends when standard input does, so it cannot outlive the runner.

mod client;
mod load;
mod plan;
mod record;
mod setup;
mod workload;

use std::io::{Write, stdin, stdout};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::load::Load;
use crate::plan::{Command, Plan};

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            println!("{}", serde_json::json!({ "error": format!("{error:#}") }));
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let mut lines = stdin().lines();
    let first = lines.next().context("no plan on standard input")??;
    let plan: Arc<Plan> = Arc::new(serde_json::from_str(&first).context("the plan is not valid")?);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(plan.threads.get())
        .enable_all()
        .build()?;
    let load = runtime.block_on(Load::prepare(plan))?;

    loop {
        writeln!(stdout(), "{}", serde_json::to_string(&load.status()?)?)?;
        let Some(line) = lines.next() else {
            return Ok(());
        };
        let command: Command = serde_json::from_str(&line?).context("the command is not valid")?;
        if let Some(users) = command.users {
            load.set_users(users);
        }
    }
}
