//! Keeps a host's disk from filling up. Only a checkpoint gives room back, and it needs some first.
//!
//! | free space | what happens |
//! | --- | --- |
//! | less than twice what a checkpoint may need | one is made early, and no log is kept behind it |
//! | less than it may need | the others go on without this host; if they cannot, writes that add data are refused |

use ringtide_engine::FileName;

use crate::host::{Host, Room};
use crate::platform::Space;
use crate::runtime;

/// Takes what is written between two looks, and what consumers write while they drain the disk.
const HEADROOM_BYTES: u64 = 64 << 20;
/// A checkpoint also moves up to half of the segments' bytes, but about this much at most.
const COMPACTED_BYTES: u64 = 32 << 20;

pub async fn run(host: &Host) {
    loop {
        let log_weight = host.log.index().total_weight();
        match runtime::on_disk(|disk| disk.space()).await {
            Ok(space) => judge(host, space, log_weight),
            Err(error) => {
                (host.complaints).warn(format!("cannot tell how full the disk is: {error}"))
            }
        }
        runtime::sleep(2 * host.settings.heartbeat()).await;
    }
}

fn judge(host: &Host, space: Space, log_weight: u64) {
    let (needed, headroom) = (
        checkpoint_bytes(host),
        HEADROOM_BYTES.min(space.total_bytes / 8),
    );
    host.room.set(match space.free_bytes {
        free if free < needed + headroom => Room::Short,
        free if free < 2 * (needed + headroom) => Room::Tight,
        _ => Room::Ample,
    });
    // An entry takes room in the log, and again in the next checkpoint.
    let spare = space.free_bytes.saturating_sub(needed) / 2;
    host.log_ceiling.set(log_weight.saturating_add(spare));
    if host.room.get() == Room::Short {
        host.complaints.warn("the disk is nearly full".to_owned());
    }
}

/// The most room that the next checkpoint needs.
fn checkpoint_bytes(host: &Host) -> u64 {
    let (mut snapshots, mut segments) = (0, 0);
    for (name, len) in host.data.state().checkpoint.iter().flat_map(|it| &it.files) {
        match name {
            FileName::Segment(_) => segments += len,
            _ => snapshots += len,
        }
    }
    snapshots + host.unsaved_bytes() + COMPACTED_BYTES.min(segments / 2)
}

/// Whether a replica takes entries. One that is short of room takes them only while the leader refuses
/// to add data, as they then drain the disk. Only those that wait for it may use up the last room.
pub fn takes_entries(host: &Host, are_committed: bool) -> bool {
    let fits = host.log.index().total_weight() < host.log_ceiling.get();
    let is_draining = || host.reports.borrow().values().any(|it| it.0.is_disk_full);
    (fits && host.has_room(host.id)) || ((fits || !are_committed) && is_draining())
}
