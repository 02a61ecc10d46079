//! The state of a group, as one of its hosts sees it.

use std::fmt;

use super::Address;

/// A host's identity. A host that has lost its data gets a new one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemberId(pub u64);

impl fmt::Display for MemberId {
    /// Forty hexadecimal digits, as clients expect of a node. Tools shorten them from the front.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:016x}{:024}", self.0, 0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// The host belongs to no group: none is founded yet, or it waits to be added, or was removed.
    #[default]
    Joining,
    /// It gets the log, and has no vote.
    Learner,
    Follower,
    Candidate,
    Leader,
}

impl Role {
    pub const ALL: [Self; 5] = [
        Self::Joining,
        Self::Learner,
        Self::Follower,
        Self::Candidate,
        Self::Leader,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Joining => "joining",
            Self::Learner => "learner",
            Self::Follower => "follower",
            Self::Candidate => "candidate",
            Self::Leader => "leader",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub id: MemberId,
    pub peer: Address,
    /// Where clients reach it. `None` until it has said so.
    pub client: Option<Address>,
    pub sentinel: Option<Address>,
    pub is_voter: bool,
    /// Whether the leader has heard from it lately. For the leader itself, whether this host has.
    pub is_healthy: bool,
    /// The last entry that it has synced, as far as this host knows.
    pub matched_index: u64,
    /// Set while it is being sent a checkpoint.
    pub catch_up: Option<CatchUp>,
}

impl Member {
    /// Whether clients may be sent to it.
    pub fn is_serving(&self) -> bool {
        self.is_healthy && self.is_voter && self.catch_up.is_none() && self.client.is_some()
    }
}

/// How far the transfer of a checkpoint has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CatchUp {
    pub done_bytes: u64,
    pub total_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupStatus {
    /// The same on all hosts of a group. Zero until the group is founded.
    pub group_id: u64,
    /// This host.
    pub id: MemberId,
    pub role: Role,
    pub term: u64,
    /// `None` during an election, and once the leader has been silent for an election timeout.
    pub leader: Option<MemberId>,
    /// For a leader, whether a majority has answered lately. For the others, whether a leader has.
    pub has_majority: bool,
    /// For a leader, whether it or a majority lacks the room on disk for more data.
    pub is_disk_full: bool,
    pub commit_index: u64,
    pub applied_index: u64,
    /// How many new leaders this process has seen.
    pub elections: u64,
    /// In the order of their peer addresses, this host included.
    pub members: Vec<Member>,
}

impl GroupStatus {
    pub fn member(&self, id: MemberId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }

    /// Whether this host takes writes, or is about to.
    pub fn is_leading(&self) -> bool {
        self.role == Role::Leader && self.has_majority
    }

    /// The leader and where clients reach it, if they may be sent there.
    pub fn serving_leader(&self) -> Option<(&Member, &Address)> {
        let leader = self.member(self.leader.filter(|_| self.has_majority)?)?;
        Some((leader, leader.client.as_ref()?))
    }

    /// The same address, if it is that of another host.
    pub fn followed(&self) -> Option<&Address> {
        let (leader, address) = self.serving_leader()?;
        (leader.id != self.id).then_some(address)
    }

    /// The members that do not lead.
    pub fn replicas(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().filter(|it| Some(it.id) != self.leader)
    }

    pub fn voter_count(&self) -> usize {
        self.members.iter().filter(|it| it.is_voter).count()
    }

    /// How many committed entries a member lacks. Only the leader knows that of the others.
    pub fn lag_of(&self, member: &Member) -> Option<u64> {
        let reached = match self.role {
            Role::Leader => member.matched_index,
            _ if member.id == self.id => self.applied_index,
            _ => return None,
        };
        Some(self.commit_index.saturating_sub(reached))
    }

    /// Why no write can commit through this host, as a clause.
    pub fn trouble(&self) -> Option<&'static str> {
        match self.role {
            Role::Joining => Some("this host is not a member of a group"),
            _ if !self.has_majority => Some("this host cannot reach a majority of its group"),
            _ => None,
        }
    }

    /// Whether a client would be told the same by both.
    pub(super) fn has_topology_of(&self, other: &Self) -> bool {
        fn place(it: &Member) -> impl PartialEq + use<'_> {
            let state = (it.is_voter, it.is_healthy, it.catch_up.is_some());
            (it.id, &it.peer, &it.client, &it.sentinel, state)
        }
        let head = |it: &Self| (it.id, it.role, it.term, it.leader, it.has_majority);
        let (ours, theirs) = (self.members.iter(), other.members.iter());
        head(self) == head(other)
            && self.is_disk_full == other.is_disk_full
            && ours.map(place).eq(theirs.map(place))
    }
}
