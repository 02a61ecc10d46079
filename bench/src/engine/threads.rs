//! `threads`: the engine on real threads, against itself on one.

use std::io::{Write, stdout};
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::value_parser;

use super::host::Clock;
use super::station::Station;
use super::traffic::reply_lines;
use super::{Load, Rig};
use crate::cpus::Cpus;
use crate::figure::{Summary, Unit};
use crate::steal::Steal;
use crate::wire::interrupted;

#[derive(clap::Args)]
pub struct Args {
    /// The loads to run
    #[arg(long, value_delimiter = ',', default_value = "own,random,multi,xread")]
    only: Vec<Load>,
    /// How many threads to compare with one. Each needs a CPU
    #[arg(long, default_value = "2", value_parser = value_parser!(u16).range(2..=256))]
    threads: u16,
    /// Measurements of each side
    #[arg(long, default_value = "5", value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// The length of a measurement. A warm-up of a quarter of that comes first
    #[arg(long, default_value = "0.4", value_parser = crate::seconds)]
    seconds: Duration,
}

pub fn run(args: &Args) -> Result<()> {
    let (cpus, threads, mut out) = (Cpus::allowed()?, usize::from(args.threads), stdout());
    ensure!(
        threads <= cpus.count(),
        "{threads} threads need as many CPUs, and there are {}",
        cpus.count()
    );
    let many = format!("{threads} threads");
    writeln!(out, "{:<32}{:>14}{many:>14}   ratio  steal", "", "1 thread")?;
    for &load in &args.only {
        let (before, mut rounds) = (Steal::now()?, Vec::new());
        for _ in 0..args.rounds {
            let rate = |threads| measure(load, threads, args.seconds, &cpus);
            rounds.push([rate(1)?, rate(threads)?]);
        }
        let summary = |side: usize| Summary::of(rounds.iter().map(|it| it[side]));
        let [one, many] = [0, 1].map(|side| summary(side).expect("there is a round"));
        let show = |it: &Summary| {
            format!(
                "{} ±{:>2.0}%",
                Unit::PerSecond.show(it.median),
                it.spread() * 100.0
            )
        };
        writeln!(
            out,
            "{:<32}{:>14}{:>14}{:>7.2}×{:>6.0}%",
            load.title(),
            show(&one),
            show(&many),
            many.median / one.median,
            Steal::now()?.share_since(before) * 100.0,
        )?;
    }
    Ok(writeln!(
        out,
        "\nEach figure is the median of its rounds, ± half their range."
    )?)
}

/// Requests a second.
pub(super) fn measure(load: Load, threads: usize, duration: Duration, cpus: &Cpus) -> Result<f64> {
    let mut rig = Rig::new(load, threads, 1)?;
    let (clock, start) = (&*rig.clock, &Barrier::new(threads));
    let stations = std::mem::take(&mut rig.stations).into_iter().enumerate();
    let outcomes: Vec<Result<(Station, f64)>> = thread::scope(|scope| {
        // Each thread takes its station along, so that no two share a cache line.
        let spawn = |(index, mut station)| {
            scope.spawn(move || {
                let pinned = cpus.pin(index);
                start.wait();
                pinned?;
                drive(&mut station, clock, duration / 4)?;
                let lines_a_second = drive(&mut station, clock, duration)?;
                Ok((station, lines_a_second))
            })
        };
        let threads: Vec<_> = stations.map(spawn).collect();
        threads
            .into_iter()
            .map(|it| it.join().expect("a core panicked"))
            .collect()
    });
    let mut lines_a_second = 0.0;
    for outcome in outcomes {
        let (station, rate) = outcome?;
        rig.stations.push(station);
        lines_a_second += rate;
    }
    rig.verify()?;
    ensure!(!interrupted(), "interrupted");
    Ok(lines_a_second / reply_lines(load.request()) as f64)
}

/// Takes turns without rest, and returns the lines of replies a second.
fn drive(station: &mut Station, clock: &Clock, duration: Duration) -> Result<f64> {
    let (start_ns, lines_before) = (clock.now().monotonic_ns, station.counts.lines);
    loop {
        let now = clock.now();
        let elapsed = Duration::from_nanos(now.monotonic_ns.saturating_sub(start_ns));
        if elapsed >= duration || interrupted() {
            return Ok((station.counts.lines - lines_before) as f64 / elapsed.as_secs_f64());
        }
        station.begin_turn(now);
        if !station.end_turn()? {
            std::hint::spin_loop();
        }
    }
}
