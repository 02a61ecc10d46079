//! How a host without a log finds its group, or founds one.
//!
//! | the peers | this host |
//! | --- | --- |
//! | one has a group's log | joins it, unless it has other data |
//! | two have the data of lone servers | refuses, if it is one of them |
//! | one does not answer, names other peers, or has lost a log | waits |
//! | several have data | refuses, if it is one of them |
//! | one has data | founds a group on that data, if it is that one |
//! | none has data | founds a group, if it has the first address |
//!
//! A group is founded only when every peer says that it has none, so no set of peers ever has two.

use std::collections::BTreeMap;

use openraft::EntryPayload;
use ringtide_engine::Address;
use tracing::info;

use crate::host::Host;
use crate::log::{DAMAGED_FOLDER, Record};
use crate::types::{Entry, GroupId, HostId, Identity, Membership, Meta, Node, Seed, log_id};
use crate::wire::{Holding, Report};
use crate::{directory, runtime};

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Join(GroupId),
    Found(BTreeMap<HostId, Node>),
    Wait(String),
    Refuse(String),
}

/// Only for a host that has no log.
pub fn judge(host: &Host) -> Verdict {
    let own = (
        host.settings.address.to_string(),
        directory::own_report(host),
    );
    let report_of = |address: String| match address == own.0 {
        true => (address, Some(own.1.clone())),
        false => (address.clone(), host.fresh_report(&address)),
    };
    let peers = host.settings.peers.iter().map(Address::to_string);
    judge_reports(&own.1, &Vec::from_iter(peers.map(report_of)))
}

fn judge_reports(own: &Report, peers: &[(String, Option<Report>)]) -> Verdict {
    let answered = peers
        .iter()
        .filter_map(|(address, it)| Some((address, it.as_ref()?)));
    let those = |holds: &dyn Fn(&Report) -> bool| {
        Vec::from_iter(
            answered
                .clone()
                .filter(|it| holds(it.1))
                .map(|it| it.0.as_str()),
        )
    };
    let groups = Vec::from_iter(
        answered
            .clone()
            .filter_map(|(address, it)| match it.holding {
                Holding::Log(group) => Some((address, group)),
                _ => None,
            }),
    );
    let is_own = |group| own.holding == Holding::Data(Some(group)) || own.group == Some(group);
    match (groups.iter().find(|it| is_own(it.1)), groups.first()) {
        (Some(&(_, group)), _) => return Verdict::Join(group),
        (_, Some(&(_, group))) if own.holding == Holding::Nothing => return Verdict::Join(group),
        (_, Some((address, _))) => {
            return Verdict::Refuse(format!(
                "this host has data of its own, and {address} is in a group with different data; \
                 to join that group and take its data, start this host with an empty --dir"
            ));
        }
        _ => {}
    }

    let silent = Vec::from_iter(
        peers
            .iter()
            .filter(|it| it.1.is_none())
            .map(|it| it.0.as_str()),
    );
    let holders = those(&|it| it.holding != Holding::Nothing);
    let lone_count = those(&|it| it.holding == Holding::Data(None)).len();
    if lone_count > 1 || (silent.is_empty() && holders.len() > 1) {
        let reason = format!(
            "{} each have data of their own, and a group cannot merge different data; \
             keep that of one host, and start the others with an empty --dir",
            holders.join(" and ")
        );
        return match own.holding {
            Holding::Nothing => Verdict::Wait(reason),
            _ => Verdict::Refuse(reason),
        };
    }
    if !silent.is_empty() {
        return Verdict::Wait(format!("waiting for {}", silent.join(", ")));
    }
    if let Some(other) = those(&|it| it.peers != own.peers).first() {
        return Verdict::Wait(format!("{other} has other --peers than this host"));
    }
    if let Some(other) = those(&|it| it.has_lost_log).first() {
        return Verdict::Wait(format!(
            "{other} has lost its log, and no host has one; \
             to found a group on the data that is left, remove its {DAMAGED_FOLDER} and restart it"
        ));
    }
    let founder = holders.first().copied().unwrap_or(&peers[0].0);
    if those(&|it| it.host == own.host) != [founder] {
        return Verdict::Wait(format!("waiting for {founder} to found one"));
    }
    let node = |address: &String| Node {
        address: address.clone(),
        replaces: None,
    };
    Verdict::Found(
        answered
            .map(|(address, it)| (it.host, node(address)))
            .collect(),
    )
}

/// Returns the host's group once that is stored, or why it can have none.
pub async fn find_group(host: &Host) -> Result<GroupId, String> {
    if let Holding::Log(group) = host.holding() {
        return Ok(group);
    }
    let began = runtime::now();
    loop {
        match judge(host) {
            Verdict::Join(group) => {
                info!("joining group {group:016x}");
                bind(host, group, None).await;
                return Ok(group);
            }
            Verdict::Found(members) => return Ok(found(host, members).await),
            Verdict::Refuse(reason) => return Err(reason),
            Verdict::Wait(reason) if runtime::now() - began > host.settings.patience() => {
                host.complaints
                    .warn(format!("this host has no group yet: {reason}"));
            }
            Verdict::Wait(_) => {}
        }
        runtime::sleep(host.settings.heartbeat() / 2).await;
    }
}

