//! What hosts say to each other. The one that has connected asks, and the other answers in order.

use std::io;

use bytes::Bytes;
use openraft::LogIdOptionExt;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, ConflictHint, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use ringtide_engine::FileName;
use serde::{Deserialize, Serialize};

use super::connection::{Connection, bad};
use crate::types::{GroupId, HostId, LogId, Meta, Seed, Types, Vote, term_of};

/// No term, index or length comes near this, so sums of them cannot overflow.
const MOST: u64 = 1 << 56;

#[derive(Serialize, Deserialize)]
pub enum Request {
    Report,
    Append(AppendEntriesRequest<Types>),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    TransferLeader(TransferLeaderRequest<Types>),
    Offer(Box<Offer>),
    /// The next bytes of a file of the last offer.
    Chunk {
        source: u64,
        name: String,
        offset: u64,
        bytes: Bytes,
    },
    /// It alone has no reply.
    Publish(Bytes),
    /// An operator has asked another host for this.
    Change(Change),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Report(Report),
    Appended(Option<LogId>),
    Conflict(LogId, Option<Vec<LogId>>),
    HigherVote(Vote),
    Vote(VoteResponse<Types>),
    TransferLeader(TransferLeaderResponse<Types>),
    Receipt(Receipt),
    Done(Result<(), String>),
}

/// What a host says of itself, to any host that knows the secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub host: HostId,
    /// The group whose messages it takes.
    pub group: Option<GroupId>,
    pub holding: Holding,
    /// It has put a log aside, which may have had entries that its data lacks.
    pub has_lost_log: bool,
    pub is_short_of_room: bool,
    /// It leads, and refuses writes that add data.
    pub is_disk_full: bool,
    pub peers: Vec<String>,
    /// Those of the members.
    pub addresses: Vec<String>,
    pub client: Option<String>,
    pub sentinel: Option<String>,
    pub applied_index: u64,
    /// The members, if this host leads them.
    pub members: Vec<MemberReport>,
    /// The last committed entry that changed the members, and who they are since.
    pub roster: Option<(u64, Vec<HostId>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Holding {
    Nothing,
    /// Data without a log: from a group, or else from a server that ran alone.
    Data(Option<GroupId>),
    Log(GroupId),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MemberReport {
    pub host: HostId,
    pub is_healthy: bool,
    pub matched_index: u64,
    /// The bytes of a checkpoint that it has, and all of them.
    pub catch_up: Option<(u64, u64)>,
}

/// A checkpoint that the leader wants a host to install.
#[derive(Clone, Serialize, Deserialize)]
pub struct Offer {
    pub vote: Vote,
    pub meta: Meta,
    pub seed: Option<Seed>,
    /// As long as this stays, a name stands for the same bytes.
    pub source: u64,
    pub manifest: Bytes,
    pub files: Vec<(String, u64)>,
}

#[derive(Serialize, Deserialize)]
pub enum Receipt {
    /// How much of each file has arrived, which is not yet all.
    Has(Vec<u64>),
    Installing,
    /// The checkpoint is installed, unless this vote is higher than the leader's.
    Done(Vote),
    /// It has arrived, and did not pass its checksums.
    Damaged,
    Failed(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Change {
    Failover(Option<String>),
    Add { new: String, old: Option<String> },
    Remove(String),
}

impl Request {
    /// Whether it keeps the rules that openraft and the log take for granted.
    fn is_sound(&self) -> bool {
        let is_under =
            |vote: &Vote, id: &LogId| term_of(id) <= vote.leader_id.term && id.index < MOST;
        let is_leader = |vote: &Vote| vote.committed && vote.leader_id.term < MOST;
        match self {
            Self::Append(it) => {
                let mut last = it.prev_log_id;
                let follows = |id: LogId| {
                    let is_next = id.index == last.next_index() && Some(id) > last;
                    last = Some(id);
                    is_next && is_under(&it.vote, &id)
                };
                is_leader(&it.vote)
                    && (it.prev_log_id.iter().chain(&it.leader_commit))
                        .all(|id| is_under(&it.vote, id))
                    && it.entries.iter().map(|entry| entry.log_id).all(follows)
            }
            Self::Vote(it) | Self::PreVote(it) => {
                !it.vote.committed && it.vote.leader_id.term < MOST
            }
            Self::TransferLeader(it) => {
                is_leader(it.from_leader())
                    && it
                        .last_log_id()
                        .is_none_or(|id| is_under(it.from_leader(), id))
            }
            Self::Offer(it) => {
                let is_part = |(name, len): &(String, u64)| {
                    let name = FileName::parse(name);
                    matches!(name, Some(FileName::Snapshot { .. } | FileName::Segment(_)))
                        && *len < MOST
                };
                is_leader(&it.vote)
                    && is_under(&it.vote, &it.meta.log_id)
                    && it.files.iter().all(is_part)
            }
            Self::Report | Self::Chunk { .. } | Self::Publish(_) | Self::Change(_) => true,
        }
    }
}

impl Reply {
    pub fn of_append(result: AppendResult<Types>) -> Self {
        match result {
            Ok(last) => Self::Appended(last),
            Err(AppendError::Conflict { log_id, hint }) => {
                Self::Conflict(log_id, hint.map(|it| it.log_ids))
            }
            Err(AppendError::HigherVote(vote)) => Self::HigherVote(vote),
        }
    }

    pub fn into_append(self) -> io::Result<AppendResult<Types>> {
        match self {
            Self::Appended(last) => Ok(Ok(last)),
            Self::Conflict(log_id, hint) => {
                let hint = hint.map(ConflictHint::new);
                Ok(Err(AppendError::Conflict { log_id, hint }))
            }
            Self::HigherVote(vote) => Ok(Err(AppendError::HigherVote(vote))),
            _ => Err(Self::misfit()),
        }
    }

    pub fn misfit() -> io::Error {
        bad("it sent a reply that does not fit the request")
    }
}

impl Connection {
    pub async fn call(&self, request: Request) -> io::Result<Reply> {
        self.send(request).await?;
        self.receive().await
    }

    /// Waits however long it takes. `is_addressed` is what the handshake returned.
    pub async fn next_request(&self, is_addressed: bool) -> io::Result<Request> {
        self.readable().await?;
        let request: Request = self.receive().await?;
        match request.is_sound() && (is_addressed || matches!(request, Request::Report)) {
            true => Ok(request),
            false => Err(bad(
                "it sent a request that breaks the rules of the protocol",
            )),
        }
    }
}
