//! Pipelines that grow one list and then another.
//!
//! So whoever reads the second list and then the first never finds the first one shorter.

use std::rc::Rc;

use super::{Workload, repeat};
use crate::client::{Connection, Outcome};
use crate::world::{MILLISECOND, Sim, TaskId};

pub struct Precedence;

struct Lists {
    first: String,
    second: String,
}

impl Lists {
    async fn grow(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let Self { first, second } = self;
        let (push, source) = (format!("RPUSH {second} x"), format!("{{{second}}}source"));
        let mut commands = vec![format!("RPUSH {first} x")];
        match sim.pick(..4) {
            0 => commands.extend(["MULTI".to_owned(), push, "EXEC".to_owned()]),
            1 => commands.extend([
                format!("RPUSH {source} x"),
                format!("BLMOVE {source} {second} LEFT LEFT 0.001"),
            ]),
            2 => commands.push(push),
            _ => commands.extend(["PING".to_owned(), push]),
        }
        // If that is the first list's core, a write that does not wait gets far ahead.
        sim.world().stall_a_core(MILLISECOND);
        commands.iter().for_each(|command| connection.send(command));
        sim.pause(200_000).await;
        self.compare(sim).await?;
        for command in commands {
            assert!(!connection.read().await?.is_error(), "{command} failed");
        }
        Ok(())
    }

    async fn compare(&self, sim: &Sim) -> Outcome {
        let (mut connection, mut lens) = (Connection::open(sim)?, [0; 2]);
        for (len, key) in lens.iter_mut().zip([&self.second, &self.first]) {
            *len = connection.call(format!("LLEN {key}")).await?.integer();
        }
        // A full disk may have refused the first write alone.
        assert!(
            lens[0] <= lens[1] || sim.world().faults.has_struck,
            "a write to {} overtook an earlier one that it had to wait for",
            self.second
        );
        Ok(())
    }
}

impl Workload for Precedence {
    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let lists = Rc::new(Lists {
            first: sim.new_key("first"),
            second: sim.new_key("second"),
        });
        vec![repeat(sim, "grower", &lists, 3 * rounds, Lists::grow)]
    }
}
