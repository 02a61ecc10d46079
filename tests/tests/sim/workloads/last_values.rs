//! Subscribers that join channels which keep their last value, while those are published to.
//!
//! A subscriber starts with a message no older than the last that was answered, and then gets each
//! one once. Each message follows a write, which no crash takes back once the message is heard.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Workload;
use crate::client::{Connection, Outcome};
use crate::dump::Dump;
use crate::world::{MILLISECOND, Sim, TaskId};

/// A counter with one writer, and the channel of the same name.
struct Topic {
    key: String,
    is_sharded: bool,
    sent: Cell<u64>,
    /// The last number that was published in this run, or 0.
    answered: Cell<u64>,
    /// When a subscriber heard each number.
    heard: RefCell<Vec<(u64, u64)>>,
}

pub struct LastValues(Vec<Rc<Topic>>);

impl LastValues {
    pub fn new(sim: &Sim) -> Self {
        let topic = |_| Topic {
            key: sim.new_key("latest"),
            is_sharded: sim.one_in(3),
            sent: Cell::new(0),
            answered: Cell::new(0),
            heard: RefCell::default(),
        };
        Self((0..sim.pick(1..=2)).map(topic).map(Rc::new).collect())
    }
}

impl Topic {
    async fn publish(self: Rc<Self>, sim: Sim, rounds: usize) -> Outcome {
        let (mut connection, key) = (Connection::open(&sim)?, &self.key);
        // A quarter of the least memory that the simulator gives has no room for a message.
        if connection.call("CONFIG GET maxmemory").await?[1].text() == "256" {
            return Ok(());
        }
        let verb = if self.is_sharded {
            "SPUBLISH"
        } else {
            "PUBLISH"
        };
        for _ in 0..rounds {
            let mut lines = Vec::new();
            for _ in 0..super::depth(&sim) {
                self.sent.update(|it| it + 1);
                let number = self.sent.get();
                let (write, publish) = (
                    format!("SET {key} {number}"),
                    format!("{verb} {key} {number}"),
                );
                let script =
                    format!("EVAL \"return redis.call('{verb}', KEYS[1], {number})\" 1 {key}");
                match sim.pick(..5) {
                    0 => lines.extend(["MULTI".into(), publish, write, "EXEC".into()]),
                    1 => lines.extend([write, script]),
                    _ => lines.extend([write, publish]),
                }
            }
            if sim.one_in(3) {
                sim.world().stall_a_core(MILLISECOND);
            }
            lines.iter().for_each(|line| connection.send(line));
            for line in lines {
                assert!(!connection.read().await?.is_error(), "{line} failed");
            }
            self.answered.set(self.sent.get());
        }
        Ok(())
    }

    async fn join(&self, sim: &Sim) -> Outcome {
        let verb = match self.is_sharded {
            true => "SSUBSCRIBE",
            false => sim.choose(&["SUBSCRIBE", "PSUBSCRIBE"]),
        };
        let (mut connection, least) = (Connection::open(sim)?, self.answered.get());
        connection.call(format!("{verb} {}", self.key)).await?;
        let mut last = None;
        for _ in 0..3 {
            while last.unwrap_or(0) < self.answered.get() {
                let frame = connection.read().await?;
                let number: u64 = frame.items().last().unwrap().text().parse().unwrap();
                assert!(number >= least, "{frame} is older than {least}");
                self.note(sim, last.replace(number), number);
            }
            sim.pause(100_000).await;
        }
        Ok(())
    }

    /// While writes are refused, some messages follow none, and some are not published.
    fn note(&self, sim: &Sim, last: Option<u64>, number: u64) {
        assert!(last < Some(number), "{number} came after {last:?}");
        let may_refuse = {
            let faults = &sim.world().faults;
            faults.has_struck || faults.may_exceed_memory
        };
        if !may_refuse {
            assert!(
                last.is_none_or(|last| last + 1 == number),
                "a gap before {number}"
            );
            self.heard.borrow_mut().push((sim.stamp(), number));
        }
    }
}

impl Workload for LastValues {
    fn set_up(&self) -> Vec<String> {
        vec!["PUBSUB POLICY *latest* LASTVALUE".to_owned()]
    }

    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let mut tasks = Vec::new();
        for topic in &self.0 {
            topic.answered.set(0);
            tasks.push(sim.spawn("publisher", topic.clone().publish(sim.clone(), rounds)));
            let (topic, own) = (topic.clone(), sim.clone());
            tasks.push(sim.spawn("latecomer", async move {
                for _ in 0..rounds {
                    topic.join(&own).await?;
                }
                Ok(())
            }));
        }
        tasks
    }

    fn audit(&self, data: &Dump, horizon: u64) {
        for topic in &self.0 {
            let written = data
                .value(&topic.key)
                .map_or(0, |it| it.text().parse().unwrap());
            for (_, heard) in topic.heard.take().into_iter().filter(|it| it.0 < horizon) {
                assert!(heard <= written, "{heard} was heard, and its write is lost");
            }
        }
    }
}
