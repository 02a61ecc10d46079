//! Changes of the members. openraft makes each safe; this says which to make.
//!
//! What is still to do follows from the membership alone, so any leader goes on where the last one
//! stopped: a learner gets its vote once it has caught up, in place of the voter that it replaces.

use std::collections::{BTreeMap, BTreeSet};

use openraft::ChangeMembers;
use ringtide_engine::MemberId;
use tracing::info;

use crate::host::Host;
use crate::types::{HostId, Node};
use crate::{directory, handover, runtime, wire};

const MOST_VOTERS: usize = 9;

type Change = ChangeMembers<HostId, Node>;

async fn apply(host: &Host, change: Change) -> Result<(), String> {
    let change = host.raft().change_membership(change, false);
    match runtime::within(2 * host.settings.patience(), change).await {
        Some(Ok(_)) => Ok(()),
        Some(Err(error)) if error.forward_to_leader().is_none() => Err(error.to_string()),
        _ => Err("the change has not committed; see whether it takes effect, and try again".into()),
    }
}

/// The members at an address. There are two while a host that has lost its data is taken back.
pub fn at(host: &Host, address: &str) -> BTreeSet<HostId> {
    let members = host.membership();
    let there = members.nodes().filter(|(_, node)| node.address == address);
    there.map(|(id, _)| *id).collect()
}

fn voters(host: &Host) -> BTreeSet<HostId> {
    host.membership().voter_ids().collect()
}

fn has_healthy_majority(host: &Host, voters: &BTreeSet<HostId>) -> bool {
    let status = host.view.status();
    let is_healthy = |id: &&HostId| {
        status
            .member(MemberId(**id))
            .is_some_and(|it| it.is_healthy)
    };
    2 * voters.iter().filter(is_healthy).count() > voters.len()
}

/// Takes in the host at `new` as a learner, perhaps to replace the one at `old`.
pub async fn add(host: &Host, new: &str, old: Option<&str>) -> Result<(), String> {
    if !at(host, new).is_empty() {
        return Err(format!("{new} is a member already"));
    }
    let members = host.membership();
    let replaces = match old {
        Some(old) => {
            let voter = at(host, old).intersection(&voters(host)).next().copied();
            let voter = voter.ok_or_else(|| format!("{old} is not a member with a vote"))?;
            if members
                .nodes()
                .any(|(_, node)| node.replaces == Some(voter))
            {
                return Err(format!("{old} is being replaced already"));
            }
            Some(voter)
        }
        None => None,
    };
    let is_replaced = |id: &HostId| members.nodes().any(|(_, node)| node.replaces == Some(*id));
    if replaces.is_none() && members.nodes().filter(|it| !is_replaced(it.0)).count() >= MOST_VOTERS
    {
        return Err(format!("a group has at most {MOST_VOTERS} hosts"));
    }
    let id = identify(host, new).await?;
    info!("adding {new} as a learner");
    let address = new.to_owned();
    apply(
        host,
        Change::AddNodes(BTreeMap::from([(id, Node { address, replaces })])),
    )
    .await
}

/// A host that has just started needs a moment to find the group.
async fn identify(host: &Host, address: &str) -> Result<HostId, String> {
    let ask = async {
        let connection = wire::connect(&host.settings, address, None).await?;
        let deadline = runtime::now() + host.settings.patience();
        loop {
            let report = directory::report_over(&connection).await?;
            if report.group.is_some() || runtime::now() > deadline {
                return std::io::Result::Ok(report);
            }
            runtime::sleep(host.settings.heartbeat()).await;
        }
    };
    let report = (ask.await).map_err(|error| format!("cannot reach {address}: {error}"))?;
    match report.group {
        None => Err(format!(
            "{address} has not found this group; name the members in its --peers"
        )),
        group if group != host.group() => Err(format!("{address} is in another group")),
        _ if host.membership().get_node(&report.host).is_some() => Err(format!(
            "{address} is a member already, under another address"
        )),
        _ => Ok(report.host),
    }
}

