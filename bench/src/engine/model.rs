//! `model`: many cores on one thread, in virtual time.
//!
//! Each core has a clock of its own, and the core that is furthest behind runs next. Its real turn
//! is run and timed, in two halves: until it has been fed, and from there on. The second half
//! passes batches to other cores, so they cannot see one before its time.
//!
//! One CPU never waits for a cache line of another, so that cost is measured and added. A turn that
//! did work pays a hop's latency for every other core, whether or not they exchanged anything. And
//! unless connections keep to their streams, every byte of a request or reply pays for its chance
//! of crossing. The model knows nothing of sockets, memory bandwidth or distant CPUs, and all its
//! cores share one CPU's caches.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{Write, stdout};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::value_parser;
use nix::time::ClockId;
use ringtide_engine::Host;

use super::hop::Hop;
use super::host::Clock;
use super::traffic::reply_lines;
use super::{Load, Rig};
use crate::cpus::Cpus;
use crate::figure::Unit;
use crate::steal::Steal;
use crate::wire::interrupted;

/// The thread is taken not to have lost its CPU within a shorter time than this.
const UNBROKEN_NS: u64 = 30_000;

#[derive(clap::Args)]
pub struct Args {
    /// The loads to run
    #[arg(long, value_delimiter = ',', default_value = "own,random,multi,xread")]
    only: Vec<Load>,
    /// The numbers of cores to compare with one
    #[arg(long, value_delimiter = ',', default_value = "2,4,8,16,32,64")]
    #[arg(value_parser = value_parser!(u16).range(2..=256))]
    cores: Vec<u16>,
    /// The virtual length of a measurement. A warm-up of half of that comes first
    #[arg(long, default_value = "0.03", value_parser = crate::seconds)]
    seconds: Duration,
}

pub fn run(args: &Args) -> Result<()> {
    let (cpus, before, mut out) = (Cpus::allowed()?, Steal::now()?, stdout());
    let hop = Hop::measure(&cpus)?;
    cpus.pin(0)?;
    writeln!(
        out,
        "A model: real turns in virtual time. A hop was measured at {:.0} ns, and {:.3} ns a byte.",
        hop.latency_ns, hop.ns_a_byte
    )?;
    for &load in &args.only {
        writeln!(
            out,
            "\n{}, for each core\ncores   requests  speed-up  of linear",
            load.title()
        )?;
        let mut one = None;
        for cores in [1].iter().chain(&args.cores).map(|&it| usize::from(it)) {
            // Few cores are cheap to run for longer, which steadies the figure that all are held to.
            let duration = args.seconds * (8 / cores).max(1) as u32;
            let rate = measure(load, cores, duration, hop)?;
            let speed_up = rate / *one.get_or_insert(rate);
            let (rate, share) = (Unit::PerSecond.show(rate), speed_up / cores as f64 * 100.0);
            writeln!(out, "{cores:>5}{rate:>11}{speed_up:>9.2}×{share:>10.0}%")?;
        }
    }
    let steal = Steal::now()?.share_since(before) * 100.0;
    Ok(writeln!(
        out,
        "\nThe host stole {steal:.0}% of the CPU time."
    )?)
}

/// Requests a virtual second.
pub(super) fn measure(load: Load, cores: usize, duration: Duration, hop: Hop) -> Result<f64> {
    let rig = Rig::new(load, cores, cores)?;
    let (start_ns, duration_ns) = (rig.clock.monotonic_ns(), duration.as_nanos() as u64);
    let others = (cores - 1) as f64;
    let crossing = if load == Load::Own {
        0.0
    } else {
        others / cores as f64
    };
    let mut model = Model {
        events: (0..cores)
            .map(|core| Reverse((start_ns, core, Half::First)))
            .collect(),
        stopwatch: Stopwatch::default(),
        ns_a_turn: (hop.latency_ns * others) as u64,
        ns_a_byte: hop.ns_a_byte * crossing,
        rig,
    };
    let warm_ns = start_ns + duration_ns / 2;
    let lines_before = model.run_until(warm_ns)?;
    let lines = model.run_until(warm_ns + duration_ns)? - lines_before;
    let latest_ns = model.events.iter().map(|next| next.0.0).max();
    model.rig.clock.set(latest_ns.expect("there is a core"));
    for Reverse((_, core, half)) in model.events {
        if half == Half::Second {
            model.rig.stations[core].end_turn()?;
        }
    }
    model.rig.verify()?;
    Ok(lines as f64 / reply_lines(load.request()) as f64 / duration.as_secs_f64())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Half {
    First,
    Second,
}

struct Model {
    rig: Rig,
    /// When each core runs next, and what.
    events: BinaryHeap<Reverse<(u64, usize, Half)>>,
    stopwatch: Stopwatch,
    ns_a_turn: u64,
    ns_a_byte: f64,
}

impl Model {
    /// Returns the lines of all replies so far.
    fn run_until(&mut self, end_ns: u64) -> Result<u64> {
        while let Some(&Reverse((now_ns, core, half))) = self.events.peek()
            && now_ns < end_ns
        {
            ensure!(!interrupted(), "interrupted");
            let (clock, station) = (&*self.rig.clock, &mut self.rig.stations[core]);
            let bytes_before = station.counts.bytes;
            let start_ns = self.stopwatch.start(clock)?;
            clock.set(now_ns);
            let (next, has_worked) = match half {
                Half::First => {
                    station.begin_turn(clock.now());
                    (Half::Second, false)
                }
                Half::Second => (Half::First, station.end_turn()?),
            };
            let took_ns = self.stopwatch.stop(clock, start_ns)?
                + ((station.counts.bytes - bytes_before) as f64 * self.ns_a_byte) as u64
                + if has_worked { self.ns_a_turn } else { 0 };
            self.events.pop();
            self.events
                .push(Reverse((now_ns + took_ns.max(1), core, next)));
        }
        Ok(self.rig.stations.iter().map(|it| it.counts.lines).sum())
    }
}

/// Times a step, less the time for which the thread had no CPU. That would pass for a stalled core.
///
/// The thread's CPU clock takes a system call, so it is read only now and then.
#[derive(Default)]
struct Stopwatch {
    real_ns: u64,
    cpu_ns: u64,
}

impl Stopwatch {
    fn start(&mut self, clock: &Clock) -> Result<u64> {
        if clock.real_ns().saturating_sub(self.real_ns) > UNBROKEN_NS {
            self.lost_ns(clock)?;
        }
        Ok(clock.real_ns())
    }

    fn stop(&mut self, clock: &Clock, start_ns: u64) -> Result<u64> {
        let took_ns = clock.real_ns().saturating_sub(start_ns);
        Ok(match took_ns > UNBROKEN_NS {
            true => took_ns.saturating_sub(self.lost_ns(clock)?),
            false => took_ns,
        })
    }

    /// Since the last call.
    fn lost_ns(&mut self, clock: &Clock) -> Result<u64> {
        let cpu_ns = Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now()?).as_nanos() as u64;
        let real_ns = clock.real_ns();
        let last = std::mem::replace(self, Self { real_ns, cpu_ns });
        Ok(real_ns
            .saturating_sub(last.real_ns)
            .saturating_sub(cpu_ns - last.cpu_ns))
    }
}
