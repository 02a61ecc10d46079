//! Jobs as frameworks keep them: a hash with the data, a sorted set that orders them, and a set of
//! the finished. The three are on any shards, and always agree.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use ringtide_tests::Reply;

use super::{Workload, number_of, padded, repeat};
use crate::client::{Connection, Outcome};
use crate::dump::Dump;
use crate::world::{Sim, TaskId};

/// Jobs that are there from the start, so that the values are large.
const BACKLOG: u64 = 140;

/// When a client first knew of each step.
#[derive(Clone, Copy, Default)]
struct Job {
    added: Option<u64>,
    taken: Option<u64>,
    finished: Option<u64>,
}

pub struct Schedule {
    data: String,
    due: String,
    done: String,
    backlog: u64,
    jobs: RefCell<BTreeMap<String, Job>>,
}

fn names(items: &[Reply], step: usize) -> BTreeSet<&str> {
    items.iter().step_by(step).map(Reply::text).collect()
}

impl Schedule {
    pub fn new(sim: &Sim) -> Self {
        let backlog = *sim.choose(&[1, 1, BACKLOG]);
        let job = Job {
            added: Some(0),
            ..Job::default()
        };
        Self {
            data: sim.new_key("data"),
            due: sim.new_key("due"),
            done: sim.new_key("done"),
            backlog,
            jobs: RefCell::new((0..backlog).map(|it| (format!("old{it}"), job)).collect()),
        }
    }

    async fn add(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let (id, Self { data, due, .. }) = (sim.stamp(), self);
        self.jobs
            .borrow_mut()
            .insert(id.to_string(), Job::default());
        let commands = [
            format!("HSETEX {data} EX 100000 FIELDS 1 {id} {}", padded(sim, id)),
            format!("HSETEX {data}:brief PX {} FIELDS 1 {id} x", sim.pick(1..4)),
            format!("ZADD {due} {} {id}", sim.pick(..100)),
        ];
        assert_eq!(
            connection.transact(&commands).await?.to_string(),
            "[:1 :1 :1]"
        );
        self.note(&id.to_string(), |job| job.added = Some(sim.stamp()));
        Ok(())
    }

    async fn work(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let Self {
            data, due, done, ..
        } = self;
        let popped = connection
            .call(format!("BZPOPMIN {due}:none {due} 0.00{}", sim.pick(1..5)))
            .await?;
        if popped.is_null() {
            return Ok(());
        }
        let id = popped[1].text();
        self.note(id, |job| {
            assert!(
                job.taken.replace(sim.stamp()).is_none(),
                "job {id} went to two workers"
            )
        });
        let finish = [
            format!("HGETDEL {data} FIELDS 1 {id}"),
            format!("SADD {done} {id}"),
        ];
        let replies = connection.transact(&finish).await?;
        assert!(
            !replies[0][0].is_null() && replies[1].integer() == 1,
            "not atomic: job {id} gave {replies}"
        );
        assert_eq!(
            number_of(replies[0][0].text()),
            id.parse().unwrap_or(0),
            "job {id} has changed"
        );
        self.note(id, |job| job.finished = Some(sim.stamp()));
        Ok(())
    }

    fn note(&self, id: &str, change: impl FnOnce(&mut Job)) {
        change(
            self.jobs
                .borrow_mut()
                .get_mut(id)
                .unwrap_or_else(|| panic!("job {id} is back")),
        );
    }
}

impl Workload for Schedule {
    fn set_up(&self) -> Vec<String> {
        let each = |form: fn(u64) -> String| (0..self.backlog).map(form).collect::<String>();
        vec![
            format!(
                "HSET {}{}",
                self.data,
                each(|it| format!(" old{it} 0.{:x<70}", ""))
            ),
            format!("ZADD {}{}", self.due, each(|it| format!(" {it} old{it}"))),
        ]
    }

    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let client = |index| match index % 2 {
            0 => repeat(sim, "scheduler", &self, rounds, Self::add),
            _ => repeat(sim, "scheduled worker", &self, rounds, Self::work),
        };
        (0..sim.pick(2..5)).map(client).collect()
    }

    fn audit(&self, dump: &Dump, horizon: u64) {
        let [data, due] = [&self.data, &self.due].map(|key| names(dump.items(key), 2));
        let (done, mut jobs) = (names(dump.items(&self.done), 1), self.jobs.borrow_mut());
        assert!(
            due.is_subset(&data) && data.is_disjoint(&done),
            "not atomic: {due:?} {data:?} {done:?}"
        );
        assert!(
            data.union(&done).all(|id| jobs.contains_key(*id)),
            "a job is back"
        );
        jobs.retain(|id, job| {
            let (id, was_seen) = (id.as_str(), |stamp: Option<u64>| {
                stamp.is_some_and(|it| it < horizon)
            });
            let exists = data.contains(id) || done.contains(id);
            assert!(
                exists || !was_seen(job.added),
                "a lost write: job {id} is gone"
            );
            assert!(
                !due.contains(id) || !was_seen(job.taken),
                "a lost write: job {id} was taken, and is due"
            );
            assert!(
                done.contains(id) || !was_seen(job.finished),
                "a lost write: job {id} was finished"
            );
            *job = Job {
                added: Some(0),
                taken: (!due.contains(id)).then_some(0),
                finished: done.contains(id).then_some(0),
            };
            exists
        });
    }
}
