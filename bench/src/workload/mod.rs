//! The workloads. Each prepares its data, measures, and then checks the server's own counts.

pub mod append;
pub mod cores;
pub mod delay;
pub mod durability;
pub mod entry;
pub mod follow;
pub mod group;
pub mod growth;
pub mod latency;
pub mod list;
pub mod lock;
pub mod members;
pub mod payloads;
pub mod publish;
pub mod range;
pub mod replay;
pub mod small_keys;
pub mod spread;
#[cfg(test)]
mod tests;

use anyhow::{Result, ensure};

use crate::figure::Figure;
use crate::session::Session;

/// Connections × requests sent at once on each.
#[derive(Clone, Copy)]
pub struct Shape {
    pub connections: usize,
    pub depth: u64,
}

impl Shape {
    pub const fn new(connections: usize, depth: u64) -> Self {
        Self { connections, depth }
    }
}

pub type Measured = Result<Vec<Figure>>;

#[derive(Clone, Copy)]
pub enum Workload {
    /// Runs on any server, in this shape unless the user gives another.
    Shaped(fn(&mut Session, Shape) -> Measured, Shape),
    /// Runs on any server.
    Fixed(fn(&mut Session) -> Measured),
    /// Watches, reconfigures or kills the server, which must therefore be the benchmark's own.
    Owned(fn(&mut Session) -> Measured),
}

impl Workload {
    pub fn run(self, session: &mut Session) -> Measured {
        match self {
            Self::Shaped(run, shape) => run(session, shape),
            Self::Fixed(run) => run(session),
            Self::Owned(run) => {
                session.server()?;
                run(session)
            }
        }
    }
}

fn ensure_count(what: &str, reported: u64, expected: u64) -> Result<()> {
    ensure!(
        reported == expected,
        "wrong count: {what} is {reported}, but should be {expected}"
    );
    Ok(())
}
