//! Keeps the status current that commands, the Sentinel port and the metrics show.

use std::time::Duration;

use openraft::async_runtime::watch::WatchReceiver;
use openraft::{Instant, RaftMetrics, ServerState};
use ringtide_engine::{CatchUp, GroupStatus, Member, MemberId, Role};
use tracing::{info, warn};

use crate::host::Host;
use crate::runtime;
use crate::types::{HostId, Node, Types};
use crate::wire::Holding;

/// Whether a majority has answered this leader lately. Clients are sent away if not, so this allows
/// for longer than an election takes.
pub fn has_quorum(host: &Host) -> bool {
    host.metrics(|it| {
        let is_lately = |at: &_| Instant::elapsed(at) < 2 * host.settings.silence();
        it.last_quorum_acked.as_deref().is_some_and(is_lately)
            || it.membership_config.voter_ids().eq([host.id])
    })
}

/// Whether this leader has room on its disk, and so do enough others to commit.
fn has_room_to_commit(host: &Host, members: &[Member]) -> bool {
    let voters = members.iter().filter(|it| it.is_voter);
    let is_able = |it: &&Member| it.is_healthy && host.has_room(it.id.0);
    host.has_room(host.id)
        && (voters.clone().all(|it| host.has_room(it.id.0))
            || 2 * voters.clone().filter(is_able).count() > voters.count())
}

fn is_recent(host: &Host, at: &impl Instant) -> bool {
    at.elapsed() < host.settings.silence()
}

pub async fn run(host: &Host) {
    let mut metrics = host.raft().metrics();
    let mut publisher = Publisher {
        host,
        leadership: None,
        leadership_since: Duration::ZERO,
        has_quorum: false,
    };
    loop {
        // One timer serves many changes.
        let mut tick = runtime::sleep(host.settings.heartbeat() / 2);
        loop {
            publisher.publish();
            let change = async { metrics.changed().await.is_ok() };
            if !runtime::race(
                async {
                    (&mut tick).await;
                    false
                },
                change,
            )
            .await
            {
                break;
            }
        }
        host.data.changed.notify();
        if metrics.borrow_watched().running_state.is_err() {
            return;
        }
    }
}

struct Publisher<'a> {
    host: &'a Host,
    /// The term and the host of the last leader that was seen.
    leadership: Option<(u64, HostId)>,
    leadership_since: Duration,
    has_quorum: bool,
}

