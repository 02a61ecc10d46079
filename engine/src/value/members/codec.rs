//! The stored form of entries. Each type gives the two kinds of part its own tags.
//!
//! ```text
//! members = PACKED | LEAF*
//! ```
//!
//! | part | body |
//! | --- | --- |
//! | `PACKED` | a byte: 0 for a listpack, 1 for integers, 2 for neither; entries as bytes |
//! | `LEAF` | the place of up to 64 entries, which take at most 8 KiB unless there is one |
//!
//! An entry is its name as bytes and its tail as bytes. In leaves, entries ascend by an order and
//! then by name. Unless a type says otherwise, the order is the top 53 bits of the name's XXH3-64.
//!
//! *Limits* are the numbers of entries, and of bytes in a name or a value, that a listpack may have.

use super::tree::{Leaf, OrderOf};
use super::{Body, Encoding, Entry, Extra, Limits, Map, Packed, Tree, hash};
use crate::disk::bulk::{Place, Source};
use crate::disk::wire::{Input, Malformed, put_bytes, put_number};
use crate::value::codec::{Field, Slice, UNKNOWN_PART};

#[derive(Clone, Copy)]
pub struct Tags {
    pub packed: u8,
    pub leaf: u8,
}

impl Field for Limits {
    #[inline]
    fn put(self, out: &mut Vec<u8>) {
        put_number(out, self.entries as u64);
        put_number(out, self.item_bytes as u64);
    }

    #[inline]
    fn read(input: &mut Input) -> Result<Self, Malformed> {
        Ok(Self {
            entries: input.narrow()?,
            item_bytes: input.narrow()?,
        })
    }
}

/// `written` counts entries. Returns whether all are written.
pub fn write(body: Body, tags: Tags, written: &mut usize, slice: &mut Slice) -> bool {
    if body.len() == 0 {
        // Only a damaged log leaves such a value. Its first part still has to say what type it is.
        slice
            .out
            .extend_from_slice(&[tags.packed, Encoding::Listpack as u8, 0]);
    }
    while *written < body.len() && slice.has_room() {
        match body {
            Body::Packed(packed) => {
                slice
                    .out
                    .extend_from_slice(&[tags.packed, packed.encoding() as u8]);
                put_bytes(slice.out, packed.bytes());
                *written = packed.len();
            }
            Body::Tree(tree) => {
                let (leaf, _) = tree.locate(*written).expect("some are left");
                slice.out.push(tags.leaf);
                slice
                    .place_with(leaf.home(), || leaf.to_bytes())
                    .write(slice.out);
                *written += leaf.len();
            }
        }
    }
    *written == body.len()
}

pub fn read_packed(input: &mut Input) -> Result<Packed, Malformed> {
    let encoding = Encoding::from_byte(input.byte()?).ok_or(Malformed("an encoding is unknown"))?;
    Packed::restore(encoding, input.bytes()?)
}

/// Reads one part of entries that are in the order of their names' hashes.
pub fn read_by_name<X: Extra>(
    map: &mut Map<X>,
    tags: Tags,
    tag: u8,
    input: &mut Input,
    source: &mut dyn Source,
) -> Result<(), Malformed> {
    if tag == tags.packed && map.len() == 0 {
        read_packed(input).map(|packed| *map = Map::Packed(packed))
    } else if tag == tags.leaf {
        read_leaf(
            input,
            source,
            |entry| Some(hash(entry.name)),
            map.tree_mut().0,
            |_| Ok(()),
        )
    } else {
        Err(UNKNOWN_PART)
    }
}

/// Adds a leaf to the tree, unless the source has given it up. `each` sees its entries first.
pub fn read_leaf(
    input: &mut Input,
    source: &mut dyn Source,
    order_of: OrderOf,
    tree: &mut Tree,
    each: impl FnMut(Entry) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    let place = Place::read(input)?;
    let Some(bytes) = source.load(place)? else {
        return Ok(());
    };
    let leaf = Leaf::restore(bytes, order_of)?;
    leaf.entries().try_for_each(each)?;
    leaf.home().set(place);
    tree.push_leaf(leaf)
}
