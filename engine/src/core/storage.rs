//! Joining a core to its log: effects go out, completions and the watermark come back.

use std::collections::VecDeque;
use std::io;

use ringtide_resp::Writer;

use super::Core;
use super::message::Message;
use crate::command::save_failure;
use crate::disk::DiskRequest;
use crate::driver::{Action, ClientId, ShardId};
use crate::keyspace::{ReplyTo, Shard};
use crate::stats::DiskMeter;
use crate::storage::{StorageMessage, Store};

pub struct Storage {
    pub store: Store,
    pub meter: DiskMeter,
    /// Whether the store has heard something that it has yet to act on.
    is_stirred: bool,
    /// The clients in `SAVE`, each with the number of its request.
    savers: VecDeque<(u64, ReplyTo)>,
}

impl Storage {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            meter: DiskMeter::default(),
            is_stirred: true,
            savers: VecDeque::new(),
        }
    }
}

impl Core {
    /// Gives a core without a log its first keys, before its first turn.
    pub(crate) fn start_with(&mut self, shard: Shard) {
        assert!(self.storage.is_none(), "a log would not hold these keys");
        self.shard = Some(Box::new(shard));
    }

    /// Gives back the request of an [`Action::Disk`], between `begin_turn` and `end_turn`.
    pub fn handle_disk(&mut self, request: DiskRequest, outcome: io::Result<()>) {
        self.has_worked = true;
        let storage = self.storage.as_mut().expect("only a log makes requests");
        if outcome.is_ok() {
            storage.meter.stop(&request, self.runner.now.monotonic_ns);
        }
        if let Err(error) = storage.store.complete(request, outcome, self.runner.now) {
            self.actions.push_front(Action::Fail(error));
        }
    }

    pub(super) fn accept_storage_message(&mut self, from: ShardId, message: StorageMessage) {
        let storage = self.storage.as_mut().expect("every core has a log");
        storage
            .store
            .handle_storage_message(from, message, self.runner.now);
        storage.is_stirred = true;
    }

    pub(super) fn request_checkpoint(&mut self) {
        if let Some(storage) = &mut self.storage {
            storage.store.handle_request();
            storage.is_stirred = true;
        }
    }

    /// Hands the shard's new effects to the log, if the shard is here.
    pub(super) fn collect_effects(&mut self) {
        if let (Some(storage), Some(shard)) = (&mut self.storage, &mut self.shard) {
            let runner = &self.runner;
            self.has_worked |= storage.store.needs_shard();
            storage.store.tend_shard(shard, &runner.config, runner.now);
            if runner.config.memory_limit() > 0 {
                self.make_room();
            }
        }
    }

    /// Comes once a turn, after its commands.
    pub(super) fn tend_storage(&mut self) {
        self.collect_effects();
        if !self.backlog.is_empty() || self.leases.has_visitors() {
            // They may have been waiting for the disk.
            self.receive_visitors();
            self.run_backlog();
            self.collect_effects();
        }
        let Some(storage) = &mut self.storage else {
            return;
        };
        let committed = storage.store.advance(&self.runner.config, self.runner.now);
        while let Some((to, message)) = storage.store.poll_storage_message() {
            self.mesh.send(to, Message::Storage(self.id, message));
        }
        storage.is_stirred = false;
        if committed > self.commit.committed {
            self.commit(committed);
        }
        self.answer_savers();
        self.handle_own_messages();
        self.request_disk();
    }

    fn request_disk(&mut self) {
        let (runner, Some(storage)) = (&self.runner, &mut self.storage) else {
            return;
        };
        while let Some(request) = storage.store.poll_request(&runner.config, runner.now) {
            storage
                .meter
                .start(&request, runner.shared.host.monotonic_ns());
            self.actions.push_back(Action::Disk(request));
        }
        while let Some(request) = storage.store.poll_read() {
            self.actions.push_back(Action::Read(request));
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
        storage
            .store
            .deadline_ns(&self.runner.config)
            .unwrap_or(u64::MAX)
    }

    /// Returns whether the log is synced to its end, so that the core may exit.
    pub(super) fn close_storage(&mut self) -> bool {
        self.storage
            .as_mut()
            .is_none_or(|storage| storage.store.close())
    }

    /// Holds a client until the checkpoint that it has just asked for is over.
    pub(super) fn await_checkpoint(&mut self, id: ClientId) {
        self.issue_orders();
        let ticket = self.clients[id].output.reserve(1);
        self.clients[id].output.hold_commands();
        let to = self.origin(id, ticket).to;
        if let (Some(storage), Some(status)) = (&mut self.storage, &self.runner.shared.storage) {
            storage.savers.push_back((status.last_request(), to));
        }
    }

    fn answer_savers(&mut self) {
        while let (Some(storage), Some(status)) = (&mut self.storage, &self.runner.shared.storage)
            && let Some(&(request, to)) = storage.savers.front()
            && let Some(outcome) = status.outcome(request)
        {
            storage.savers.pop_front();
            let mut reply = Vec::new();
            match outcome {
                Ok(()) => Writer::new(&mut reply, Default::default()).simple("OK"),
                Err(why) => self.runner.write_error(&save_failure(&why), &mut reply),
            };
            self.answer(to, &reply, None);
        }
    }
}
