//! What the data and the consensus group say to each other. Each direction keeps its order.
//!
//! | the data is | it takes | it says |
//! | --- | --- | --- |
//! | closed | nothing | perhaps `InstallFailed`; `Opened`, and is then a replica |
//! | a replica | `Apply`, `Follow`, `Lead` | `Applied` |
//! | the leader | `Committed`, `Confirmed`, `Apply` without bytes, `Drain` | `Leading`, `Propose`, `Confirm` |
//! | draining | the same, but for `Drain` | `Propose`, `Confirm`, and last `Drained` |
//! | drained | `Follow`, `Lead`, `Apply` without bytes | |
//!
//! `Depose` and `Install` close the data in any state. Whatever reaches closed data is dropped.

use std::sync::Arc;

use crate::base::Position;
use crate::disk::FileName;
use crate::disk::manifest::Manifest;

/// The data as of one committed entry, synced in the data folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub position: Position,
    /// The contents of [`FileName::Manifest`], which the next checkpoint replaces.
    pub manifest: Arc<[u8]>,
    /// The other files, each with how many of its first bytes count. Those never change, but a later
    /// checkpoint may remove the file.
    pub files: Vec<(FileName, u64)>,
}

impl Checkpoint {
    /// `None` for the manifest of a lone server. `snapshot_lens` are by shard.
    pub(crate) fn of(
        manifest: &Manifest,
        snapshot_lens: impl Iterator<Item = u64>,
    ) -> Option<Self> {
        let snapshots = manifest.shards().map(|shard| manifest.snapshot(shard));
        let segments =
            (manifest.segments.iter()).map(|(&number, it)| (FileName::Segment(number), it.len));
        Some(Self {
            position: manifest.progress.as_ref()?.position.clone(),
            manifest: manifest.to_file().into(),
            files: segments.chain(snapshots.zip(snapshot_lens)).collect(),
        })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum ToGroup {
    /// The data is as of this checkpoint, and wants every committed entry after it.
    Opened {
        /// `None` for an empty host. The keys of a server that ran alone have the default position.
        checkpoint: Option<Checkpoint>,
    },
    /// The checkpoint that was received is damaged. The data opens as it was.
    InstallFailed,
    /// The entries through this one no longer take memory on their way to the data.
    Applied { index: u64 },
    /// Writes are taken from now on.
    Leading { term: u64 },
    /// Append this after the earlier proposals, and only under this term. Numbers rise.
    Propose {
        term: u64,
        number: u64,
        bytes: Vec<u8>,
    },
    /// Find out from a majority, by messages sent from now on, that this term still leads.
    Confirm { term: u64, number: u64 },
    /// Every proposal has committed, and no other follows. Clients wait for `Follow` or `Lead`.
    Drained,
    /// The log is no longer needed through this checkpoint's entry.
    Checkpointed(Checkpoint),
    /// Messages for the subscribers of the other hosts, as `Published`.
    Publish { bytes: Vec<u8> },
}

#[derive(Debug, PartialEq, Eq)]
pub enum FromGroup {
    /// The next committed entry, unless it is answered with `Committed`. The group's own entries
    /// have no bytes.
    Apply {
        position: Position,
        bytes: Vec<u8>,
    },
    /// This host leads, and every entry through its own first has been sent as `Apply`.
    Lead {
        term: u64,
    },
    /// The next committed entry is this proposal.
    Committed {
        number: u64,
        position: Position,
    },
    Confirmed {
        number: u64,
    },
    /// Start no more commands, so that another host can take over.
    Drain,
    /// Drained data becomes a replica, and closes its clients once they have their replies. Data that
    /// has just opened begins to serve reads.
    Follow,
    /// The term is over, or a proposal or a confirmation has failed. The data closes its clients,
    /// forgets all since its checkpoint, and opens again.
    Depose,
    CheckpointWanted,
    /// The incoming folder holds another host's checkpoint, whole and synced. The data closes, takes
    /// that for its folder, and opens again.
    Install,
    Published {
        bytes: Vec<u8>,
    },
}
