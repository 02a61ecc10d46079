//! Reading a long stream in two steps: all but its entries, and then those one by one.
//!
//! The entries come first in a file, and may not fit in memory together.

use super::{Layout, node, read_counters, read_nodes, read_rest};
use crate::rdb_value::fault::{Fault, require};
use crate::rdb_value::{Input, Settings};
use crate::value::stream::entries::Entries;
use crate::value::stream::{Counters, Stream, StreamId};

/// A stream of no more nodes is read in one step.
const FEW_NODES: u64 = 16;
/// How a stream starts that has never had an entry: no nodes, its length, three IDs and a count.
const BLANK_START: [u8; 9] = [0; 9];

/// The entries of a stream, which have yet to be read.
#[derive(Clone, Copy)]
pub struct PassedEntries {
    /// Where in the file they start.
    pub offset: u64,
    node_count: u64,
    len: u64,
    /// What the stream is to have once they are added.
    pub counters: Counters,
}

/// If it passes over the entries, the stream and the input's tape are as if it had never had any.
pub fn read_or_pass(
    input: &mut Input,
    layout: Layout,
    settings: &Settings,
) -> Result<(Stream, Option<PassedEntries>), Fault> {
    let node_count = input.length()?;
    // In the oldest layout, the groups cannot be read without the entries.
    if node_count <= FEW_NODES || layout < Layout::Counters {
        return Ok((read_nodes(input, node_count, layout, settings)?, None));
    }
    let offset = input.offset();
    input.tape = None;
    for _ in 0..node_count {
        input.string()?;
        input.string()?;
    }
    let len = input.length()?;
    let passed = PassedEntries {
        offset,
        node_count,
        len,
        counters: read_counters(input, layout, len)?,
    };
    input.tape = Some(BLANK_START.to_vec());
    let blank = (Entries::default(), Counters::default());
    Ok((read_rest(input, layout, blank, settings)?, Some(passed)))
}

impl PassedEntries {
    /// `input` starts at their offset.
    pub fn read(
        self,
        input: &mut Input,
        mut take: impl FnMut(StreamId, &[&[u8]]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (mut last_id, mut len) = (StreamId::MIN, 0);
        for _ in 0..self.node_count {
            node::Node::read(input)?.visit(input, last_id, |_, id, fields| {
                (last_id, len) = (id, len + 1);
                take(id, fields)
            })?;
        }
        require(len == self.len, super::WRONG_LENGTH)
    }
}