/// Says why the members at that address cannot go, if so.
pub fn check_removal(host: &Host, address: &str) -> Result<(), String> {
    let leaving = at(host, address);
    let rest = &voters(host) - &leaving;
    if leaving.is_empty() {
        Err(format!("{address} is not a member"))
    } else if rest.is_empty() {
        Err(format!("{address} is the last voter"))
    } else if !has_healthy_majority(host, &rest) {
        Err(format!(
            "without {address}, no majority of the voters would be up"
        ))
    } else {
        Ok(())
    }
}

pub async fn remove(host: &Host, address: &str) -> Result<(), String> {
    check_removal(host, address)?;
    info!("removing {address}");
    let (leaving, voters) = (at(host, address), voters(host));
    if !leaving.is_subset(&voters) {
        apply(host, Change::RemoveNodes(&leaving - &voters)).await?;
    }
    if !leaving.is_disjoint(&voters) {
        apply(host, Change::RemoveVoters(leaving)).await?;
    }
    Ok(())
}

/// On the leader, takes the steps that need no operator.
pub async fn run(host: &Host) {
    loop {
        runtime::sleep(host.settings.heartbeat()).await;
        let _turn = host.changing.lock().await;
        let is_settled = host.metrics(|it| it.membership_config == it.committed_membership_config);
        if host.leading_term().is_some()
            && is_settled
            && let Err(why) = step(host).await
        {
            host.complaints
                .warn(format!("cannot change the members: {why}"));
        }
    }
}

async fn step(host: &Host) -> Result<(), String> {
    let (members, voters) = (host.membership(), voters(host));
    if let [_, .., goal] = &members.get_joint_config()[..] {
        return apply(host, Change::ReplaceAllVoters(goal.clone())).await;
    }
    for (&id, node) in members.nodes() {
        if let Some(newcomer) = newcomer_at(host, &node.address) {
            return take_back(host, newcomer, &node.address).await;
        }
        if !voters.contains(&id) && has_caught_up(host, id, node) {
            return promote(host, id, node).await;
        }
    }
    Ok(())
}

/// A host at a member's address that wants into this group, and is not that member.
fn newcomer_at(host: &Host, address: &str) -> Option<HostId> {
    let id = host
        .fresh_report(address)
        .filter(|it| it.group == host.group())?
        .host;
    host.membership().get_node(&id).is_none().then_some(id)
}

/// The newcomer takes the place of a learner at once, and that of a voter when it has caught up.
async fn take_back(host: &Host, id: HostId, address: &str) -> Result<(), String> {
    info!("{address} has lost its data, and comes back as a learner");
    let (members, there, voters) = (host.membership(), at(host, address), voters(host));
    let learners = &there - &voters;
    let inherited = || {
        learners
            .iter()
            .find_map(|id| members.get_node(id)?.replaces)
    };
    let node = Node {
        address: address.to_owned(),
        replaces: there
            .intersection(&voters)
            .next()
            .copied()
            .or_else(inherited),
    };
    let added = Change::AddNodes(BTreeMap::from([(id, node)]));
    apply(
        host,
        Change::Batch(vec![Change::RemoveNodes(learners), added]),
    )
    .await
}

/// Whether its data, and not only its log, is past its own arrival and close to the leader's.
fn has_caught_up(host: &Host, id: HostId, node: &Node) -> bool {
    let joined = host.membership().log_id().map_or(0, |it| it.index);
    let report = host.fresh_report(&node.address).filter(|it| it.host == id);
    let is_healthy = (host.view.status().member(MemberId(id))).is_some_and(|it| it.is_healthy);
    is_healthy && report.is_some_and(|it| it.applied_index >= joined && host.is_close(&it))
}

async fn promote(host: &Host, id: HostId, node: &Node) -> Result<(), String> {
    let mut voters = voters(host);
    voters.insert(id);
    if node.replaces == Some(host.id) && voters.len() > 2 {
        return handover::hand_over(host, None).await;
    }
    voters.retain(|it| Some(*it) != node.replaces);
    info!("{} has caught up, and gets a vote", node.address);
    apply(host, Change::ReplaceAllVoters(voters)).await
}
