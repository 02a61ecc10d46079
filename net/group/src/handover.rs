//! Passes leadership on without losing a request: the data finishes what it has begun, and holds its
//! clients until the next leader is known.

use std::time::Duration;

use openraft::Instant;
use ringtide_engine::{FromGroup, Member, MemberId};
use tracing::{info, warn};

use crate::data::Phase;
use crate::host::Host;
use crate::runtime;
use crate::types::HostId;

/// How long to wait for the new leader's first entry, which may need this host's answer.
const LINGER: Duration = Duration::from_millis(200);

/// The voter at that address, or else the one that is furthest along. It has answered
/// something that was sent no longer ago than `age`.
fn successor(host: &Host, wanted: Option<&str>, age: Duration) -> Result<(HostId, String), String> {
    let status = host.view.status();
    let answered_at = |id| host.metrics(|it| *it.heartbeat.as_ref()?.get(&id)?);
    let is_up = |id| answered_at(id).is_some_and(|at| at.elapsed() <= age);
    let is_fit = |it: &&Member| it.is_voter && is_up(it.id.0) && it.catch_up.is_none();
    let others = status.members.iter().filter(|it| it.id != status.id);
    let found = match wanted {
        Some(address) if address == host.settings.address.to_string() => {
            return Err(format!("{address} leads already"));
        }
        Some(address) => {
            let mut there = others
                .filter(|it| it.peer.to_string() == address)
                .peekable();
            there
                .peek()
                .ok_or_else(|| format!("{address} is not a member"))?;
            (there.find(is_fit))
                .ok_or_else(|| format!("{address} is down, or has not caught up"))?
        }
        None => {
            // A host that is itself being replaced would only pass leadership on again.
            let members = host.membership();
            let stays = |id| members.nodes().all(|(_, node)| node.replaces != Some(id));
            let rank = |it: &&Member| {
                let report = host.fresh_report(&it.peer.to_string());
                let is_close = report.is_none_or(|it| host.is_close(&it));
                (
                    host.has_room(it.id.0),
                    stays(it.id.0),
                    is_close,
                    it.matched_index,
                )
            };
            let best = others.filter(is_fit).max_by_key(rank);
            best.ok_or("no other voter is up")?
        }
    };
    Ok((found.id.0, found.peer.to_string()))
}

/// The caller holds [`Host::changing`].
pub async fn hand_over(host: &Host, wanted: Option<&str>) -> Result<(), String> {
    host.leading_term().ok_or("this host does not lead")?;
    // A leader that has just been elected has had no answers yet.
    let find = || successor(host, wanted, host.settings.silence());
    runtime::poll_for(host.settings.heartbeat(), || find().ok()).await;
    find()?;
    host.data.state_mut().is_handing_over = true;
    let outcome = transfer(host, wanted).await;
    host.data.state_mut().is_handing_over = false;
    host.data.changed.notify();
    outcome.inspect_err(|why| warn!("cannot hand leadership over: {why}"))
}

async fn transfer(host: &Host, wanted: Option<&str>) -> Result<(), String> {
    // A host may have stopped a moment ago, so only one that answers from now on is taken.
    let began = runtime::now();
    drop(host.raft().trigger().heartbeat().await);
    drain(host).await;
    let term = host.leading_term().ok_or("this host no longer leads")?;
    let best = successor(host, wanted, host.settings.silence())?;
    let has_all = || {
        let age = runtime::now() - began;
        let (target, address) = (successor(host, wanted, age).ok())
            .filter(|it| *it == best || age > host.settings.heartbeat() / 4)?;
        let matched = host.view.status().member(MemberId(target))?.matched_index;
        (matched + 1 >= host.log.index().end()).then_some((target, address))
    };
    let (target, address) = (runtime::poll_for(host.settings.patience(), has_all).await)
        .ok_or("no successor has caught up in time")?;
    info!("handing leadership over to {address}");
    let asked = host.raft().trigger().transfer_leader(target).await;
    asked.map_err(|error| error.to_string())?;
    let next_leader = || {
        let status = host.view.status();
        status.leader.filter(|_| status.term > term)
    };
    match runtime::poll_for(host.settings.patience(), next_leader).await {
        Some(MemberId(it)) if it == target || (wanted.is_none() && it != host.id) => Ok(()),
        _ => Err(format!("{address} did not take over")),
    }
}

/// Afterwards the data holds nothing that has not committed.
async fn drain(host: &Host) {
    let data = &host.data;
    if let Phase::Leader { .. } = data.phase() {
        data.tell(FromGroup::Drain);
        data.changed.notify();
    }
    // `feed` ends the wait if the majority or the term is lost.
    let has_drained = || data.phase().term().is_none().then_some(());
    let limit = 5 * host.settings.patience();
    if runtime::poll_for(limit, has_drained).await.is_none() {
        warn!("writes do not commit; closing all clients, and reloading the committed data");
        data.tell(FromGroup::Depose);
    }
}

/// Hands over if this host's disk is nearly full or has stalled, while the others can do without it.
pub async fn watch_disk(host: &Host) {
    let is_in_the_way = || {
        let status = host.view.status();
        let is_behind =
            (status.member(status.id)).is_some_and(|it| it.matched_index < status.commit_index);
        let able = (status.members.iter())
            .filter(|it| it.is_voter && it.is_healthy && host.has_room(it.id.0));
        (host.log.stall() > host.settings.patience() && is_behind)
            || (!host.has_room(host.id) && 2 * able.count() > status.voter_count())
    };
    loop {
        runtime::sleep(host.settings.silence()).await;
        if matches!(host.data.phase(), Phase::Leader { .. }) && is_in_the_way() {
            let _turn = host.changing.lock().await;
            (host.complaints).warn("the leader's disk is too full or too slow".to_owned());
            // A failure is logged, and tried again.
            drop(hand_over(host, None).await);
        }
    }
}

/// Makes the host ready for its process to end.
pub async fn leave(host: &Host) {
    host.is_stopping.set(true);
    let _turn = runtime::within(host.settings.patience(), host.changing.lock()).await;
    if hand_over(host, None).await.is_ok() {
        let is_settled = || {
            host.metrics(|it| it.local_committed)
                .filter(|it| it.leader_id.term == host.view.status().term)
        };
        host.data.changed.notify();
        runtime::poll_for(LINGER, is_settled).await;
    }
    drain(host).await;
    if host.data.phase() == Phase::Drained {
        host.data.tell(FromGroup::Follow);
    }
}
