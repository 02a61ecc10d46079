//! Joining the shard to its log: effects go out, completions and the watermark come back.

use std::collections::VecDeque;
use std::io;

use super::{Executor, Message};
use crate::base::ShardId;
use crate::disk::cold::ReadRequest;
use crate::disk::{DiskError, DiskRequest};
use crate::driver::Action;
use crate::keyspace::Shard;
use crate::stats::DiskMeter;
use crate::storage::{StorageMessage, Store};

pub struct Storage {
    store: Store,
    meter: DiskMeter,
    /// Whether the store has heard something that it has yet to act on.
    is_stirred: bool,
}

impl Storage {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            meter: DiskMeter::default(),
            is_stirred: true,
        }
    }

    pub(super) fn cut(&mut self, shard: &mut Shard, stamp: u64) {
        self.store.cut(shard, stamp);
        self.is_stirred = true;
    }
}

impl Executor {
    /// Fails only if the server must stop.
    pub fn handle_disk(
        &mut self,
        request: DiskRequest,
        outcome: io::Result<()>,
    ) -> Result<(), DiskError> {
        self.has_worked = true;
        let storage = self.storage.as_mut().expect("only a log makes requests");
        if outcome.is_ok()
            && let Some((event, took_ns)) =
                storage.meter.stop(&request, self.runner.now.monotonic_ns)
        {
            self.runner.note_latency(event, took_ns);
        }
        storage.store.complete(request, outcome, self.runner.now)
    }

    pub fn handle_read(&mut self, request: ReadRequest, outcome: io::Result<()>) {
        self.has_worked = true;
        let storage = self.storage.as_mut().expect("only a log makes requests");
        let block_cache = &mut self.block_cache;
        storage.store.complete_read(request, outcome, block_cache);
    }

    pub(super) fn accept_storage_message(&mut self, from: ShardId, message: StorageMessage) {
        let storage = self.storage.as_mut().expect("every core has a log");
        match message {
            StorageMessage::Cut => self.round.cut(),
            message => (storage.store).handle_storage_message(from, message, self.runner.now),
        }
        storage.is_stirred = true;
    }

    pub fn request_checkpoint(&mut self) {
        if let Some(storage) = &mut self.storage {
            storage.store.handle_request();
            storage.is_stirred = true;
        }
    }

    /// `None` without a log.
    pub fn disk_meter(&self) -> Option<DiskMeter> {
        self.storage.as_ref().map(|storage| storage.meter)
    }

    /// Hands the shard's new effects to the log, if the shard is here.
    pub fn collect_effects(&mut self) {
        let (Some(storage), Some(shard)) = (&mut self.storage, &mut self.shard) else {
            return;
        };
        let runner = &self.runner;
        self.has_worked |= storage.store.needs_shard();
        storage.store.tend_shard(shard, &runner.config, runner.now);
        if runner.config.memory_limit() > 0 {
            self.memory.is_busy |= storage.store.make_room(shard, runner.memory_pressure());
            self.has_worked |= self.memory.is_busy;
        }
    }

    #[inline]
    pub fn has_log(&self) -> bool {
        self.storage.is_some()
    }

    /// Whether a batch waits for the disk, which may have made room since.
    #[inline]
    pub fn has_deferred_batch(&self) -> bool {
        self.shard.is_some() && !self.backlog.is_empty()
    }

    /// Lets out what the log has committed.
    pub fn advance_storage(&mut self) {
        let Some(storage) = &mut self.storage else {
            return;
        };
        let committed = storage.store.advance(&self.runner.config, self.runner.now);
        while let Some((to, message)) = storage.store.poll_storage_message() {
            let message = Message::Storage(self.id.shard(), Box::new(message));
            self.gate.outbox.push((to.owner(), message));
        }
        storage.is_stirred = false;
        self.gate.commit(committed);
    }

    /// Comes last in a turn.
    #[inline]
    pub fn request_disk(&mut self, actions: &mut VecDeque<Action>) {
        let (runner, Some(storage)) = (&self.runner, &mut self.storage) else {
            return;
        };
        while let Some(request) = storage.store.poll_request(&runner.config, runner.now) {
            let now_ns = runner.shared.host.monotonic_ns();
            storage.meter.start(&request, now_ns);
            actions.push_back(Action::Disk(request));
        }
        while let Some(request) = storage.store.poll_read() {
            actions.push_back(Action::Read(request));
        }
    }

    #[inline]
    pub fn request_reads(&mut self, actions: &mut VecDeque<Action>) {
        while self.block_cache.has_read_to_start() {
            actions.extend(self.block_cache.poll_read().map(Action::Read));
        }
    }

    /// When storage next needs a turn, on the monotonic clock.
    pub(super) fn next_storage_ns(&self) -> u64 {
        let Some(storage) = &self.storage else {
            return u64::MAX;
        };
        if storage.is_stirred || (self.shard.is_some() && storage.store.needs_shard()) {
            return self.runner.now.monotonic_ns;
        }
        let deadline_ns = storage.store.deadline_ns(&self.runner.config);
        deadline_ns.unwrap_or(u64::MAX)
    }

    /// Returns whether the log is synced to its end, so that the core may exit.
    pub fn close_storage(&mut self) -> bool {
        (self.storage.as_mut()).is_none_or(|storage| storage.store.close())
    }
}
