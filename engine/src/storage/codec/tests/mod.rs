//! Random histories, saved and loaded, and what a client could see of the result.

mod format;
mod history;
mod members;
mod observe;
mod records;
mod segment;
mod snapshots;

use crate::disk::wire::{Input, Malformed};
use crate::driver::ShardId;
use crate::keyspace::Shard;

fn new_shard() -> Shard {
    Shard::new(ShardId(0))
}

/// A record that does not fit is an error here.
fn replay(input: &mut Input, shard: &mut Shard) -> Result<(), Malformed> {
    crate::keyspace::journal::replay(input, shard)?.map_or(Ok(()), |misfit| Err(misfit.why))
}

fn replay_all(log: &[u8], shard: &mut Shard) -> Result<(), Malformed> {
    let mut input = Input(log);
    while !input.is_empty() {
        replay(&mut input, shard)?;
    }
    Ok(())
}

fn flipped(bytes: &[u8], bit: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[bit / 8] ^= 1 << (bit % 8);
    bytes
}
