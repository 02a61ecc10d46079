//! Says how much of the log can go: what a checkpoint holds, but for a tail that others may yet need.
//!
//! The tail is short, so a host that is down fills no disk. The leader keeps more, up to a limit, for
//! one that is up and catching up.

use openraft::LogIdOptionExt;
use ringtide_engine::FromGroup;

use crate::data::Phase;
use crate::host::{Host, Room};
use crate::log::Record;
use crate::runtime;

/// The data asks for checkpoints by bytes, but each entry also takes memory in the log's index.
const MOST_ENTRIES: u64 = 1 << 20;

pub async fn run(host: &Host) {
    // The session and the checkpoint after which another has been asked for.
    let mut asked = None;
    loop {
        forget_seed(host).await;
        runtime::sleep(host.settings.heartbeat()).await;
        let (data, saved) = (&host.data, host.data.checkpoint_index());
        let now = Some((data.session_id(), saved));
        if asked != now && data.phase() != Phase::Closed && wants_checkpoint(host) {
            asked = now;
            data.tell(FromGroup::CheckpointWanted);
        }
        let committed_end = data.state().committed.next_index();
        let Some(saved) = saved.filter(|it| *it < committed_end) else {
            continue;
        };
        let (known, purged) = host.metrics(|it| (it.snapshot.index(), it.purged.index()));
        // If openraft has stopped, the host is about to.
        if known < Some(saved) {
            drop(host.raft().trigger().snapshot().await);
        } else if let Some(last) = last_needless(host, saved).filter(|it| Some(*it) > purged) {
            drop(host.raft().trigger().purge_log(last).await);
            host.needless.update(|it| it.max(Some(last)));
        }
    }
}

/// The data of any lone server passes for the seed, so a restored backup would get the log applied to it.
async fn forget_seed(host: &Host) {
    let mut identity = host.log.identity().clone();
    if let Some(seed) = identity.seed.take()
        && host.checkpoint_meta().is_some_and(|it| it != seed.meta)
    {
        host.log.store(Record::Identity(identity)).await;
    }
}

fn wants_checkpoint(host: &Host) -> bool {
    let state = host.data.state();
    let position = state.checkpoint.as_ref().map(|it| &it.position);
    let unsaved = (state.session.applied_index).saturating_sub(position.map_or(0, |it| it.index));
    // Until the seed is replaced, only the log says which group the data is of.
    let is_seed = position.is_some_and(|it| host.log.identity().seed_at(it).is_some());
    let frees_room = match host.room.get() {
        Room::Ample => false,
        Room::Tight => host.unsaved_bytes() >= host.settings.limits.batch_bytes,
        Room::Short => true,
    };
    unsaved
        > if is_seed || frees_room {
            0
        } else {
            MOST_ENTRIES
        }
}

fn last_needless(host: &Host, saved: u64) -> Option<u64> {
    if host.room.get() != Room::Ample {
        return Some(saved);
    }
    let (limits, index) = (host.settings.limits, host.log.index());
    let mut last = index.reach_back(saved + 1, limits.kept_bytes)?;
    if host.leading_term().is_some() {
        for member in host.view.status().members.iter().filter(|it| it.is_healthy) {
            let transfer = host.transfer_to(member.id.0);
            let has = transfer.map_or(0, |it| it.index).max(member.matched_index);
            let limit = transfer
                .map_or(0, |it| it.progress.total_bytes)
                .max(limits.lag_bytes());
            let behind = index
                .weight_from(has + 1)
                .saturating_sub(index.weight_from(saved + 1));
            if has + 1 >= index.start() && behind <= limit {
                last = last.min(has);
            }
        }
    }
    Some(last)
}