/// Returns if the group is gone before this host has had anything from it.
pub async fn abandonment(host: &Host) {
    while host.holding() == Holding::Nothing {
        match judge(host) {
            Verdict::Join(group) if Some(group) != host.group() => return,
            Verdict::Found(_) => return,
            _ => runtime::sleep(host.settings.silence()).await,
        }
    }
    std::future::pending().await
}

async fn bind(host: &Host, group: GroupId, seed: Option<Seed>) {
    let identity = Identity {
        group: Some(group),
        seed,
        ..host.log.identity().clone()
    };
    host.log.store(Record::Identity(identity)).await;
}

/// The first members are the log's first entry, or else come with the data that the log follows.
async fn found(host: &Host, nodes: BTreeMap<HostId, Node>) -> GroupId {
    let group = u64::from_le_bytes(runtime::random()) | 1;
    let members = openraft::Membership::from(nodes);
    let position = (host.data.state().checkpoint.as_ref()).map(|it| it.position.clone());
    let log_id = log_id(0, position.as_ref().map_or(0, |it| it.index));
    info!("founding group {group:016x}");
    if let Some(position) = position {
        let membership = Membership::new(Some(log_id), members);
        let (metadata, meta) = (position.metadata.to_vec(), Meta { log_id, membership });
        bind(host, group, Some(Seed { metadata, meta })).await;
    } else {
        bind(host, group, None).await;
        let payload = EntryPayload::Membership(members);
        host.log
            .store(Record::Entry(Entry { log_id, payload }))
            .await;
    }
    group
}

#[cfg(test)]
mod tests {
    use super::Holding::{Data, Log, Nothing};
    use super::*;

    const ADDRESSES: [&str; 3] = ["a:1", "b:1", "c:1"];

    fn report(host: usize, holding: Holding) -> Report {
        Report {
            host: host as u64,
            group: None,
            holding,
            has_lost_log: false,
            is_disk_full: false,
            is_short_of_room: false,
            peers: ADDRESSES.map(String::from).into(),
            addresses: Vec::new(),
            client: None,
            sentinel: None,
            applied_index: 0,
            members: Vec::new(),
            roster: None,
        }
    }

    /// The first letter of the verdict of each host that is up and has no log.
    fn verdicts(holdings: [Holding; 3], change: impl Fn(&mut Option<Report>)) -> String {
        let peer = |host: usize| {
            (
                ADDRESSES[host].to_owned(),
                Some(report(host, holdings[host])),
            )
        };
        let mut peers = [0, 1, 2].map(peer);
        change(&mut peers[2].1);
        let judging = peers
            .iter()
            .flat_map(|it| &it.1)
            .filter(|it| !matches!(it.holding, Log(_)));
        let verdicts = judging.map(|own| format!("{:?}", judge_reports(own, &peers)));
        verdicts.map(|mut text| text.remove(0)).collect()
    }

    #[test]
    fn exactly_one_host_founds_and_it_is_the_one_with_data() {
        assert_eq!(verdicts([Nothing; 3], |_| {}), "FWW");
        assert_eq!(verdicts([Nothing, Data(None), Nothing], |_| {}), "WFW");
        assert_eq!(verdicts([Nothing, Nothing, Data(Some(7))], |_| {}), "WWF");
    }

    #[test]
    fn nobody_founds_while_a_peer_may_have_more() {
        assert_eq!(verdicts([Nothing; 3], |it| *it = None), "WW");
        let lose_log = |it: &mut Option<Report>| it.as_mut().unwrap().has_lost_log = true;
        assert_eq!(verdicts([Nothing; 3], lose_log), "WWW");
        let name_others = |it: &mut Option<Report>| it.as_mut().unwrap().peers.truncate(2);
        assert_eq!(verdicts([Nothing; 3], name_others), "WWW");
        assert_eq!(
            verdicts([Data(Some(7)), Data(Some(7)), Log(7)], |it| *it = None),
            "WW"
        );
    }

    #[test]
    fn different_data_is_never_overwritten() {
        assert_eq!(
            verdicts([Data(None), Data(None), Nothing], |it| *it = None),
            "RR"
        );
        assert_eq!(
            verdicts([Data(Some(7)), Data(None), Nothing], |_| {}),
            "RRW"
        );
        assert_eq!(verdicts([Data(None), Data(Some(8)), Log(7)], |_| {}), "RR");
        assert_eq!(verdicts([Nothing, Data(Some(7)), Log(7)], |_| {}), "JJ");
    }
}
