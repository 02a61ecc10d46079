//! Following a Redis or Valkey server.
//!
//! Two threads do it, and both block. The *receiver* lasts as long as one connection to the master,
//! and writes what comes into files. The *follower* reads those, and gives the cores jobs. So the
//! master is read at the speed of the network, however slowly its data is applied.

mod cores;
mod follower;
mod link;
mod load;
mod receiver;
mod spool;
mod wire;

use std::{io, thread};

use anyhow::Context;
use ringtide_engine::Server;

use self::follower::Follower;
use crate::pump::Mailboxes;

/// Starts the follower, which sleeps while there is no master.
pub fn start(server: &Server, mailboxes: &Mailboxes) -> anyhow::Result<()> {
    let follower = Follower::new(server.clone(), mailboxes.clone());
    let builder = thread::Builder::new().name("follower".to_owned());
    let handle = builder.spawn(move || follower.run());
    let thread = handle.context("cannot start a thread")?.thread().clone();
    server.following().watch(move || thread.unpark());
    Ok(())
}

/// Why an attempt to follow has ended. Each text is one line that names the cause.
#[derive(Clone, Debug)]
enum Failure {
    /// Another attempt may succeed.
    Passing(String),
    /// An operator has to decide.
    Lasting(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Passing(error.to_string())
    }
}
