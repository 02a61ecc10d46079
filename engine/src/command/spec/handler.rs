//! The kinds of function that run a command.

use crate::command::script::Eval;
use crate::command::{Context, Error, Session};

pub type KeyedHandler = fn(&mut Context, &[&[u8]]) -> Result<(), Error>;
pub type SessionHandler = fn(&mut Session, &[&[u8]]) -> Result<(), Error>;

#[derive(Clone, Copy)]
pub enum Handler {
    /// Works on keys alone, so it runs wherever they are.
    Keyed(KeyedHandler),
    /// Works on the connection or the server, so it runs on the connection's core.
    Session(SessionHandler),
    /// Runs a script, on the connection's core and with the shards that it turns out to need.
    Script(Eval),
    /// Steers a transaction, and is never queued in one.
    Transaction(Verb),
    /// Has nothing but subcommands.
    Container,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Multi,
    Exec,
    Discard,
}
