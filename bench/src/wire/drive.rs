//! The loop that runs clients on their connections.

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;
use nix::time::ClockId;

use super::connection::Connection;
use super::ring::Ring;

const LONGEST_SLEEP: Duration = Duration::from_millis(5);
const LONGEST_OVERRUN: Duration = Duration::from_secs(600);
const LONGEST_REPLY_BYTES: usize = 64 << 20;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes this and every later run fail, so that servers and keys are cleared away.
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// What a client knows of the run.
#[derive(Clone, Copy, Default)]
pub struct Turn {
    /// The time since the run began.
    pub now: Duration,
    /// The time is up: start nothing new.
    pub stopping: bool,
}

/// The state of a run is the greatest of its clients'.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Done,
    /// Awaits replies, or will send more until the time is up.
    Busy,
    /// Keeps the whole run going, even past its time.
    Needed,
}

/// One connection's part in a workload.
pub trait Client {
    /// Queues whatever is due.
    fn send(&mut self, turn: Turn, out: &mut Vec<u8>);
    /// Checks replies and returns the bytes used. The rest comes again, with more behind it.
    fn receive(&mut self, turn: Turn, input: &[u8]) -> Result<usize>;
    fn state(&self, turn: Turn) -> State;
}

pub type Link<'a> = (&'a Connection, &'a mut dyn Client);

/// Pairs each client with a connection.
pub fn links<'a>(connections: &'a [Connection], clients: &'a mut [impl Client]) -> Vec<Link<'a>> {
    assert_eq!(connections.len(), clients.len());
    connections
        .iter()
        .zip(clients)
        .map(|(connection, client)| (connection, client as _))
        .collect()
}

pub struct Pace {
    pub duration: Duration,
    /// Poll instead of sleeping, so that the server never pays for waking the load.
    pub spin: bool,
    /// How long the server may say nothing.
    pub patience: Duration,
}

pub struct Driven {
    /// From the first request to the last reply.
    pub elapsed: Duration,
    /// The part of it spent working, not sleeping or polling in vain.
    pub busy: Duration,
}

/// Runs until the time is up and every client is done, or until a check fails.
pub fn drive(links: &mut [Link], pace: &Pace, progress: &ProgressBar) -> Result<Driven> {
    let outcome = run(links, pace, progress);
    if outcome.is_err() {
        // Requests still on their way could bring back keys that the caller then removes.
        let deadline = Instant::now() + Duration::from_secs(2);
        links
            .iter()
            .for_each(|(connection, _)| connection.drain(deadline));
    }
    outcome
}

fn run(links: &mut [Link], pace: &Pace, progress: &ProgressBar) -> Result<Driven> {
    let mut ring = Ring::new(links.iter().map(|&(connection, _)| connection.as_fd()))?;
    let mut partial = vec![Vec::new(); links.len()];
    let mut turn = Turn::default();
    let [mut spun, mut heard, mut shown] = [Duration::ZERO; 3];
    let cpu_time = || ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from);
    let (cpu_before, start) = (cpu_time()?, Instant::now());
    loop {
        let mut state = State::Done;
        for (index, (connection, client)) in links.iter_mut().enumerate() {
            ring.send(index, |out| {
                connection.encode(out, |out| client.send(turn, out));
            })?;
            state = state.max(client.state(turn));
        }
        if state == State::Done {
            let elapsed = start.elapsed();
            let busy = if pace.spin {
                elapsed - spun
            } else {
                cpu_time()? - cpu_before
            };
            return Ok(Driven { elapsed, busy });
        }
        if pace.spin && !ring.has_work() {
            let now = start.elapsed();
            spun += now - std::mem::replace(&mut turn.now, now);
        } else {
            ring.submit(if pace.spin {
                Duration::ZERO
            } else {
                LONGEST_SLEEP
            })?;
            turn.now = start.elapsed();
            let take = |at: usize, chunk: &[u8]| {
                let (connection, client) = &mut links[at];
                connection.decode(chunk, |plain| feed(*client, turn, &mut partial[at], plain))
            };
            if ring.receive(take)? {
                heard = turn.now;
            }
            turn.now = start.elapsed();
        }
        turn.stopping |= turn.now >= pace.duration && state != State::Needed;
        if turn.now - shown > LONGEST_SLEEP {
            shown = turn.now;
            progress.set_position(shown.as_millis() as u64);
            check_limits(pace, turn.now, heard)?;
        }
    }
}

fn check_limits(pace: &Pace, now: Duration, heard: Duration) -> Result<()> {
    ensure!(!interrupted(), "interrupted");
    if now - heard > pace.patience {
        bail!(
            "a reply or a delivery is missing: the server sent nothing for {:?}",
            pace.patience
        );
    }
    ensure!(
        now < pace.duration + LONGEST_OVERRUN,
        "the run did not end within its limit"
    );
    Ok(())
}

/// Gives a chunk to its client, behind what was left of earlier ones.
fn feed(client: &mut dyn Client, turn: Turn, partial: &mut Vec<u8>, chunk: &[u8]) -> Result<()> {
    if partial.is_empty() {
        let used = client.receive(turn, chunk)?;
        partial.extend_from_slice(&chunk[used..]);
    } else {
        ensure!(
            partial.len() < LONGEST_REPLY_BYTES,
            "a reply is longer than any that is expected"
        );
        partial.extend_from_slice(chunk);
        let used = client.receive(turn, partial)?;
        partial.drain(..used);
    }
    Ok(())
}
