//! The state machine, in the shape that openraft asks for.
//!
//! It only notes what has committed, and `feed` takes the entries from the log at the data's own pace.
//! So openraft never waits for the data, and does not notice when that goes back to its checkpoint.

use std::io;
use std::rc::Rc;

use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias;
use openraft::{EntryPayload, RaftSnapshotBuilder};
use ringtide_engine::Checkpoint;

use crate::data::Data;
use crate::log::Log;
use crate::types::{LogId, Membership, Meta, Types};

pub type Raft = openraft::Raft<Types, Machine>;

/// One that has been received has no checkpoint, as the data has installed that already.
pub type Snapshot = alias::SnapshotOf<Types, Option<Checkpoint>>;

pub fn snapshot(meta: Meta, checkpoint: Option<Checkpoint>) -> Snapshot {
    Snapshot {
        meta: openraft::SnapshotMeta {
            last_log_id: Some(meta.log_id),
            last_membership: meta.membership,
        },
        snapshot: checkpoint,
    }
}

pub struct Machine {
    data: Rc<Data>,
    log: Log,
    membership: Membership,
    snapshot: Option<Snapshot>,
}

impl Machine {
    /// `start` is where the data's checkpoint is.
    pub fn new(data: Rc<Data>, log: Log, start: Option<Meta>) -> Self {
        data.state_mut().committed = start.as_ref().map(|meta| meta.log_id);
        Self {
            data,
            log,
            membership: start.map(|meta| meta.membership).unwrap_or_default(),
            snapshot: None,
        }
    }

    fn commit(&self, log_id: Option<LogId>) {
        self.data.state_mut().committed = log_id;
        self.data.changed.notify();
    }

    /// The data's checkpoint, but never one that is ahead of what openraft knows to be committed.
    fn latest(&mut self) -> Option<Snapshot> {
        let state = self.data.state();
        if let Some(checkpoint) = &state.checkpoint
            && let Some(meta) = self.log.identity().locate(&checkpoint.position)
            && Some(meta.log_id) <= state.committed
        {
            self.snapshot = Some(snapshot(meta, Some(checkpoint.clone())));
        }
        self.snapshot.clone()
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Option<Checkpoint>;
    type SnapshotBuilder = Built;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Membership)> {
        Ok((self.data.state().committed, self.membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            if let EntryPayload::Membership(members) = entry.payload {
                self.membership = Membership::new(Some(entry.log_id), members);
            }
            self.commit(Some(entry.log_id));
            responder.into_iter().for_each(|it| it.send(()));
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Built {
        Built(self.latest())
    }

    async fn install_snapshot(
        &mut self,
        meta: &alias::SnapshotMetaOf<Types>,
        _: Option<Checkpoint>,
    ) -> io::Result<()> {
        self.membership = meta.last_membership.clone();
        self.commit(meta.last_log_id);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.latest())
    }
}

pub struct Built(Option<Snapshot>);

impl RaftSnapshotBuilder<Types> for Built {
    type SnapshotData = Option<Checkpoint>;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        (self.0.take()).ok_or_else(|| io::Error::other("the data has no checkpoint"))
    }
}
