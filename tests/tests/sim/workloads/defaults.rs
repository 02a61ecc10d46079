//! A default that keeps changing, while streams are made on every shard.
//!
//! The limit rises with each change. A stream gets the one that holds at its place in the order, and
//! no crash keeps a stream without the change that gave it its limit.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Workload;
use crate::client::{Connection, Outcome};
use crate::dump::Dump;
use crate::world::{Sim, TaskId};

const FIRST_LIMIT: i64 = 100;

pub struct Defaults {
    /// The streams are named `defaulted:…`.
    keys: Vec<String>,
    sent: Cell<i64>,
    /// When a reply showed each limit, rising.
    seen: RefCell<Vec<(u64, i64)>>,
}

fn rule(limit: i64) -> String {
    format!("XDEFAULTS *defaulted* RETAIN MAXLEN {limit}")
}

impl Defaults {
    pub fn new(sim: &Sim) -> Self {
        Self {
            keys: (0..4).map(|_| sim.new_key("defaulted")).collect(),
            sent: Cell::new(FIRST_LIMIT),
            seen: RefCell::new(vec![(0, FIRST_LIMIT)]),
        }
    }

    fn highest_seen(&self, horizon: u64) -> i64 {
        let seen = self.seen.borrow();
        let earlier = seen.iter().filter(|it| it.0 < horizon);
        earlier.map(|it| it.1).max().unwrap_or(FIRST_LIMIT)
    }

    async fn raise(self: Rc<Self>, sim: Sim, rounds: usize) -> Outcome {
        let mut connection = Connection::open(&sim)?;
        for _ in 0..rounds {
            self.sent.update(|it| it + 1);
            connection.send(rule(self.sent.get()));
            connection.expect("+OK").await?;
            self.seen.borrow_mut().push((sim.stamp(), self.sent.get()));
            let options = sim.choose(&["CONFLATE", "LASTVALUE", "NONE"]);
            connection.send(format!("PUBSUB POLICY defaulted {options}"));
            connection.expect("+OK").await?;
        }
        Ok(())
    }

    async fn make(self: Rc<Self>, sim: Sim, rounds: usize) -> Outcome {
        let mut connection = Connection::open(&sim)?;
        for _ in 0..rounds {
            let (key, least) = (sim.choose(&self.keys), self.highest_seen(u64::MAX));
            connection.send(format!("DEL {key}"));
            connection.send(format!("XADD {key} 1-0 made anew"));
            connection.send(format!("XRETAIN {key}"));
            connection.read().await?;
            connection.read().await?;
            let limit = connection.read().await?[1].integer();
            assert!(
                (least..=self.sent.get()).contains(&limit),
                "{key} got the limit {limit}, after {least} was shown"
            );
            self.seen.borrow_mut().push((sim.stamp(), limit));
        }
        Ok(())
    }
}

impl Workload for Defaults {
    fn set_up(&self) -> Vec<String> {
        vec![rule(FIRST_LIMIT)]
    }

    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        vec![
            sim.spawn("raiser", self.clone().raise(sim.clone(), rounds)),
            sim.spawn("maker", self.make(sim.clone(), rounds)),
        ]
    }

    fn audit(&self, data: &Dump, horizon: u64) {
        let (limit, least) = (
            data.defaults()[0][3][1].integer(),
            self.highest_seen(horizon),
        );
        assert!(
            (least..=self.sent.get()).contains(&limit),
            "the default is {limit}, after {least} was shown"
        );
        for retention in self.keys.iter().filter_map(|key| data.retention(key)) {
            assert!(
                retention[1].integer() <= limit,
                "{retention} has lost its rule"
            );
        }
        self.seen.replace(vec![(0, limit)]);
    }
}
