//! `replication`: three servers on this machine, under load and through failovers.

mod appends;
mod failover;
mod hosts;
mod jetstream;

use std::fs;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::value_parser;

use self::appends::{Cost, Setup};
use self::failover::Fault;
use crate::catalog::Product;
use crate::compare::{Machine, Programs};
use crate::cpus::Cpus;
use crate::figure::{Summary, Unit};
use crate::steal::Steal;

#[derive(clap::Args)]
pub struct Args {
    /// Measurements of each setup's appends
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(0..=100))]
    rounds: u16,
    /// The length of such a measurement
    #[arg(long, default_value = "3", value_parser = crate::seconds)]
    seconds: Duration,
    /// How often the leader is killed, how often frozen, and how often stopped
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u16).range(0..=1000))]
    failovers: u16,
    /// The folder for replication.txt. The servers' data goes on its disk too
    #[arg(long, default_value = "target/compare")]
    out: PathBuf,
    #[command(flatten)]
    programs: Programs,
}

pub fn run(args: &Args) -> Result<()> {
    let products = [Product::Ringtide, Product::Redis, Product::Valkey];
    let programs = products.map(|it| Ok((it, args.programs.find(it)?)));
    let programs = programs.into_iter().collect::<Result<Vec<_>>>()?;
    let mut machine = Machine::describe(&Cpus::allowed()?, &programs)?;
    machine.add("NATS", &args.programs.nats()?)?;
    fs::create_dir_all(&args.out)
        .with_context(|| format!("cannot create {}", args.out.display()))?;
    let steal = Steal::now()?;
    let tables = append_table(args)? + &failover_table(args)?;
    let stolen = Steal::now()?.share_since(steal) * 100.0;
    let text = format!("{}; {stolen:.0}% stolen\n{tables}", machine.summary());
    let path = args.out.join("replication.txt");
    fs::write(&path, &text).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(writeln!(stdout(), "{text}\nWritten to {}", path.display())?)
}

fn append_table(args: &Args) -> Result<String> {
    let mut costs = Setup::ALL.map(|_| Vec::new());
    for round in 0..usize::from(args.rounds) {
        // The order rotates, so that no setup always follows the same one.
        for index in (0..costs.len()).map(|turn| (turn + round) % Setup::ALL.len()) {
            let (setup, label) = (Setup::ALL[index], Setup::ALL[index].label());
            let cost = setup.measure(args).context(label)?;
            eprintln!("{label}: {}", Unit::PerSecond.show(cost.per_second));
            costs[index].push(cost);
        }
    }
    let summarize = |read: fn(&Cost) -> f64| {
        let summaries = costs.iter().map(|it| Summary::of(it.iter().map(read)));
        summaries.collect::<Option<Vec<_>>>()
    };
    let (Some(rates), Some(leaders), Some(totals)) = (
        summarize(|it| it.per_second),
        summarize(|it| it.leader_cpu_ns),
        summarize(|it| it.total_cpu_ns),
    ) else {
        return Ok(String::new());
    };
    let mut text = format!(
        "\n{:<36}{:>16}{:>14}{:>14}\n",
        "XADD, 16 × 128", "appends", "leader's CPU", "all CPU"
    );
    for (index, setup) in Setup::ALL.iter().enumerate() {
        let (rate, spread) = (rates[index].median, rates[index].spread() * 100.0);
        let rate = format!("{} ±{spread:.0}%", Unit::PerSecond.show(rate));
        let [leader, total] =
            [&leaders, &totals].map(|it| Unit::Nanoseconds.show(it[index].median));
        // Each of its streams has a leader of its own.
        let leader = if *setup == Setup::JetStream {
            "-"
        } else {
            &leader
        };
        text += &format!("{:<36}{rate:>16}{leader:>14}{total:>14}\n", setup.label());
    }
    let median = |all: &[Summary], setup: Setup| all[setup as usize].median;
    let best_peer = median(&rates, Setup::Redis).max(median(&rates, Setup::Valkey));
    Ok(text
        + &format!(
            "appends against the better of Redis and Valkey: {:.2}× (target: at least 3×)\n\
             the leader's CPU against a lone server's: {:.2}× (target: at most 2×)\n",
            median(&rates, Setup::Group) / best_peer,
            median(&leaders, Setup::Group) / median(&leaders, Setup::Lone),
        ))
}

fn failover_table(args: &Args) -> Result<String> {
    let mut text = format!(
        "\n{:<36}{:>10}{:>10}{:>10}{:>10}\n",
        "until another host takes a write", "median", "least", "most", "target"
    );
    for fault in Fault::ALL {
        let times = failover::measure(args, fault).context(fault.label())?;
        let Some(times) = Summary::of(times.iter().map(|it| it.as_nanos() as f64)) else {
            return Ok(String::new());
        };
        text += &format!("{:<36}", fault.label());
        for ns in [
            times.median,
            times.min,
            times.max,
            fault.target().as_nanos() as f64,
        ] {
            text += &format!("{:>10}", Unit::Nanoseconds.show(ns));
        }
        text.push('\n');
    }
    Ok(text)
}

/// Polls until `attempt` succeeds, and gives its last error if that takes too long.
fn retry<T>(what: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = std::time::Instant::now();
    loop {
        ensure!(!crate::wire::interrupted(), "interrupted");
        let outcome = attempt();
        if outcome.is_ok() || start.elapsed() > Duration::from_secs(30) {
            return outcome.with_context(|| format!("gave up waiting until {what}"));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
