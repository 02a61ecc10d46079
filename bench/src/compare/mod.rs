//! `compare`: interleaved rounds, each measurement on a new server.

mod chart;
mod machine;
mod programs;
mod report;
mod text;

use std::fs;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{ValueEnum, value_parser};

use crate::catalog::{self, Contender, Product, Row};
use crate::cpus::Cpus;
use crate::server::{Launch, Server};
use crate::session::Session;
use crate::wire::interrupted;
pub use machine::Machine;
pub use programs::Programs;
use report::{Measurement, Report, Side};

/// The share of the machine's CPU time that its host may take from a measurement.
const MOST_STEAL: f64 = 0.05;
const MOST_REPEATS: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Suites or workloads from `ringtide-bench list`, or "all"
    #[arg(long, value_delimiter = ',', default_value = "table")]
    only: Vec<String>,
    /// The servers to measure
    #[arg(long, value_delimiter = ',', default_value = "ringtide,redis,valkey")]
    servers: Vec<Product>,
    /// Measurements of each server on each workload [default: 3; for shards: 2; for growth: 1]
    #[arg(long, value_parser = value_parser!(u32).range(1..=100))]
    rounds: Option<u32>,
    /// The length of a measurement, where its size is not fixed
    #[arg(long, default_value = "2", value_parser = crate::seconds)]
    seconds: Duration,
    /// The folder for results.txt, .json and .svg. The servers' data goes on its disk too
    #[arg(long, default_value = "target/compare")]
    out: PathBuf,
    #[command(flatten)]
    programs: Programs,
}

impl Args {
    fn rows(&self) -> Result<Vec<Row>> {
        let mut rows = catalog::rows();
        let selects =
            |word: &String, row: &Row| ["all", row.suite, row.name].contains(&word.as_str());
        for word in &self.only {
            let known = rows.iter().any(|row| selects(word, row));
            ensure!(
                known,
                "no suite or workload is named {word:?}: see `ringtide-bench list`"
            );
        }
        rows.retain(|row| self.only.iter().any(|word| selects(word, row)));
        rows.retain(|row| {
            row.contenders
                .iter()
                .any(|side| self.servers.contains(&side.product))
        });
        ensure!(!rows.is_empty(), "--servers leaves nothing to measure");
        Ok(rows)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let (rows, cpus) = (args.rows()?, Cpus::pin_load()?);
    let used = |product: &&Product| {
        args.servers.contains(product)
            && rows
                .iter()
                .flat_map(|row| &row.contenders)
                .any(|side| side.product == **product)
    };
    let programs = Product::value_variants()
        .iter()
        .filter(used)
        .map(|&product| Ok((product, args.programs.find(product)?)));
    let machine = Machine::describe(&cpus, &programs.collect::<Result<Vec<_>>>()?)?;
    fs::create_dir_all(&args.out)
        .with_context(|| format!("cannot create {}", args.out.display()))?;
    let mut report = Report::new(machine, args.seconds);
    for (index, row) in rows.iter().enumerate() {
        let sides = measure_row(args, &cpus, row, &format!("[{}/{}]", index + 1, rows.len()))?;
        report.add(row, &sides, cpus.is_shared(row.contenders[0].threads));
    }
    let text = text::render(&report);
    let json = serde_json::to_string_pretty(&report)? + "\n";
    for (name, content) in [
        ("txt", &text),
        ("json", &json),
        ("svg", &chart::render(&report)),
    ] {
        let path = args.out.join("results").with_extension(name);
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
    }
    writeln!(
        stdout(),
        "{text}\nWritten to {}/results.{{txt,json,svg}}",
        args.out.display()
    )?;
    ensure!(
        report.failures.is_empty(),
        "failed measurements: {}",
        report.failures.len()
    );
    Ok(())
}

fn measure_row(args: &Args, cpus: &Cpus, row: &Row, position: &str) -> Result<Vec<Side>> {
    let side = |contender: &Contender| Side {
        label: contender.label,
        rounds: Ok(Vec::new()),
    };
    let mut sides: Vec<_> = row.contenders.iter().map(side).collect();
    let rounds = args.rounds.unwrap_or(row.default_rounds) as usize;
    for round in 0..rounds {
        // The order rotates, so that no server always follows the same one.
        for index in (0..sides.len()).map(|turn| (turn + round) % row.contenders.len()) {
            let contender = &row.contenders[index];
            let Ok(done) = &mut sides[index].rounds else {
                continue;
            };
            if !args.servers.contains(&contender.product) {
                continue;
            }
            eprint!(
                "{position} {}, round {} of {rounds}, {}: ",
                row.name,
                round + 1,
                contender.label
            );
            match measure_unspoiled(args, cpus, row, contender) {
                Ok(measurement) => {
                    let shown = measurement
                        .figures
                        .iter()
                        .map(|figure| figure.unit.show(figure.value));
                    eprintln!("{}", shown.collect::<Vec<_>>().join(", "));
                    done.push(measurement);
                }
                Err(error) => {
                    eprintln!("{error:#}");
                    sides[index].rounds = Err(error);
                }
            }
            ensure!(
                !interrupted(),
                "stopped before the end, so no results were written"
            );
        }
    }
    Ok(sides)
}

/// Repeats a measurement from which the host took too much. The one that lost least counts.
fn measure_unspoiled(args: &Args, cpus: &Cpus, row: &Row, side: &Contender) -> Result<Measurement> {
    let mut best = measure(args, cpus, row, side)?;
    for _ in 0..MOST_REPEATS {
        if best.usage.steal <= MOST_STEAL {
            break;
        }
        eprint!("{:.0}% stolen, again: ", best.usage.steal * 100.0);
        let again = measure(args, cpus, row, side)?;
        if again.usage.steal < best.usage.steal {
            best = again;
        }
    }
    Ok(best)
}

fn measure(args: &Args, cpus: &Cpus, row: &Row, contender: &Contender) -> Result<Measurement> {
    let threads = contender.threads.map(|count| count.to_string());
    let mut words = match contender.product {
        Product::Ringtide => threads
            .iter()
            .flat_map(|count| ["--threads", count])
            .collect(),
        Product::Redis | Product::Valkey => vec!["--save", ""],
    };
    words.extend(["--bind", "127.0.0.1"]);
    match row.appendfsync {
        Some(policy) => words.extend(["--appendonly", "yes", "--appendfsync", policy]),
        None => words.extend(["--appendonly", "no"]),
    }
    let launch = Launch {
        program: args.programs.find(contender.product)?,
        protocol: row.protocol,
        args: words
            .iter()
            .chain(contender.args)
            .map(|&word| word.to_owned())
            .collect(),
        cpus: cpus.for_server(contender.threads)?,
    };
    let mut session = Session::own(Server::start(launch, &args.out)?, args.seconds)?;
    session.spin = !cpus.is_shared(contender.threads);
    let figures =
        cpus.beside_busy_threads(row.busy_threads, || contender.workload.run(&mut session))?;
    Ok(Measurement {
        figures,
        usage: session.usage(),
    })
}
