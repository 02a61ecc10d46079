//! The part of a look at a stream that appends the delayed entries which are due.
//!
//! The appends and the removal of what they came from are in one batch of the log. So whatever a
//! crash or a failover keeps, each entry is either still delayed or in the stream.

use super::maintenance::{Maintenance, Progress};
use crate::command::stream::ids::Ids;
use crate::command::stream::target::Target;
use crate::keyspace::{Clock, append_steps};
use crate::value::codec::Items;
use crate::value::members::Run;
use crate::value::stream::delays::Delayed;
use crate::value::stream::{StreamEffect, StreamId};

/// One look takes no further entry once it has this many, or this many bytes.
const SLICE_LEN: usize = 256;
const SLICE_BYTES: usize = 64 << 10;
/// What is logged for an entry beside its fields and the key's name.
const RECORD_BYTES: usize = 64;
/// How soon a stream is tried again whose disk is full, or whose IDs are used up.
const PAUSE_MS: u64 = 100;

impl Maintenance<'_> {
    /// `maxmemory` does not hold this up, since an entry takes less memory once it is appended.
    pub(super) fn append_due(&mut self, target: Target, progress: &mut Progress) {
        let (stream, now_ms) = (target.stream(&self.keys), self.keys.now_ms);
        let Some(delays) = stream.delays() else {
            return;
        };
        let (due, bytes) = due_slice(delays.run(), now_ms, target.name.len());
        let Some(mut due) = due.snapshot().filter(|_| due.len() > 0) else {
            return progress.look_again(Clock::Wall, delays.first_due_ms());
        };
        let mut last_id = stream.counters().last_id;
        let journal = &mut self.keys.shards[self.own].journal;
        if journal.is_full() || last_id == StreamId::MAX {
            return progress.look_again(Clock::Monotonic, Some(self.monotonic_ms + PAUSE_MS));
        }
        if journal.defers(bytes) {
            progress.waits_for_disk = true;
            return progress.look_again(Clock::Monotonic, Some(0));
        }

        let (keys, mut appended) = (&mut self.keys, Ids::new());
        while let (Some(entry), Some(next)) = (due.next_entry(), last_id.next()) {
            let (delayed, mut items) = (Delayed::of(entry), Items::new());
            let id = next.max(StreamId::new(keys.id_ms(), 0));
            let fields = delayed.fields(&mut items);
            target.append(keys, self.config, id, fields);
            target.notify(keys, "xadd");
            progress.steps += append_steps(fields);
            appended.push(delayed.id);
            last_id = id;
        }
        // While the snapshot lives, a removal would copy its leaf.
        drop(due);
        target.apply(keys, StreamEffect::Undelay { ids: &appended });
        self.counts.delayed_appends += appended.len() as u64;

        match target.stream(keys).first_due_ms() {
            // Behind the other streams that have work left.
            Some(due_ms) if due_ms <= now_ms => {
                progress.look_again(Clock::Monotonic, Some(self.monotonic_ms));
            }
            due_ms => progress.look_again(Clock::Wall, due_ms),
        }
    }
}

/// Returns about how much their appends will log, too.
fn due_slice(all: Run<'_>, now_ms: u64, key_bytes: usize) -> (Run<'_>, usize) {
    let (mut len, mut bytes) = (0, key_bytes);
    for delayed in all.iter().take(SLICE_LEN).map(Delayed::of) {
        if delayed.id.ms > now_ms || (len > 0 && bytes >= SLICE_BYTES) {
            break;
        }
        len += 1;
        bytes += delayed.fields_bytes() + key_bytes + RECORD_BYTES;
    }
    (all.slice(0..len), bytes)
}
