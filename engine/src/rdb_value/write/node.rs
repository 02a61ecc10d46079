//! Writes one block of a stream as one node. `stream/node.rs` describes the form.

use ringtide_resp::{Token, token};

use super::Slice;
use super::listpack::{Listpack, Sizes};
use crate::rdb_value::stream::HAS_SHARED_NAMES;
use crate::value::stream::StreamId;
use crate::value::stream::entries::Entries;

/// The block is in memory, and its first live entry is `first`.
pub fn write(slice: &mut Slice, entries: &Entries, first: StreamId, sizes: Sizes) {
    let mut resp = Vec::new();
    let ids = entries.write_block(first, &mut resp);
    let (mut rest, mut pack) = (&resp[..], Listpack::new(sizes));
    let (mut names, mut fields) = (Vec::new(), Vec::new());
    for &id in &ids {
        read_fields(&mut rest, &mut fields);
        let own_names = fields.iter().copied().step_by(2);
        let pairs = fields.len() as i64 / 2;
        if id == first {
            names.extend(own_names.clone());
            [ids.len() as i64, 0, pairs]
                .into_iter()
                .for_each(|it| pack.integer(it));
            names.iter().for_each(|name| pack.string(name));
            pack.integer(0);
        }
        let shares_names = own_names.eq(names.iter().copied());
        pack.integer(if shares_names { HAS_SHARED_NAMES } else { 0 });
        pack.integer(id.ms.wrapping_sub(first.ms).cast_signed());
        pack.integer(id.seq.wrapping_sub(first.seq).cast_signed());
        if shares_names {
            fields[1..].iter().step_by(2).for_each(|it| pack.string(it));
            pack.integer(3 + pairs);
        } else {
            pack.integer(pairs);
            fields.iter().for_each(|it| pack.string(it));
            pack.integer(4 + 2 * pairs);
        }
    }
    slice.string(&first.to_u128().to_be_bytes());
    slice.string(&pack.finish());
}

/// Takes `[id, [name, value, …]]` off the front of `resp`.
fn read_fields<'a>(resp: &mut &'a [u8], fields: &mut Vec<&'a [u8]>) {
    let mut next = || {
        let (token, len) = token(resp).ok().flatten().expect("an entry is whole");
        *resp = &resp[len..];
        token
    };
    let (_, _, Token::Array(len)) = (next(), next(), next()) else {
        panic!("an entry has an array of fields")
    };
    fields.clear();
    fields.extend((0..len).map(|_| match next() {
        Token::Bulk(field) => field,
        _ => panic!("a field is a string"),
    }));
}
