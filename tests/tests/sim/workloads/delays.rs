//! Delayed entries. Each is waiting, cancelled, or in its stream exactly once.
//!
//! The wall clock jumps, so an entry that is kept on disk is either due at once or *parked* beyond
//! the clock, and so are the IDs of its stream. Entries on a stream that no audit reads try the timers.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Workload, depth, number_of, padded, repeat};
use crate::client::{Connection, Outcome};
use crate::dump::{Dump, PARKED_MS};
use crate::world::{Sim, TaskId};

/// Jobs that are parked from the start, so that they fill several leaves.
const BACKLOG: u64 = 140;
/// The numbers of those lie above all stamps.
const FIRST_OLD: u64 = 1 << 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Parked,
    Due,
    Cancelled,
}

#[derive(Default)]
struct Job {
    /// The states that a client has asked for, whether or not it got an answer.
    asked: BTreeSet<State>,
    /// The stamp at which a client first knew of each.
    known: BTreeMap<State, u64>,
}

pub struct Delays {
    key: String,
    backlog: u64,
    jobs: RefCell<BTreeMap<u64, Job>>,
    /// The parked jobs that no client has begun to change.
    parked: RefCell<Vec<u64>>,
    /// The stamp at which a reader saw each job under an ID.
    seen: RefCell<BTreeMap<(String, u64), u64>>,
}

impl Delays {
    pub fn new(sim: &Sim) -> Self {
        let backlog = *sim.choose(&[0, 0, BACKLOG]);
        let workload = Self {
            key: sim.new_key("delayed"),
            backlog,
            jobs: RefCell::default(),
            parked: RefCell::default(),
            seen: RefCell::default(),
        };
        (0..backlog).for_each(|it| workload.settle(FIRST_OLD + it, State::Parked));
        workload
    }

    /// Makes a state the job's new start.
    fn settle(&self, job: u64, state: State) {
        let start = Job {
            asked: [state].into(),
            known: [(state, 0)].into(),
        };
        let earlier = self.jobs.borrow_mut().insert(job, start);
        assert!(earlier.is_none(), "job {job} is doubled");
        (self.parked.borrow_mut()).extend((state == State::Parked).then_some(job));
    }

    fn ask(&self, job: u64, state: State) {
        let mut jobs = self.jobs.borrow_mut();
        jobs.entry(job).or_default().asked.insert(state);
    }

    fn learn(&self, sim: &Sim, job: u64, state: State) {
        let mut jobs = self.jobs.borrow_mut();
        let known = &mut jobs.entry(job).or_default().known;
        known.entry(state).or_insert_with(|| sim.stamp());
    }

    fn request(&self, sim: &Sim, job: u64, state: State, is_named: bool) -> String {
        self.ask(job, state);
        let due_ms = sim.pick(..50) as u64 + if state == State::Due { 0 } else { PARKED_MS };
        let name = ["", &format!("ID j{job} ")][usize::from(is_named)].to_owned();
        let (key, value) = (&self.key, padded(sim, job));
        format!("XDELAY {key} AT {due_ms} {name}FIELDS job {value}")
    }

    async fn schedule(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let draw = |_| (sim.stamp(), *sim.choose(&[State::Parked, State::Due]));
        let jobs = Vec::from_iter((0..depth(sim)).map(draw));
        for &(job, state) in &jobs {
            let is_named = state == State::Parked || sim.one_in(2);
            connection.send(self.request(sim, job, state, is_named));
        }
        for (job, state) in jobs {
            connection.read().await?;
            self.learn(sim, job, state);
            (self.parked.borrow_mut()).extend((state == State::Parked).then_some(job));
        }
        Ok(())
    }

