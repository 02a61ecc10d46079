//! Streams: nodes of entries, counters, groups, and idempotency records.

mod group;
mod idempotency;
mod node;
mod passed;

pub(super) use node::HAS_SHARED_NAMES;
pub use passed::{PassedEntries, read_or_pass};

use super::fault::{Fault, require};
use super::input::Input;
use super::settings::Settings;
use crate::value::stream::entries::Entries;
use crate::value::stream::{Counters, Draft, Idempotency, MAX_COUNT, Stream, StreamId};

const WRONG_LENGTH: &str = "a stream's length is not that of its entries";

/// Each layout holds what those before it do, and what it is named for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    /// Redis 5.
    Groups,
    /// Redis 7.0.
    Counters,
    /// Redis 7.2, and Valkey.
    ActiveTimes,
    /// Redis 8.6.
    Idempotency,
    /// Redis 8.8.
    Releases,
}

pub fn read(input: &mut Input, layout: Layout, settings: &Settings) -> Result<Stream, Fault> {
    let node_count = input.length()?;
    read_nodes(input, node_count, layout, settings)
}

/// Reads the nodes, and all that follows them.
fn read_nodes(
    input: &mut Input,
    count: u64,
    layout: Layout,
    settings: &Settings,
) -> Result<Stream, Fault> {
    let mut entries = Entries::default();
    for _ in 0..count {
        let (warm_bytes, limits) = (entries.warm_bytes(), entries.widen(settings.blocks));
        node::read(input, &mut entries, limits)?;
        if let Some(relieve) = &mut input.relief {
            let sealed_bytes = entries.warm_bytes() - warm_bytes;
            relieve(&mut entries, sealed_bytes)?;
        }
    }
    require(input.length()? == entries.len(), WRONG_LENGTH)?;
    let counters = read_counters(input, layout, entries.len())?;
    read_rest(input, layout, (entries, counters), settings)
}

/// Reads what follows the counters.
fn read_rest(
    input: &mut Input,
    layout: Layout,
    (entries, counters): (Entries, Counters),
    settings: &Settings,
) -> Result<Stream, Fault> {
    let mut draft = Draft::new(counters, Idempotency::restore(settings.idempotency, (0, 0)));
    *draft.entries() = entries;
    for _ in 0..input.length()? {
        group::read(input, layout, counters, &mut draft)?;
    }
    if layout >= Layout::Idempotency {
        *draft.idempotency() = idempotency::read(input)?;
    }
    let stream = draft.finish();
    stream.ok_or(Fault::Damage("a stream's counters are behind its entries"))
}

fn read_counters(input: &mut Input, layout: Layout, len: u64) -> Result<Counters, Fault> {
    let mut counters = Counters {
        last_id: read_id(input)?,
        entries_added: len,
        max_deleted_id: StreamId::MIN,
    };
    if layout >= Layout::Counters {
        let _first_id = read_id(input)?;
        counters.max_deleted_id = read_id(input)?;
        counters.entries_added = read_count(input)?;
    }
    Ok(counters)
}

/// As two lengths.
fn read_id(input: &mut Input) -> Result<StreamId, Fault> {
    Ok(StreamId::new(input.length()?, input.length()?))
}

/// As 16 bytes.
fn read_raw_id(input: &mut Input) -> Result<StreamId, Fault> {
    Ok(StreamId::from_u128(u128::from_be_bytes(input.array()?)))
}

/// A count stops at the highest integer that a reply can hold.
fn read_count(input: &mut Input) -> Result<u64, Fault> {
    Ok(input.length()?.min(MAX_COUNT))
}
