mod generate;
mod model;
mod packing;
mod stored;

use super::{BlockLimits, Direction, Entries};
use crate::value::stream::id::StreamId;

type Fields = Vec<Vec<u8>>;

const DEFAULT_LIMITS: BlockLimits = BlockLimits {
    max_entries: 100,
    max_bytes: 4096,
};

fn append(entries: &mut Entries, id: StreamId, fields: &Fields, limits: BlockLimits) {
    let fields: Vec<&[u8]> = fields.iter().map(Vec::as_slice).collect();
    entries.append(id, &fields, limits);
}

/// An entry's RESP, made without the code under test.
fn resp(id: StreamId, fields: &Fields) -> Vec<u8> {
    let id = id.to_string();
    let mut out = format!("*2\r\n${}\r\n{id}\r\n*{}\r\n", id.len(), fields.len()).into_bytes();
    for field in fields {
        out.extend_from_slice(format!("${}\r\n", field.len()).as_bytes());
        out.extend_from_slice(field);
        out.extend_from_slice(b"\r\n");
    }
    out
}

fn write_all(entries: &Entries) -> Vec<u8> {
    let (first, last, mut out) = (StreamId::MIN, StreamId::MAX, Vec::new());
    entries.write_range(first, last, Direction::Forward, u64::MAX, &mut out, drop);
    out
}