    /// Makes a parked job due, cancels it, or does both and so races its append.
    async fn change(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let len = self.parked.borrow().len();
        if len == 0 {
            return self.schedule(sim, connection).await;
        }
        let job = self.parked.borrow_mut().swap_remove(sim.pick(..len));
        let (releases, cancels) = *sim.choose(&[(true, false), (false, true), (true, true)]);
        if releases {
            connection.send(self.request(sim, job, State::Due, true));
        }
        if cancels {
            self.ask(job, State::Cancelled);
            sim.pause(50_000).await;
            connection.send(format!("XUNDELAY {} j{job}", self.key));
        }
        if releases {
            connection.expect(format!("\"j{job}\"")).await?;
            self.learn(sim, job, State::Due);
        }
        if cancels && connection.read().await?.integer() == 1 {
            self.learn(sim, job, State::Cancelled);
        } else {
            assert!(releases, "job {job} was parked, and is gone");
        }
        Ok(())
    }

    async fn watch(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let read = format!("XREAD BLOCK 3 STREAMS {} $", self.key);
        let reply = connection.call(read).await?;
        if reply.is_null() {
            return Ok(());
        }
        for entry in reply[0][1].items() {
            let sight = (entry[0].text().to_owned(), number_of(entry[1][1].text()));
            self.seen.borrow_mut().insert(sight, sim.stamp());
        }
        Ok(())
    }

    async fn time(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let key = format!("{}:{}:brief", self.key, sim.stamp());
        let delay = format!("XDELAY {key} AFTER {} FIELDS f v", sim.pick(..4));
        let name = connection.call(delay).await?;
        let read = format!("XREAD BLOCK 8 STREAMS {key} 0");
        let reply = connection.call(read).await?;
        if !reply.is_null() {
            let time_ms = |text: &str| text.split([':', '-']).next()?.parse::<u64>().ok();
            let is_due = time_ms(reply[0][1][0][0].text()) >= time_ms(name.text());
            assert!(is_due && reply[0][1].items().len() == 1, "{name}: {reply}");
        }
        connection.call(format!("DEL {key}")).await.map(drop)
    }
}

impl Workload for Delays {
    fn set_up(&self) -> Vec<String> {
        let key = &self.key;
        let park = |job| format!("XDELAY {key} AT {PARKED_MS} ID j{job} FIELDS job {job}.x");
        let mut commands = vec![
            format!("XADD {key} {PARKED_MS}-0 job 0.x"),
            format!("XDEL {key} {PARKED_MS}-0"),
        ];
        commands.extend((FIRST_OLD..FIRST_OLD + self.backlog).map(park));
        commands
    }

    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        vec![
            repeat(sim, "delayer", &self, rounds, Self::schedule),
            repeat(sim, "rescheduler", &self, rounds, Self::change),
            repeat(sim, "delay watcher", &self, rounds, Self::watch),
            repeat(sim, "delay timer", &self, rounds, Self::time),
        ]
    }

    fn audit(&self, data: &Dump, horizon: u64) {
        let entries = data.items(&self.key).iter();
        let appended = entries.map(|it| (it[0].text().to_owned(), number_of(it[1][1].text())));
        let appended = BTreeSet::from_iter(appended);
        for (sight, stamp) in self.seen.take() {
            let holds = appended.contains(&sight) || stamp >= horizon;
            assert!(holds, "a lost write: {sight:?} was in the stream");
        }
        let mut found = Vec::from_iter(appended.iter().map(|it| (it.1, State::Due)));
        for entry in data.delayed(&self.key) {
            assert!(entry[1].integer() as u64 >= PARKED_MS, "{entry} is overdue");
            found.push((number_of(entry[2][1].text()), State::Parked));
        }

        let (jobs, _) = (self.jobs.take(), self.parked.take());
        for &(job, state) in &found {
            let is_asked = jobs.get(&job).is_some_and(|it| it.asked.contains(&state));
            assert!(is_asked, "nobody asked for job {job} to be {state:?}");
            self.settle(job, state);
        }
        let found = BTreeMap::from_iter(found);
        for (job, Job { asked, known }) in jobs {
            let state = found.get(&job).copied().unwrap_or(State::Cancelled);
            for (was, _) in known.into_iter().filter(|it| it.1 < horizon) {
                let holds = state >= was && asked.contains(&state);
                assert!(
                    holds,
                    "a lost write: job {job} was {was:?}, and is {state:?}"
                );
            }
        }
    }
}