impl Publisher<'_> {
    fn publish(&mut self) {
        let host = self.host;
        let (mut elections, before) = {
            let status = host.view.status();
            (
                status.elections,
                (status.role, status.term, status.has_majority),
            )
        };
        let leadership = host.metrics(|it| Some((it.current_term, it.current_leader?)));
        if let Some((term, leader)) = leadership.filter(|_| leadership != self.leadership)
            && let Some(node) = host.membership().get_node(&leader)
        {
            (self.leadership, self.leadership_since) = (leadership, runtime::now());
            elections += 1;
            info!(term, "the leader is {}", node.address);
        }
        let status = host.metrics(|metrics| self.status(metrics, elections));
        let after = (status.role, status.term, status.has_majority);
        match (before, after) {
            ((Role::Leader, _, true), (Role::Leader, _, false)) => {
                warn!("a majority no longer answers")
            }
            ((Role::Follower, _, true), (Role::Follower, _, false)) if before.1 == after.1 => {
                warn!("the leader is silent");
            }
            _ => {}
        }
        host.view.publish(status);
        let has_quorum = has_quorum(host);
        if std::mem::replace(&mut self.has_quorum, has_quorum) != has_quorum || before != after {
            host.data.changed.notify();
        }
    }

    /// The votes of an election count as answers.
    fn is_newly_led(&self) -> bool {
        runtime::now() - self.leadership_since < self.host.settings.silence()
    }

    fn status(&self, metrics: &RaftMetrics<Types>, elections: u64) -> GroupStatus {
        let host = self.host;
        let role = match metrics.state {
            ServerState::Leader => Role::Leader,
            _ if !self.is_member(metrics) => Role::Joining,
            ServerState::Follower => Role::Follower,
            ServerState::Candidate => Role::Candidate,
            ServerState::Learner | ServerState::Shutdown => Role::Learner,
        };
        let has_majority = match role {
            Role::Leader => self.is_newly_led() || has_quorum(host),
            Role::Joining => false,
            _ => {
                let contact = metrics.last_leader_contact.as_deref();
                metrics.current_leader.is_some() && contact.is_some_and(|at| is_recent(host, at))
            }
        };
        let leader = (metrics.current_leader).filter(|_| has_majority || role == Role::Leader);
        let nodes = metrics.membership_config.nodes();
        let members = nodes.filter_map(|(id, node)| self.member(metrics, leader, *id, node));
        let mut members = Vec::from_iter(members);
        members.sort_by(|a, b| a.peer.cmp(&b.peer));
        let committed = metrics.cluster_committed.max(metrics.local_committed);
        GroupStatus {
            group_id: host.group().unwrap_or(0),
            id: MemberId(host.id),
            role,
            term: metrics.current_term,
            leader: leader.map(MemberId),
            has_majority,
            is_disk_full: role == Role::Leader && !has_room_to_commit(host, &members),
            commit_index: committed.map_or(0, |it| it.index),
            applied_index: host.data.state().session.applied_index,
            elections,
            members,
        }
    }

    /// A host that is removed may get no more entries, and learns of it from the others' reports.
    fn is_member(&self, metrics: &RaftMetrics<Types>) -> bool {
        let (host, members) = (self.host, &metrics.membership_config);
        let known = members.log_id().map(|it| it.index);
        let reports = host.reports.borrow();
        let ours = reports
            .values()
            .filter(|it| Some(it.0.holding) == host.group().map(Holding::Log));
        let latest = ours
            .filter_map(|it| it.0.roster.as_ref())
            .max_by_key(|it| it.0);
        members.get_node(&host.id).is_some()
            && latest.is_none_or(|(index, ids)| Some(*index) <= known || ids.contains(&host.id))
    }

    fn member(
        &self,
        metrics: &RaftMetrics<Types>,
        leader: Option<HostId>,
        id: HostId,
        node: &Node,
    ) -> Option<Member> {
        let (host, reports) = (self.host, self.host.reports.borrow());
        let report_of = |id, node: &Node| reports.get(&node.address).filter(|it| it.0.host == id);
        let is_fresh = |at: Duration| runtime::now() - at < host.settings.silence();
        let report = report_of(id, node);
        let parse = |text: &Option<String>| text.as_ref()?.parse().ok();
        let mut member = Member {
            id: MemberId(id),
            peer: node.address.parse().ok()?,
            client: report.and_then(|it| parse(&it.0.client)),
            sentinel: report.and_then(|it| parse(&it.0.sentinel)),
            is_voter: metrics
                .membership_config
                .get_joint_config()
                .iter()
                .any(|it| it.contains(&id)),
            is_healthy: report.is_some_and(|it| is_fresh(it.1)),
            matched_index: report.map_or(0, |it| it.0.applied_index),
            catch_up: None,
        };
        let leader_report =
            leader.and_then(|it| report_of(it, metrics.membership_config.get_node(&it)?));
        if let (Some(matched), Some(answers)) = (&metrics.replication, &metrics.heartbeat) {
            let matched = matched.get(&id).copied().flatten().map(|it| it.index);
            member.matched_index = matched.unwrap_or(0);
            member.is_healthy = match answers.get(&id).and_then(|it| it.as_deref()) {
                Some(at) => is_recent(host, at),
                None => member.is_healthy && self.is_newly_led(),
            };
            let transfer = host.transfer_to(id).filter(|it| matched < Some(it.index));
            member.catch_up = transfer.map(|it| it.progress);
        } else if let Some((report, _)) = leader_report.filter(|it| is_fresh(it.1))
            && let Some(seen) = report.members.iter().find(|it| it.host == id)
        {
            (member.is_healthy, member.matched_index) = (seen.is_healthy, seen.matched_index);
            member.catch_up = (seen.catch_up).map(|(done_bytes, total_bytes)| CatchUp {
                done_bytes,
                total_bytes,
            });
        }
        member.is_healthy |= id == host.id || Some(id) == leader;
        if id == host.id {
            member.client = host.settings.client.clone();
            member.sentinel = host.settings.sentinel.clone();
        }
        Some(member)
    }
}
