//! What clients do, and what must hold of all that they see.
//!
//! A workload keeps a ledger in terms of stamps (`Sim::stamp`), which put every send and every
//! reply in one order. The ledger outlives the server, so it can audit what a restart finds.

mod announcements;
mod carousel;
mod counters;
mod defaults;
mod delays;
mod following;
mod histories;
mod last_values;
mod line;
mod operator;
mod ordered;
mod pipelines;
mod precedence;
mod pubsub;
mod queues;
mod retries;
mod schedule;
mod scripts;
mod streams;
mod subscribers;
mod swaps;
mod timeouts;
mod watchers;
mod witness;

use std::rc::Rc;

pub use self::announcements::Announcements;
pub use self::following::Following;
pub use self::histories::Histories;
pub use self::last_values::LastValues;
pub use self::operator::Operator;
pub use self::precedence::Precedence;
pub use self::witness::Witness;
use crate::client::{Connection, Outcome};
use crate::dump::Dump;
use crate::world::{Sim, TaskId};

pub trait Workload {
    /// The commands that make its first data, which is saved before anything fails.
    fn set_up(&self) -> Vec<String> {
        Vec::new()
    }

    /// Starts its clients, which each do about `rounds` things. Returns those to wait for.
    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId>;

    /// Checks what can be checked only when its clients are done.
    fn review(&self) {}

    /// Checks the data, in which all must have survived that was seen before the stamp `horizon`.
    /// The data is then the ledger's new start.
    fn audit(&self, _data: &Dump, _horizon: u64) {}
}

/// Those that keep data.
pub fn durable(sim: &Sim) -> Vec<Rc<dyn Workload>> {
    vec![
        Rc::new(counters::Counters::new(sim)),
        Rc::new(defaults::Defaults::new(sim)),
        Rc::new(carousel::Carousel::new(sim)),
        Rc::new(delays::Delays::new(sim)),
        Rc::new(subscribers::Subscribers::new(sim)),
        Rc::new(queues::Queues::new(sim)),
        Rc::new(schedule::Schedule::new(sim)),
        Rc::new(swaps::Swaps::new(sim)),
        Rc::new(ordered::Ordered::redriving(sim)),
        Rc::new(retries::Retries::new(sim)),
        Rc::new(scripts::Scripts::new(sim)),
        Rc::new(streams::Streams::new(sim)),
    ]
}

pub fn of_streams(sim: &Sim) -> Vec<Rc<dyn Workload>> {
    vec![
        Rc::new(carousel::Carousel::new(sim)),
        Rc::new(delays::Delays::new(sim)),
        Rc::new(subscribers::Subscribers::new(sim)),
        Rc::new(ordered::Ordered::redriving(sim)),
        Rc::new(retries::Retries::new(sim)),
        Rc::new(streams::Streams::new(sim)),
    ]
}

pub fn all(sim: &Sim) -> Vec<Rc<dyn Workload>> {
    let mut all = durable(sim);
    all.push(Rc::new(LastValues::new(sim)));
    all.push(Rc::new(line::Line));
    all.push(Rc::new(ordered::Ordered::discarding(sim)));
    all.push(Rc::new(pipelines::Pipelines));
    all.push(Rc::new(Precedence));
    all.push(Rc::new(pubsub::PubSub::default()));
    all.push(Rc::new(timeouts::Timeouts));
    all.push(Rc::new(watchers::Watchers));
    all
}

/// Starts a client that does `round` so many times, on a new connection after each cut.
fn repeat<W: 'static>(
    sim: &Sim,
    name: &'static str,
    workload: &Rc<W>,
    rounds: usize,
    round: impl AsyncFn(&W, &Sim, &mut Connection) -> Outcome + 'static,
) -> TaskId {
    let (own, workload, is_fickle) = (sim.clone(), workload.clone(), sim.one_in(3));
    sim.spawn(name, async move {
        let mut kept = None;
        for _ in 0..rounds {
            let mut connection = kept.take().map_or_else(|| Connection::open(&own), Ok)?;
            connection.is_fickle = is_fickle;
            if round(&workload, &own, &mut connection).await.is_ok() {
                kept = Some(connection);
            }
            if own.one_in(3) {
                own.pause(100_000).await;
            }
        }
        Ok(())
    })
}

/// How many commands go into one pipeline.
fn depth(sim: &Sim) -> usize {
    *sim.choose(&[1, 1, 1, 2, 3, 6])
}

/// A value that starts with `number`. A few are long.
fn padded(sim: &Sim, number: u64) -> String {
    let len = if sim.one_in(60) {
        sim.pick(..20_000)
    } else {
        sim.pick(..12)
    };
    format!("{number}.{}", "x".repeat(len))
}

fn number_of(padded: &str) -> u64 {
    let number = padded
        .split_once('.')
        .and_then(|(number, _)| number.parse().ok());
    number.unwrap_or_else(|| panic!("nobody wrote {padded:.100}"))
}
