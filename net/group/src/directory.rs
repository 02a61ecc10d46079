//! Every host asks every other for a report, several times a second. That is how hosts find their
//! group, and how they learn where clients reach the others.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::rc::Rc;

use ringtide_engine::{Address, Member, Role};

use crate::host::Host;
use crate::runtime;
use crate::wire::{self, MemberReport, Reply, Report, Request};

pub fn own_report(host: &Host) -> Report {
    let settings = &host.settings;
    let describe = |it: &Member| MemberReport {
        host: it.id.0,
        is_healthy: it.is_healthy,
        matched_index: it.matched_index,
        catch_up: it.catch_up.map(|it| (it.done_bytes, it.total_bytes)),
    };
    let roster = host.group().and_then(|_| {
        let members = host.metrics(|it| it.committed_membership_config.clone());
        let ids = members.nodes().map(|(id, _)| *id).collect();
        Some((members.log_id().as_ref()?.index, ids))
    });
    let status = host.view.status();
    let led = status
        .members
        .iter()
        .filter(|_| status.role == Role::Leader);
    Report {
        host: host.id,
        group: host.group(),
        holding: host.holding(),
        has_lost_log: host.has_lost_log,
        is_short_of_room: !host.has_room(host.id),
        is_disk_full: status.is_disk_full,
        peers: settings.peers.iter().map(Address::to_string).collect(),
        addresses: (host.membership().nodes().map(|(_, it)| it.address.clone())).collect(),
        client: settings.client.as_ref().map(Address::to_string),
        sentinel: settings.sentinel.as_ref().map(Address::to_string),
        applied_index: status.applied_index,
        members: led.map(describe).collect(),
        roster,
    }
}

/// The other members. A host that is not one of them also asks the peers of its settings.
fn addresses(host: &Host) -> BTreeSet<String> {
    let members = host.membership();
    let mut all = BTreeSet::from_iter(members.nodes().map(|(_, it)| it.address.clone()));
    if members.get_node(&host.id).is_none() {
        all.extend(host.settings.peers.iter().map(Address::to_string));
    }
    all.remove(&host.settings.address.to_string());
    all
}

pub async fn run(host: Rc<Host>) {
    let watched = Rc::new(RefCell::new(BTreeSet::new()));
    loop {
        for address in addresses(&host) {
            if watched.borrow_mut().insert(address.clone()) {
                let (host, watched) = (host.clone(), watched.clone());
                runtime::spawn(async move {
                    watch(&host, &address).await;
                    watched.borrow_mut().remove(&address);
                    host.reports.borrow_mut().remove(&address);
                });
            }
        }
        runtime::sleep(host.settings.heartbeat()).await;
    }
}

/// Returns once the address is of no more interest.
async fn watch(host: &Host, address: &str) {
    while addresses(host).contains(address) {
        if let Err(error) = keep_asking(host, address).await {
            let is_refusal = matches!(
                error.kind(),
                ErrorKind::InvalidData | ErrorKind::PermissionDenied
            );
            // It is usual that hosts start one after another.
            if is_refusal || host.group().is_some() {
                host.complaints
                    .warn(format!("cannot reach {address}: {error}"));
            }
            runtime::sleep(host.settings.heartbeat()).await;
        }
    }
}

async fn keep_asking(host: &Host, address: &str) -> io::Result<()> {
    let connection = wire::connect(&host.settings, address, None).await?;
    while addresses(host).contains(address) {
        let report = report_over(&connection).await?;
        if let Some((ours, theirs)) = host.group().zip(report.group).filter(|it| it.0 != it.1) {
            (host.complaints).warn(format!(
                "{address} is in another group, {theirs:016x}, and this host in group {ours:016x}"
            ));
        }
        (host.reports.borrow_mut()).insert(address.to_owned(), (report, runtime::now()));
        runtime::sleep(2 * host.settings.heartbeat()).await;
    }
    Ok(())
}

pub async fn report_over(connection: &wire::Connection) -> io::Result<Report> {
    match connection.call(Request::Report).await? {
        Reply::Report(report) => Ok(report),
        _ => Err(Reply::misfit()),
    }
}
