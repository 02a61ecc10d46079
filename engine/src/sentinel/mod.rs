//! The Sentinel port: how clients that know Redis Sentinel find the leader of a group.
//!
//! It only reports what consensus has decided. It runs apart from the cores, so it answers while the
//! data is being opened again, and no publisher can forge its events.

mod client;
mod events;
mod login;
mod queries;
mod subscriptions;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use client::{SentinelClient, SentinelNeed};

use crate::config::Config;
use crate::core::Server;
use crate::group::{Address, GroupStatus, GroupView, Member};

/// The group as clients are told of it.
#[derive(Default)]
struct Topology {
    status: GroupStatus,
    /// The latest leader that this host has known, and where clients reach it.
    leader: Option<(Member, Address)>,
}

impl Topology {
    fn after(&self, status: GroupStatus) -> Self {
        let serving = status.serving_leader();
        let leader = serving.map(|(member, address)| (member.clone(), address.clone()));
        Self {
            leader: leader.or_else(|| self.leader.clone()),
            status,
        }
    }

    fn is_led(&self) -> bool {
        self.status.serving_leader().is_some()
    }

    fn replicas(&self) -> impl Iterator<Item = (&Member, &Address)> {
        let leader = self.leader.as_ref().map(|(member, _)| member.id);
        let others = (self.status.members.iter()).filter(move |it| Some(it.id) != leader);
        others.filter_map(|it| Some((it, it.client.as_ref()?)))
    }

    /// Those of the other hosts.
    fn sentinels(&self) -> impl Iterator<Item = (&Member, &Address)> {
        let others = (self.status.members.iter()).filter(|it| it.id != self.status.id);
        others.filter_map(|it| Some((it, it.sentinel.as_ref()?)))
    }

    fn quorum(&self) -> usize {
        self.status.voter_count() / 2 + 1
    }
}

/// What all connections of the port share.
pub struct Sentinel {
    server: Server,
    view: Arc<GroupView>,
    name: String,
    topology: Arc<Topology>,
    /// While the group has no leader, until when questions wait for one.
    patient_until_ns: Option<u64>,
}

impl Sentinel {
    /// `None` for a lone server.
    pub fn new(server: Server, now_ns: u64) -> Option<Self> {
        let mut sentinel = Self {
            view: server.group()?,
            name: server.shared().config().sentinel_master_name.clone(),
            server,
            topology: Arc::default(),
            patient_until_ns: None,
        };
        sentinel.follow_group(now_ns);
        Some(sentinel)
    }

    /// To be called when the generation of the group's view has risen. Each client then needs a run.
    pub fn follow_group(&mut self, now_ns: u64) {
        self.topology = Arc::new(self.topology.after(self.view.status().clone()));
        let patience_ns = self.server.shared().config().election_patience_ns();
        self.patient_until_ns = (!self.topology.is_led())
            .then(|| self.patient_until_ns.unwrap_or(now_ns + patience_ns));
    }

    pub fn config(&self) -> Arc<Config> {
        self.server.shared().config()
    }
}
