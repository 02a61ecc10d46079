//! A group with an order. Each job is always in exactly one state, and each value's jobs finish in turn.
//!
//! The wall clock jumps, so nothing times out by itself: workers give jobs up. IDs are `0-1`, `0-2`
//! and so on, and those of letters lie beyond the clock.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use ringtide_tests::Reply;

use super::{Workload, depth, repeat};
use crate::client::{Connection, Outcome};
use crate::dump::{Dump, GROUP};
use crate::world::{Sim, TaskId};

const WAITS: &str = "AFTER 3600000 BACKOFF 1.5 9000000 MAXDELIVERIES 1000";

pub struct Ordered {
    jobs: String,
    /// Each item is a value, a colon, an ID, and a `!` if the job has been a dead letter.
    done: String,
    /// Without it, jobs are discarded, and retention removes what is finished.
    dead: Option<String>,
    /// The jobs that a worker has got and not given up, each after its value.
    held: RefCell<BTreeSet<(String, u64)>>,
    buried: RefCell<BTreeSet<u64>>,
    /// The stamp at which a client knew that a job was finished.
    finished: RefCell<BTreeMap<u64, u64>>,
}

fn number(id: &str) -> u64 {
    let number = id.strip_prefix("0-").and_then(|it| it.parse().ok());
    number.expect("an ID")
}

fn numbers(rows: &[Reply]) -> impl Iterator<Item = u64> {
    rows.iter().map(|row| number(row[0].text()))
}

impl Ordered {
    pub fn discarding(sim: &Sim) -> Self {
        Self::new(sim, "accounts", None)
    }

    pub fn redriving(sim: &Sim) -> Self {
        Self::new(sim, "symbols", Some(sim.new_key("symbols-dead")))
    }

    fn new(sim: &Sim, name: &str, dead: Option<String>) -> Self {
        Self {
            jobs: sim.new_key(name),
            done: sim.new_key(&format!("{name}-done")),
            dead,
            held: RefCell::default(),
            buried: RefCell::default(),
            finished: RefCell::default(),
        }
    }

    async fn produce(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let count = depth(sim);
        for _ in 0..count {
            let value = sim.choose(&["a", "a", "a", "b", "c"]);
            connection.send(format!("XADD {} 0-* k {value}", self.jobs));
        }
        for _ in 0..count {
            connection.read().await?;
        }
        if let Some(dead) = self.dead.as_ref().filter(|_| sim.one_in(2)) {
            connection.call(format!("XREDRIVE {dead} COUNT 2")).await?;
        }
        Ok(())
    }

    async fn work(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let (jobs, count) = (&self.jobs, depth(sim));
        let read = format!("XREADGROUP GROUP {GROUP} c COUNT {count} BLOCK 3 STREAMS {jobs} >");
        let reply = connection.call(read).await?;
        if reply.is_null() {
            return Ok(());
        }
        let entries = reply[0][1].items().iter();
        let got =
            Vec::from_iter(entries.map(|it| (it[1][1].text().to_owned(), number(it[0].text()))));
        for (value, job) in &got {
            let mut held = self.held.borrow_mut();
            let mut earlier = held.range((value.clone(), 0)..=(value.clone(), *job));
            // A redriven job may have gone out after this one, and have been answered sooner.
            let holder = earlier.find(|it| !self.buried.borrow().contains(&it.1));
            assert_eq!(holder, None, "job {job} went out before its turn");
            held.insert((value.clone(), *job));
        }
        for (value, job) in got {
            let give_up = |how| format!("XNACK {jobs} {GROUP} {how} IDS 1 0-{job}");
            let mark = if self.buried.borrow().contains(&job) {
                "!"
            } else {
                ""
            };
            let note = format!("RPUSH {} {value}:0-{job}{mark}", self.done);
            self.held.borrow_mut().remove(&(value, job));
            let end = match sim.pick(..5) {
                0 => {
                    connection.call(give_up("FAIL")).await?;
                    continue;
                }
                1 if self.dead.is_some() => {
                    self.buried.borrow_mut().insert(job);
                    connection.call(give_up("FATAL")).await?;
                    continue;
                }
                1 => give_up("FATAL"),
                _ => format!("XACK {jobs} {GROUP} 0-{job}"),
            };
            assert_eq!(connection.transact(&[end, note]).await?[0].integer(), 1);
            self.finished.borrow_mut().insert(job, sim.stamp());
        }
        Ok(())
    }
}

impl Workload for Ordered {
    fn set_up(&self) -> Vec<String> {
        let jobs = &self.jobs;
        let mut commands = vec![
            format!("XGROUP CREATE {jobs} {GROUP} 0 MKSTREAM"),
            format!("XORDER {jobs} {GROUP} BY k"),
        ];
        commands.extend(match &self.dead {
            Some(dead) => [
                format!("XADD {dead} 9000000000000-0 v 1"),
                format!("XRETRY {jobs} {GROUP} {WAITS} DEADLETTER {dead}"),
            ],
            None => [
                format!("XRETAIN {jobs} ACKED"),
                format!("XRETRY {jobs} {GROUP} {WAITS} DISCARD"),
            ],
        });
        commands
    }

    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let mut clients = vec![repeat(
            sim,
            "ordered producer",
            &self,
            rounds,
            Self::produce,
        )];
        for _ in 0..sim.pick(1..3) {
            clients.push(repeat(sim, "ordered worker", &self, rounds, Self::work));
        }
        clients
    }

    fn audit(&self, data: &Dump, horizon: u64) {
        let (mut done, mut latest) = (Vec::new(), BTreeMap::new());
        for item in data.items(&self.done) {
            let (value, id) = item.text().split_once(':').expect("a value and an ID");
            let job = number(id.trim_end_matches('!'));
            let is_in_turn = id.ends_with('!') || latest.insert(value, job) < Some(job);
            assert!(is_in_turn, "{item} was finished out of turn");
            done.push(job);
        }
        let (entries, (_, pending)) = (data.items(&self.jobs), data.group(&self.jobs));
        let letters = self.dead.iter().flat_map(|dead| &data.items(dead)[1..]);
        let letters = letters.map(|letter| number(letter[1][7].text()));
        let out = Vec::from_iter(numbers(pending).chain(letters).chain(done.iter().copied()));
        assert_eq!(
            BTreeSet::from_iter(&out).len(),
            out.len(),
            "doubled: {out:?}"
        );
        let count = out.len() as u64 + data.lag(&self.jobs).integer() as u64;
        let kept = (1..=count).filter(|job| self.dead.is_some() || !done.contains(job));
        assert_eq!(Vec::from_iter(numbers(entries)), Vec::from_iter(kept));
        for (job, stamp) in self.finished.take() {
            assert!(
                done.contains(&job) || stamp >= horizon,
                "a lost write: job {job}"
            );
        }
        let owned = pending.iter().filter(|row| row[1].text() == "c");
        let entry_of = |row: &Reply| {
            entries
                .iter()
                .find(|it| it[0] == row[0])
                .expect("it is kept")
        };
        let held = owned
            .map(entry_of)
            .map(|it| (it[1][1].text().to_owned(), number(it[0].text())));
        self.held.replace(held.collect());
    }
}
