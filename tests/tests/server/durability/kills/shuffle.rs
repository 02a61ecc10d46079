//! Random writes in two databases, with `RENAME`, `COPY`, `SWAPDB` and `FLUSHDB` among them. A twin that is
//! never killed says what they should hold: all that was answered, and the last step whole or not.

use ringtide_tests::{Client, Launch, Reply, Server};

use super::{Actor, Load, exchange};
use crate::durability::history::History;
use crate::durability::image::Image;

pub struct Shuffle {
    /// Some commands also write to the next.
    database: usize,
    history: History,
    twin: Server,
    answered: Vec<(Vec<String>, Reply)>,
    unanswered: Vec<String>,
}

impl Shuffle {
    pub fn new(seed: u64, database: usize) -> Self {
        Self {
            database,
            history: History::new(seed, [database, database + 1]),
            twin: Launch::ringtide(1).flags(TWIN_FLAGS).start(),
            answered: Vec::new(),
            unanswered: Vec::new(),
        }
    }

    fn image(&self, client: &mut Client) -> Image {
        Image::of_databases(client, self.database..self.database + 2)
    }
}

const TWIN_FLAGS: &[&str] = &[
    "--appendonly",
    "no",
    "--stream-node-max-entries",
    "8",
    "--databases",
    "129",
];

impl Load for Shuffle {
    fn actors(&mut self) -> Vec<Actor<'_>> {
        let mut select = Some(format!("SELECT {}", self.database));
        vec![Box::new(move |client| {
            if let Some(select) = select.take() {
                client.check(select, "+OK");
            }
            self.unanswered = self.history.timeless_step();
            let reply = exchange(client, &self.unanswered)?;
            self.answered
                .push((std::mem::take(&mut self.unanswered), reply));
            Ok(())
        })]
    }

    fn verify(&mut self, client: &mut Client) {
        let mut twin = self.twin.client();
        twin.check(format!("SELECT {}", self.database), "+OK");
        for (step, reply) in self.answered.drain(..) {
            assert_eq!(exchange(&mut twin, &step).unwrap(), reply, "{step:?}");
        }
        let (found, last) = (self.image(client), std::mem::take(&mut self.unanswered));
        if found != self.image(&mut self.twin.client()) {
            twin.pipeline(&last);
            found.assert_is(&self.image(&mut twin), &format!("with or without {last:?}"));
        }
    }
}
