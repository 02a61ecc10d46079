//! Clients that pipeline random commands on a few keys. One order must explain all of it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ringtide_tests::History;

use super::Workload;
use crate::client::{Connection, Outcome};
use crate::dump::Dump;
use crate::world::{MILLISECOND, Sim, TaskId};

/// It counts the keys of database 0, so it runs without other workloads.
pub struct Histories {
    history: RefCell<History>,
    /// Whether the last audit found an order, rather than giving up.
    pub is_explained: Cell<bool>,
}

impl Histories {
    pub fn new(seed: u64) -> Self {
        Self {
            history: RefCell::new(History::new(seed)),
            is_explained: Cell::new(false),
        }
    }

    /// So many commands on one key make the connection move, just as its next pipeline comes.
    async fn draw_to_another_core(sim: &Sim, connection: &mut Connection) -> Outcome {
        const COMMANDS: usize = 70;
        let command = format!("EXISTS {}", sim.new_key("lure"));
        (0..COMMANDS).for_each(|_| connection.send(&command));
        let is_fickle = std::mem::take(&mut connection.is_fickle);
        for _ in 0..COMMANDS {
            connection.expect(":0").await?;
        }
        connection.is_fickle = is_fickle;
        Ok(())
    }

    async fn converse(&self, sim: &Sim, rounds: usize, is_fickle: bool) -> Outcome {
        let mut connection = Connection::open(sim)?;
        connection.is_fickle = is_fickle;
        let (id, mut awaited) = (self.history.borrow_mut().add_connection(), 0);
        // A subscriber's commands take another way, since its replies have a place among messages.
        if sim.one_in(8) {
            connection.call("HELLO 3").await?;
            connection.call("SUBSCRIBE nothing").await?;
        }
        for round in (0..rounds).rev() {
            if awaited == 0 && sim.one_in(12) {
                Self::draw_to_another_core(sim, &mut connection).await?;
            }
            if sim.one_in(6) {
                sim.world().stall_a_core(MILLISECOND / 4);
            }
            let lines = self.history.borrow_mut().send(id);
            lines.iter().for_each(|line| connection.send(line));
            awaited += lines.len();
            // Some pipelines go out while the one before is under way.
            let left = if round > 0 && sim.one_in(5) {
                sim.pick(1..=2)
            } else {
                0
            };
            while awaited > left {
                let reply = connection.read().await?;
                self.history.borrow_mut().receive(id, reply);
                awaited -= 1;
            }
            if sim.one_in(4) {
                sim.pause(50_000).await;
            }
        }
        Ok(())
    }
}

impl Workload for Histories {
    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let client = |index| {
            let (this, own) = (self.clone(), sim.clone());
            let is_fickle = index == 0 && sim.one_in(3);
            sim.spawn("history", async move {
                this.converse(&own, rounds, is_fickle).await
            })
        };
        (0..sim.pick(2..=4)).map(client).collect()
    }

    fn audit(&self, data: &Dump, horizon: u64) {
        let read = |key: &str, _| data.value(key).cloned();
        let verdict = self.history.borrow_mut().close(read, horizon != u64::MAX);
        self.is_explained.set(verdict.assert_possible());
    }
}
