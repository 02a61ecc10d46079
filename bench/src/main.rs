//! A load generator for RESP servers, and a comparison of ringtide with its peers.

mod catalog;
mod compare;
mod cpus;
mod engine;
mod figure;
mod load;
mod replication;
mod server;
mod session;
mod steal;
mod wire;
mod workload;

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// The server's allocator, since the engine also runs in this process.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Loads a RESP server and checks its replies, or compares ringtide with Redis and Valkey.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Load a running server, on keys of its own that are removed afterwards
    Load(load::Args),
    /// Start ringtide, Redis and Valkey, and measure them side by side
    Compare(compare::Args),
    /// Measure three replicated servers of each kind, and time ringtide's failovers
    Replication(replication::Args),
    /// Run the engine on real threads against one, with requests from memory
    Threads(engine::threads::Args),
    /// Model the engine on many cores, by timing their real turns in virtual time
    Model(engine::model::Args),
    /// Show the suites and their workloads
    List,
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("ringtide-bench: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    ctrlc::set_handler(wire::interrupt)?;
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    match command {
        Command::Load(args) => load::run(args),
        Command::Compare(args) => compare::run(&args),
        Command::Replication(args) => replication::run(&args),
        Command::Threads(args) => engine::threads::run(&args),
        Command::Model(args) => engine::model::run(&args),
        Command::List => list(),
    }
}

fn list() -> Result<()> {
    for row in catalog::rows() {
        let note = if load::workload(&row).is_some() {
            ""
        } else {
            " (compare only)"
        };
        writeln!(
            stdout(),
            "{:<11} {:<22} {}{note}",
            row.suite,
            row.name,
            row.title
        )?;
    }
    Ok(())
}

/// Parses `--seconds`.
fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!(
        (0.01..=3600.0).contains(&seconds),
        "it must be from 0.01 to 3600"
    );
    Ok(Duration::from_secs_f64(seconds))
}
