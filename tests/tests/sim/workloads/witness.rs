//! One counter, seen from every host of a group.
//!
//! Whatever any host has shown is never taken back: each later reply of a leader shows at least as
//! much. An increment that is refused has no effect. A replica never goes back on a connection.

use std::cell::Cell;
use std::rc::Rc;

use ringtide_tests::Reply;

use super::Workload;
use crate::client::{Connection, Cut, Outcome};
use crate::dump::Dump;
use crate::world::{MILLISECOND, Sim, TaskId};

pub struct Witness {
    key: String,
    highest_seen: Cell<i64>,
    /// Its value if every increment that was not refused has happened.
    ceiling: Cell<i64>,
}

impl Witness {
    /// No other workload uses it.
    pub const DATABASE: u8 = 9;

    pub fn new(sim: &Sim) -> Self {
        Self {
            key: sim.new_key("witness"),
            highest_seen: Cell::new(0),
            ceiling: Cell::new(0),
        }
    }

    async fn connect(sim: &Sim) -> Outcome<Connection> {
        let mut connection = Connection::open(sim)?;
        connection.send(format!("SELECT {}", Self::DATABASE));
        connection.next().await.ok_or(Cut)?;
        Ok(connection)
    }

    fn see(&self, reply: &Reply, floor: i64) -> i64 {
        let (key, ceiling) = (&self.key, self.ceiling.get());
        let value = match reply {
            Reply::Integer(value) => *value,
            _ if reply.is_null() => 0,
            _ => reply.text().parse().expect("a counter is a number"),
        };
        assert!(
            value >= floor,
            "a stale reply: {key} gave {value}, and a client saw {floor}"
        );
        assert!(
            value <= ceiling,
            "{key} rose to {value}, though only {ceiling} were taken"
        );
        self.highest_seen.update(|seen| seen.max(value));
        value
    }

    async fn increment(&self, connection: &mut Connection) -> Outcome {
        let floor = self.highest_seen.get() + 1;
        self.ceiling.update(|ceiling| ceiling + 1);
        connection.send(format!("INCR {}", self.key));
        let reply = connection.next().await.ok_or(Cut)?;
        match reply.is_error() {
            true => self.ceiling.update(|ceiling| ceiling - 1),
            false => drop(self.see(&reply, floor)),
        }
        Ok(())
    }

    /// Only reads, so that no write of its own holds its replies back.
    pub fn read_leader(self: Rc<Self>, sim: &Sim, rounds: usize, pause_ns: u64) -> TaskId {
        let own = sim.clone();
        sim.spawn("witness of a leader", async move {
            let mut connection = Self::connect(&own).await?;
            if own.is_demoted() {
                // It may have taken this connection as a replica.
                return Ok(());
            }
            for _ in 0..rounds {
                let floor = self.highest_seen.get();
                let reply = connection.call(format!("GET {}", self.key)).await?;
                self.see(&reply, floor);
                own.pause(pause_ns).await;
            }
            Ok(())
        })
    }

    /// For a host in any role.
    pub fn visit(self: Rc<Self>, sim: &Sim, rounds: usize) -> TaskId {
        let own = sim.clone();
        sim.spawn("witness of any host", async move {
            let (mut connection, mut floor) = (Self::connect(&own).await?, 0);
            for _ in 0..rounds {
                connection.send(format!("GET {}", self.key));
                let reply = connection.next().await.ok_or(Cut)?;
                if !reply.is_error() {
                    floor = self.see(&reply, floor);
                }
                if own.one_in(4) {
                    self.increment(&mut connection).await?;
                }
                own.pause(MILLISECOND).await;
            }
            Ok(())
        })
    }
}

impl Workload for Witness {
    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let (this, own) = (self.clone(), sim.clone());
        let writer = sim.spawn("writer for witnesses", async move {
            let mut connection = Self::connect(&own).await?;
            for _ in 0..rounds {
                this.increment(&mut connection).await?;
            }
            Ok(())
        });
        vec![writer, self.read_leader(sim, rounds, MILLISECOND)]
    }

    fn audit(&self, data: &Dump, _: u64) {
        let found = data.value(&self.key).cloned();
        let value = self.see(&found.unwrap_or(Reply::Integer(0)), self.highest_seen.get());
        self.ceiling.set(value);
    }
}
