//! What `maxmemory` does: it moves saved blocks out, holds writers back meanwhile, and else refuses.

use super::Core;
use crate::client::Client;
use crate::command::spec::{Flags, Handler, Verb};
use crate::command::{Command, Error, TABLE};
use crate::driver::ClientId;
use crate::storage::Pressure;

pub const OUT_OF_MEMORY: Error =
    Error::fixed("OOM command not allowed when used memory > 'maxmemory'.");

/// How often a core looks whether another has made room for its writers.
const RETRY_NS: u64 = 1_000_000;
/// Buffers and snapshots may hold memory for a moment after the last block has left it.
const GRACE_NS: u64 = 1_000_000_000;
const SHEDDING_INTERVAL_NS: u64 = 10_000_000;
const SHED_BYTES_PER_TURN: u64 = 1 << 20;

#[derive(Default)]
pub struct MemoryGate {
    /// Memory is over the limit, and blocks may yet leave it.
    pub is_awaited: bool,
    /// Input that piles up would push blocks out, so it is left with the kernel.
    pub is_tight: bool,
    /// Clients whose next command waits for room.
    held: Vec<ClientId>,
    /// Whether the last turn did a slice of the work, and may have left more.
    is_busy: bool,
    next_shedding_ns: u64,
    /// Since when memory has been over the limit, with no block left to move out.
    exhausted_since_ns: Option<u64>,
}

impl Core {
    fn pressure(&self) -> Pressure {
        Pressure::of(
            self.runner.shared.host.allocated_bytes(),
            &self.runner.config,
        )
    }

    /// Decides, for one turn, whether commands may take more memory.
    #[inline]
    pub(super) fn measure_memory(&mut self) {
        (self.is_out_of_memory, self.room.is_awaited) = (false, false);
        (self.room.is_tight, self.room.is_busy) = (false, false);
        if self.runner.config.memory_limit() > 0 {
            self.compare_with_limit();
        }
        if !self.room.is_awaited {
            while let Some(id) = self.room.held.pop() {
                if let Some(client) = self.clients.touch(id) {
                    client.waits_for_memory = false;
                }
            }
        }
    }

    fn compare_with_limit(&mut self) {
        let (pressure, config) = (self.pressure(), &self.runner.config);
        let is_over = pressure.used_bytes > pressure.limit_bytes;
        let Some(status) = &self.runner.shared.storage else {
            self.is_out_of_memory = is_over;
            return;
        };
        self.room.is_tight = pressure.used_bytes > pressure.limit_bytes / 2;
        let can_save = || status.can_save(config);
        if !is_over || status.cold.may_make_room(pressure, can_save) {
            (self.room.is_awaited, self.room.exhausted_since_ns) = (is_over, None);
            return;
        }
        let now_ns = self.runner.now.monotonic_ns;
        let since_ns = *self.room.exhausted_since_ns.get_or_insert(now_ns);
        self.room.is_awaited = status.cold.cold_bytes() > 0 && now_ns < since_ns + GRACE_NS;
        self.is_out_of_memory = !self.room.is_awaited;
    }

    /// Holds the client back, if this request of its would take memory.
    #[cold]
    pub(super) fn waits_for_room(&mut self, id: ClientId, args: &[&[u8]]) -> bool {
        let client = &mut self.clients[id];
        let waits = TABLE.resolve(args).is_ok_and(|it| takes_memory(it, client));
        if waits && !std::mem::replace(&mut client.waits_for_memory, true) {
            self.room.held.push(id);
            if let Some(status) = &self.runner.shared.storage {
                status.cold.count_held_write();
            }
        }
        waits
    }

    /// Moves a slice of blocks out of memory, if that is short.
    pub(super) fn make_room(&mut self) {
        let pressure = self.pressure();
        if let (Some(storage), Some(shard)) = (&mut self.storage, &mut self.shard) {
            self.room.is_busy |= storage.store.make_room(shard, pressure);
        }
        if pressure.excess_bytes() > 0 && self.runner.now.monotonic_ns >= self.room.next_shedding_ns
        {
            self.shed_replies();
        }
        self.has_worked |= self.room.is_busy;
    }

    /// The snapshot of a reply that nobody reads would keep its blocks in memory.
    fn shed_replies(&mut self) {
        let Some(catalog) = self.block_cache.catalog() else {
            return;
        };
        let clients = self.clients.iter();
        let stalled = clients.filter(|(_, it)| !it.output.is_settled() && it.output.is_sending());
        let mut budget_bytes = SHED_BYTES_PER_TURN;
        for id in stalled.map(|(id, _)| id).collect::<Vec<_>>() {
            self.clients[id].output.shed(&catalog, &mut budget_bytes);
        }
        match budget_bytes {
            0 => self.room.is_busy = true,
            _ => self.room.next_shedding_ns = self.runner.now.monotonic_ns + SHEDDING_INTERVAL_NS,
        }
    }

    /// When the making of room next needs a turn, on the monotonic clock.
    pub(super) fn next_room_ns(&self) -> u64 {
        match (self.room.is_busy, self.room.held.is_empty()) {
            (true, _) => self.runner.now.monotonic_ns,
            (false, false) => self.runner.now.monotonic_ns + RETRY_NS,
            (false, true) => u64::MAX,
        }
    }
}

pub fn takes_memory(command: &Command, client: &Client) -> bool {
    match (&command.spec.handler, &client.transaction) {
        (Handler::Transaction(Verb::Exec), Some(transaction)) => transaction.takes_memory,
        _ => command.has(Flags::DENYOOM),
    }
}
