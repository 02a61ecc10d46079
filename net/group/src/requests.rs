//! An operator's requests. Any host takes them, and passes them on to the leader.

use std::rc::Rc;

use futures_channel::oneshot;
use ringtide_engine::{GroupChange, GroupRequest};

use crate::host::Host;
use crate::wire::{Change, Reply, Request};
use crate::{handover, members, refounding, runtime};

pub async fn take(host: Rc<Host>, request: GroupRequest) {
    let change = match &request.change {
        GroupChange::Failover(to) => Change::Failover(to.as_ref().map(ToString::to_string)),
        GroupChange::Add(new) => Change::Add {
            new: new.to_string(),
            old: None,
        },
        GroupChange::Replace { old, new } => Change::Add {
            new: new.to_string(),
            old: Some(old.to_string()),
        },
        GroupChange::Remove(old) => Change::Remove(old.to_string()),
        GroupChange::Refound => {
            let outcome = refounding::check(&host).await;
            let may_begin = outcome.is_ok();
            request.finish(outcome);
            if may_begin {
                // It closes all clients, so the operator's gets time for its reply.
                runtime::sleep(host.settings.silence()).await;
                host.refounding.notify();
            }
            return;
        }
    };
    request.finish(match host.leading_term() {
        Some(_) => carry_out(&host, change).await,
        None => forward(&host, change).await,
    });
}

/// The work is a task of its own, so that a broken connection never leaves it half done.
pub async fn take_forwarded(host: Rc<Host>, change: Change) -> Result<(), String> {
    let (report, outcome) = oneshot::channel();
    runtime::spawn(async move { drop(report.send(carry_out(&host, change).await)) });
    outcome.await.expect("tasks end together")
}

async fn carry_out(host: &Host, change: Change) -> Result<(), String> {
    let turn = runtime::within(host.settings.patience(), host.changing.lock()).await;
    let turn = turn.ok_or("another change is under way")?;
    host.leading_term()
        .ok_or("the leader has changed; try again")?;
    match &change {
        Change::Failover(to) => handover::hand_over(host, to.as_deref()).await,
        Change::Add { new, old } => members::add(host, new, old.as_deref()).await,
        Change::Remove(old) if members::at(host, old).contains(&host.id) => {
            members::check_removal(host, old)?;
            handover::hand_over(host, None).await?;
            drop(turn);
            // The new leader changes no members before its first entry has committed.
            runtime::sleep(host.settings.silence()).await;
            forward(host, change).await
        }
        Change::Remove(old) => members::remove(host, old).await,
    }
}

async fn forward(host: &Host, change: Change) -> Result<(), String> {
    let (term, leader, address) = {
        let status = host.view.status();
        let leader = status.leader.and_then(|id| status.member(id));
        let leader = leader.ok_or("this host knows of no leader")?;
        (status.term, leader.id.0, leader.peer.to_string())
    };
    let is_failover = matches!(change, Change::Failover(_));
    let call = async {
        let connection = host.connect(leader, &address).await?;
        let connection = connection.with_patience(10 * host.settings.patience());
        match connection.call(Request::Change(change)).await? {
            Reply::Done(outcome) => Ok(outcome),
            _ => Err(Reply::misfit()),
        }
    };
    let outcome = call.await;
    outcome.map_err(|error| format!("no answer from the leader at {address}: {error}"))??;
    if is_failover {
        let has_heard = || {
            let status = host.view.status();
            status.leader.filter(|_| status.term > term)
        };
        runtime::poll_for(host.settings.patience(), has_heard).await;
    }
    Ok(())
}
