//! The settings that shape a value as it is read. The log keeps them beside a payload, so that
//! recovery builds the same value.

use crate::config::Config;
use crate::disk::wire::{Input, Malformed, put_number};
use crate::value::codec::Field;
use crate::value::hash::Hash;
use crate::value::members::Limits;
use crate::value::set::SetLimits;
use crate::value::sorted_set::SortedSet;
use crate::value::stream::IdempotencyLimits;
use crate::value::stream::entries::BlockLimits;

#[derive(Clone, Copy)]
pub struct Settings {
    pub(super) blocks: BlockLimits,
    /// For a stream from before these were stored.
    pub(super) idempotency: IdempotencyLimits,
    pub(super) hash: Limits,
    pub(super) set: SetLimits,
    pub(super) sorted_set: Limits,
}

impl Settings {
    pub fn of(config: &Config) -> Self {
        Self {
            blocks: BlockLimits {
                max_entries: config.stream_node_max_entries,
                max_bytes: config.stream_node_max_bytes,
            },
            idempotency: IdempotencyLimits {
                duration_s: config.stream_idmp_duration as u32,
                max_messages: config.stream_idmp_maxsize as u32,
            },
            hash: Hash::limits(config),
            set: SetLimits::of(config),
            sorted_set: SortedSet::limits(config),
        }
    }
}

impl Field for Settings {
    fn put(self, out: &mut Vec<u8>) {
        put_number(out, self.blocks.max_entries);
        put_number(out, self.blocks.max_bytes);
        self.idempotency.put(out);
        self.hash.put(out);
        self.set.put(out);
        self.sorted_set.put(out);
    }

    fn read(input: &mut Input) -> Result<Self, Malformed> {
        Ok(Self {
            blocks: BlockLimits {
                max_entries: input.number()?,
                max_bytes: input.number()?,
            },
            idempotency: Field::read(input)?,
            hash: Field::read(input)?,
            set: Field::read(input)?,
            sorted_set: Field::read(input)?,
        })
    }
}
