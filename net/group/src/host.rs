//! What the tasks of one host share.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use openraft::async_runtime::watch::WatchReceiver;
use openraft::{RaftMetrics, ServerState};
use ringtide_engine::{CatchUp, GroupView};

use crate::complaints::Complaints;
use crate::data::Data;
use crate::log::Log;
use crate::machine::Raft;
use crate::position;
use crate::runtime::{self, Signal};
use crate::settings::Settings;
use crate::types::{GroupId, HostId, Membership, Meta, Types};
use crate::wire::{self, Addressee, Connection, Holding, Report};

pub struct Host {
    pub id: HostId,
    pub settings: Settings,
    pub view: Arc<GroupView>,
    pub log: Log,
    pub data: Rc<Data>,
    pub has_lost_log: bool,
    /// Set once the host knows its group.
    pub consensus: OnceCell<(GroupId, Raft)>,
    /// The last report from each address, and when it came.
    pub reports: RefCell<BTreeMap<String, (Report, Duration)>>,
    /// The checkpoints that are being sent.
    pub transfers: RefCell<BTreeMap<HostId, Transfer>>,
    /// The last entry that openraft has been told to purge.
    pub needless: Cell<Option<u64>>,
    pub room: Cell<Room>,
    /// The total weight of the log at which the disk would have no room left for a checkpoint.
    pub log_ceiling: Cell<u64>,
    /// A handover or a change of members is under way.
    pub changing: futures_util::lock::Mutex<()>,
    /// An operator has asked for a new group on this host's data.
    pub refounding: Signal,
    pub is_stopping: Cell<bool>,
    pub complaints: Complaints,
}

/// How much of the disk is free, against what a checkpoint may need.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Room {
    #[default]
    Ample,
    Tight,
    Short,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    /// The last entry that the checkpoint holds.
    pub index: u64,
    pub progress: CatchUp,
    pub progress_at: Duration,
}

impl Host {
    pub fn group(&self) -> Option<GroupId> {
        self.consensus.get().map(|it| it.0)
    }

    /// Only once the host has a group.
    pub fn raft(&self) -> &Raft {
        &self.consensus.get().expect("the host has a group").1
    }

    /// Only once the host has a group.
    pub fn metrics<T>(&self, read: impl FnOnce(&RaftMetrics<Types>) -> T) -> T {
        read(&self.raft().metrics().borrow_watched())
    }

    /// The members as of the last entry in the log.
    pub fn membership(&self) -> Arc<Membership> {
        match self.group() {
            Some(_) => self.metrics(|it| it.membership_config.clone()),
            None => Arc::default(),
        }
    }

    /// The term in which openraft takes this host for the leader.
    pub fn leading_term(&self) -> Option<u64> {
        self.group()?;
        self.metrics(|it| (it.state == ServerState::Leader).then_some(it.current_term))
    }

    /// Where in the group's log the data's checkpoint is.
    pub fn checkpoint_meta(&self) -> Option<Meta> {
        let state = self.data.state();
        self.log
            .identity()
            .locate(&state.checkpoint.as_ref()?.position)
    }

    /// The weight of the entries that the checkpoint lacks.
    pub fn unsaved_bytes(&self) -> u64 {
        let first = self.data.checkpoint_index().map_or(0, |it| it + 1);
        self.log.index().weight_from(first)
    }

    /// Whether the data of the host that has said this could take over without much delay.
    pub fn is_close(&self, report: &Report) -> bool {
        let (index, next) = (self.log.index(), report.applied_index.saturating_add(1));
        next >= index.start() && index.weight_from(next) <= self.settings.limits.kept_bytes
    }

    /// Whether a member has room on its disk, as far as this host knows.
    pub fn has_room(&self, id: HostId) -> bool {
        let is_short = |(it, _): &(Report, _)| it.host == id && it.is_short_of_room;
        match id == self.id {
            true => self.room.get() != Room::Short,
            false => !self.reports.borrow().values().any(is_short),
        }
    }

    pub fn holding(&self) -> Holding {
        let has_history = self.log.index().last().is_some() || self.checkpoint_meta().is_some();
        match (self.log.identity().group, &self.data.state().checkpoint) {
            (Some(group), _) if has_history => Holding::Log(group),
            (_, Some(it)) => Holding::Data(position::decode(&it.position).map(|it| it.0)),
            (_, None) => Holding::Nothing,
        }
    }

    /// What the host at that address has said lately.
    pub fn fresh_report(&self, address: &str) -> Option<Report> {
        let reports = self.reports.borrow();
        let (report, at) = reports.get(address)?;
        (runtime::now() - *at < self.settings.silence()).then(|| report.clone())
    }

    /// The checkpoint that is on its way to a member. It counts during a pause between two attempts.
    pub fn transfer_to(&self, host: HostId) -> Option<Transfer> {
        let transfer = *self.transfers.borrow().get(&host)?;
        (runtime::now() - transfer.progress_at < 2 * self.settings.patience()).then_some(transfer)
    }

    /// Connects to a member of this host's group.
    pub async fn connect(&self, host: HostId, address: &str) -> io::Result<Connection> {
        let group = self.log.identity().group;
        let addressee = group.map(|group| Addressee { group, host });
        wire::connect(&self.settings, address, addressee).await
    }
}
