//! An operator's request to the group, and its outcome.

use std::sync::{Arc, OnceLock};

use super::Address;

/// What only the leader can do. Hosts are named by their peer addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupChange {
    /// Hands leadership to that voter, or else to the one that is furthest along.
    Failover(Option<Address>),
    /// Takes a running host in as a learner. It gets a vote once it has caught up.
    Add(Address),
    Remove(Address),
    /// Adds `new`, and removes `old` in the step that gives `new` its vote.
    Replace {
        old: Address,
        new: Address,
    },
    /// Founds a new group on this host's data, once all others have lost theirs. It needs no leader.
    Refound,
}

/// A request on its way to consensus. Dropping it reports a failure.
#[derive(Debug)]
pub struct GroupRequest {
    pub change: GroupChange,
    outcome: Outcome,
}

impl GroupRequest {
    pub(super) fn new(change: GroupChange) -> (Self, Outcome) {
        let outcome = Outcome::default();
        let request = Self {
            change,
            outcome: outcome.clone(),
        };
        (request, outcome)
    }

    /// A failure is a clause in lower case that names the cause, for the operator to read.
    pub fn finish(self, result: Result<(), String>) {
        self.outcome.set(result);
    }
}

impl Drop for GroupRequest {
    fn drop(&mut self) {
        let reason = "the group gave the request up; see whether it took effect, and try again";
        self.outcome.0.get_or_init(|| Err(reason.to_owned()));
    }
}

/// The asker's end of a request.
#[derive(Clone, Debug, Default)]
pub struct Outcome(Arc<OnceLock<Result<(), String>>>);

impl Outcome {
    /// Only the first result counts.
    pub(crate) fn set(&self, result: Result<(), String>) {
        self.0.get_or_init(|| result);
    }

    /// `None` while the group is still at it.
    pub fn get(&self) -> Option<&Result<(), String>> {
        self.0.get()
    }
}
