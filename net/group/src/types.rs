//! The types that openraft is given.

use std::fmt;

use bytes::Bytes;
use openraft::EntryPayload;
use openraft::impls::{OneshotResponder, leader_id_std};
use openraft::type_config::alias;
use serde::{Deserialize, Serialize};

use crate::runtime::Runtime;

/// Drawn at random when a host starts without a sound log. An address may outlive many of them.
pub type HostId = u64;

/// Drawn at random when a group is founded.
pub type GroupId = u64;

openraft::declare_raft_types!(
    pub Types:
        D = Proposal,
        R = (),
        NodeId = HostId,
        Node = Node,
        LeaderId = leader_id_std::LeaderId<u64, HostId>,
        Responder<T> = OneshotResponder<Self, T>,
        AsyncRuntime = Runtime,
);

pub type Entry = alias::EntryOf<Types>;
pub type LogId = alias::LogIdOf<Types>;
pub type Leadership = alias::CommittedLeaderIdOf<Types>;
pub type Vote = alias::VoteOf<Types>;
pub type Membership = alias::StoredMembershipOf<Types>;

/// A member, as the log names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub address: String,
    /// The voter that leaves when this one gets its vote.
    pub replaces: Option<HostId>,
}

/// A committed entry, and the members as of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub log_id: LogId,
    pub membership: Membership,
}

/// The data with which a group was founded. Its own position says nothing of that group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seed {
    /// The metadata of that position.
    pub metadata: Vec<u8>,
    /// What it stands for.
    pub meta: Meta,
}

/// What the leader's data asked to have replicated.
#[derive(Clone, Serialize, Deserialize)]
pub struct Proposal {
    pub number: u64,
    pub bytes: Bytes,
}

/// Users' data stays out of the log.
impl fmt::Debug for Proposal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "proposal {} of {} bytes",
            self.number,
            self.bytes.len()
        )
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

/// Who a host is. It is stored in its log, and lost with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub host: HostId,
    /// A copy of the log must not run elsewhere: two hosts with one identity could both be elected.
    pub address: String,
    pub group: Option<GroupId>,
    pub seed: Option<Seed>,
}

pub fn term_of(log_id: &LogId) -> u64 {
    log_id.leader_id.term
}

pub fn log_id(term: u64, index: u64) -> LogId {
    LogId::new(Leadership::new(term), index)
}

/// About the memory that an entry takes.
pub fn weight_of(entry: &Entry) -> u64 {
    const OVERHEAD_BYTES: u64 = 256;
    match &entry.payload {
        EntryPayload::Normal(proposal) => OVERHEAD_BYTES + proposal.bytes.len() as u64,
        _ => OVERHEAD_BYTES,
    }
}
