//! The way back once a majority has lost its disks, when Raft can never elect a leader again.
//!
//! The host that is left applies its whole log, committed or not, saves that, and forgets the log. It
//! then has data and no group, so it founds one with the empty hosts. Whatever only the lost hosts had
//! is gone, which is why an operator has to ask for it.

use std::io;

use ringtide_engine::{Address, FromGroup};
use tracing::warn;

use crate::host::Host;
use crate::wire::{self, Holding};
use crate::{directory, feed, runtime};

/// Says why the old group may still be alive, or a new one could not be founded.
pub async fn check(host: &Host) -> Result<(), String> {
    if host.group().is_none() || host.log.index().last().is_none() {
        return Err("this host has no log; ask the one that has kept its data".to_owned());
    }
    if host.view.status().has_majority {
        return Err("the group has a majority".to_owned());
    }
    let settings = &host.settings;
    let others = settings.peers.iter().filter(|it| **it != settings.address);
    for address in others.map(Address::to_string) {
        let ask =
            async { directory::report_over(&wire::connect(settings, &address, None).await?).await };
        let report = (ask.await).map_err(|error| format!("cannot reach {address}: {error}"))?;
        if report.holding != Holding::Nothing {
            return Err(format!(
                "{address} has data; all other peers have to run with an empty --dir"
            ));
        }
    }
    let members = host.membership();
    let mut addresses = members.nodes().map(|(_, node)| &node.address);
    let has_data = |it: &&String| {
        host.fresh_report(it)
            .is_some_and(|it| it.holding != Holding::Nothing)
    };
    match addresses.find(has_data) {
        Some(address) => Err(format!("{address} is still up, with data")),
        None => Ok(()),
    }
}

/// Runs in place of consensus. Returns whether the checkpoint holds the whole log.
pub async fn save_all(host: &Host) -> io::Result<bool> {
    let (Some(group), Some(last)) = (host.log.identity().group, host.log.index().last()) else {
        return Ok(false);
    };
    warn!(
        "applying the log through entry {}, to found a new group on this host's data",
        last.index
    );
    let data = &host.data;
    data.state_mut().committed = Some(last);
    let saving = async {
        data.changed
            .until(|| data.state().session.applied_index >= last.index)
            .await;
        data.tell(FromGroup::CheckpointWanted);
        while data.checkpoint_index() < Some(last.index) {
            runtime::sleep(host.settings.heartbeat()).await;
        }
        Ok(true)
    };
    runtime::race(saving, async {
        feed::run(host, group).await.map(|()| false)
    })
    .await
}
