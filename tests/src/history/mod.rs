//! All that several clients sent and heard, and whether one order of their commands explains it.
//!
//! That order must keep each connection's commands as they were sent, and put a command after every
//! one that was answered before it began. A command without a reply may or may not have taken
//! effect, but not without the earlier ones of its connection. The order must end in the data that
//! is found afterwards, even if a crash lies between.

mod call;
mod menu;
mod model;
mod search;
#[cfg(test)]
mod tests;

use fastrand::Rng;

use self::call::Call;
use self::menu::Menu;
use self::model::{Model, Value};
pub use self::search::Verdict;
use crate::Reply;

/// One command, or one whole transaction.
struct Operation {
    call: Call,
    sent_at: u64,
    /// With the time at which it was read.
    reply: Option<(u64, Reply)>,
}

#[derive(Default)]
struct Connection {
    operations: Vec<Operation>,
    answered: usize,
    /// Replies to the `MULTI` and the queued commands of the next operation.
    preliminaries: usize,
}

pub struct History {
    names: Vec<String>,
    menu: Menu,
    start: Model,
    connections: Vec<Connection>,
    /// Puts all sends and replies in one order.
    clock: u64,
}

impl History {
    /// The seed decides on the keys and on the kinds of command. Database 0 must be empty, and
    /// nobody else may write to it.
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let menu = Menu::new(random.fork());
        let name = |(key, kind)| format!("{kind:?}{key}:{}", random.u16(..)).to_lowercase();
        let names: Vec<String> = menu.kinds().iter().enumerate().map(name).collect();
        Self {
            start: Model::holding(vec![None; names.len()]),
            names,
            menu,
            connections: Vec::new(),
            clock: 0,
        }
    }

    pub fn add_connection(&mut self) -> usize {
        self.connections.push(Connection::default());
        self.connections.len() - 1
    }

    /// Makes up a pipeline, which the caller then sends. Each of its lines gets one reply.
    pub fn send(&mut self, connection: usize) -> Vec<String> {
        let calls = self.menu.pipeline();
        let lines = calls
            .iter()
            .flat_map(|call| call.lines(&self.names))
            .collect();
        calls
            .into_iter()
            .for_each(|call| self.record(connection, call));
        lines
    }

    fn record(&mut self, connection: usize, call: Call) {
        self.clock += 1;
        self.connections[connection].operations.push(Operation {
            call,
            sent_at: self.clock,
            reply: None,
        });
    }

    pub fn receive(&mut self, connection: usize, reply: Reply) {
        self.clock += 1;
        let connection = &mut self.connections[connection];
        let operation = &mut connection.operations[connection.answered];
        if let Call::Transaction(calls) = &operation.call
            && connection.preliminaries <= calls.len()
        {
            let wanted = ["+OK", "+QUEUED"][connection.preliminaries.min(1)];
            assert_eq!(reply.to_string(), wanted);
            connection.preliminaries += 1;
        } else {
            operation.reply = Some((self.clock, reply));
            (connection.answered, connection.preliminaries) = (connection.answered + 1, 0);
        }
    }

    /// Judges the history, and begins a new one from the data that is there now.
    ///
    /// `read` gets a key and the command that reads all of it, and gives the reply if the key exists.
    /// With `may_have_lost`, only the replies are judged.
    pub fn close(
        &mut self,
        mut read: impl FnMut(&str, String) -> Option<Reply>,
        may_have_lost: bool,
    ) -> Verdict {
        let value = |(name, kind): (&String, &menu::Kind)| {
            Some(Value::parse(*kind, &read(name, kind.reading(name))?))
        };
        let end = Model::holding(
            self.names
                .iter()
                .zip(self.menu.kinds())
                .map(value)
                .collect(),
        );
        let verdict = search::judge(self, (!may_have_lost).then_some(&end));
        self.start = end;
        self.connections.clear();
        verdict
    }
}
