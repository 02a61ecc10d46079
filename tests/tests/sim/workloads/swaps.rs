//! Two databases that trade their keys. The counters in one are all equal and odd, and those in the
//! other all equal and even, so a swap that is seen or recovered in part shows.

use std::rc::Rc;

use super::{Workload, repeat};
use crate::client::{Connection, Outcome};
use crate::world::{Sim, TaskId};

const DATABASES: [u8; 2] = [7, 200];

pub struct Swaps {
    keys: Vec<String>,
}

impl Swaps {
    pub fn new(sim: &Sim) -> Self {
        let keys = (0..4).map(|_| sim.new_key("swapped")).collect();
        Self { keys }
    }

    async fn change(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        if sim.one_in(2) {
            connection.call("SWAPDB 7 200").await?;
        } else {
            let mut commands = vec![format!("SELECT {}", sim.choose(&DATABASES))];
            commands.extend(self.keys.iter().map(|key| format!("INCRBY {key} 2")));
            connection.transact(&commands).await?;
        }
        Ok(())
    }

    async fn watch(&self, _: &Sim, connection: &mut Connection) -> Outcome {
        let read = |db| {
            [
                format!("SELECT {db}"),
                format!("MGET {}", self.keys.join(" ")),
            ]
        };
        let replies = connection.transact(&DATABASES.map(read).concat()).await?;
        let [first, second] = [&replies[1], &replies[3]].map(|counters| {
            let are_equal = counters.items().iter().all(|it| *it == counters[0]);
            assert!(are_equal, "not atomic: a database holds {counters}");
            counters[0].text().parse::<u64>().unwrap() % 2
        });
        assert_ne!(first, second, "a swap has doubled a database");
        Ok(())
    }
}

impl Workload for Swaps {
    fn set_up(&self) -> Vec<String> {
        let mut commands = Vec::new();
        for db in DATABASES {
            commands.push(format!("SELECT {db}"));
            commands.extend(self.keys.iter().map(|key| format!("SET {key} {db}")));
        }
        commands.push("SELECT 0".into());
        commands
    }

    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let client = |index| match index % 2 {
            0 => repeat(sim, "swap watcher", &self, rounds, Self::watch),
            _ => repeat(sim, "swapper", &self, rounds, Self::change),
        };
        (0..sim.pick(2..5)).map(client).collect()
    }
}
