//! One node of a stream: a base ID, and a listpack of entries.
//!
//! | part | items |
//! | --- | --- |
//! | head | live entries, deleted entries, the count of shared names, those names, 0 |
//! | entry with the shared names | flags, rise in `ms`, rise in `seq`, the values, its size |
//! | other entry | flags, rise in `ms`, rise in `seq`, the count of pairs, the pairs, its size |

use smallvec::SmallVec;

use crate::rdb_value::fault::{Fault, require};
use crate::rdb_value::input::Input;
use crate::rdb_value::packed::{Item, Packing};
use crate::value::stream::StreamId;
use crate::value::stream::entries::{BlockLimits, Entries};

const IS_DELETED: i64 = 1;
pub const HAS_SHARED_NAMES: i64 = 2;
const MALFORMED: &str = "a node of a stream is malformed";

pub fn read(input: &mut Input, entries: &mut Entries, limits: BlockLimits) -> Result<(), Fault> {
    let (node, last_id) = (Node::read(input)?, entries.last_id());
    // Shared names can make a node's entries far larger than its bytes.
    let mut allowed_bytes = entries.memory_bytes() + node.bytes.len();
    node.visit(
        input,
        last_id.unwrap_or(StreamId::MIN),
        |input, id, fields| {
            entries.append(id, fields, limits);
            let excess_bytes = entries.memory_bytes().saturating_sub(allowed_bytes);
            allowed_bytes += excess_bytes;
            input.grow(excess_bytes as u64)
        },
    )
}

pub struct Node {
    base: StreamId,
    bytes: Vec<u8>,
}

impl Node {
    pub fn read(input: &mut Input) -> Result<Self, Fault> {
        let base = input.string()?.try_into();
        let base = u128::from_be_bytes(base.map_err(|_| Fault::Damage(MALFORMED))?);
        let (base, bytes) = (StreamId::from_u128(base), input.string()?);
        Ok(Self { base, bytes })
    }

    /// Shows `take` each live entry. They must come after `last_id`.
    pub fn visit(
        &self,
        input: &mut Input,
        mut last_id: StreamId,
        mut take: impl FnMut(&mut Input, StreamId, &[&[u8]]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (base, items) = (self.base, Packing::Listpack.unpack(&self.bytes, input)?);
        let mut rest = Rest(&items);
        // The stream's length is checked as a whole, so the node's own counts are not needed.
        rest.take(2)?;
        let names = rest.counted(1)?;
        require(rest.integer()? == 0, MALFORMED)?;

        let (mut fields, mut digits) = (Vec::new(), Vec::new());
        while !rest.0.is_empty() {
            let flags = rest.integer()?;
            let id = StreamId::new(
                base.ms.wrapping_add_signed(rest.integer()?),
                base.seq.wrapping_add_signed(rest.integer()?),
            );
            fields.clear();
            if flags & HAS_SHARED_NAMES == 0 {
                fields.extend(rest.counted(2)?);
            } else {
                let pairs = names.iter().zip(rest.take(names.len())?);
                fields.extend(pairs.flat_map(|(name, value)| [*name, *value]));
            }
            let _size = rest.integer()?;
            if flags & IS_DELETED == 0 {
                require(id > last_id, "a stream's entries are out of order")?;
                require(!fields.is_empty(), "an entry has no fields")?;
                digits.resize_with(fields.len(), itoa::Buffer::new);
                let texts = fields.iter().zip(&mut digits);
                let texts: SmallVec<[_; 32]> =
                    texts.map(|(item, digits)| item.text(digits)).collect();
                take(input, id, &texts)?;
                last_id = id;
            }
        }
        Ok(())
    }
}

struct Rest<'a>(&'a [Item<'a>]);

impl<'a> Rest<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [Item<'a>], Fault> {
        self.0.split_off(..len).ok_or(Fault::Damage(MALFORMED))
    }

    fn integer(&mut self) -> Result<i64, Fault> {
        match self.take(1)? {
            [Item::Integer(integer)] => Ok(*integer),
            _ => Err(Fault::Damage(MALFORMED)),
        }
    }

    /// A count, and then `each` times as many items.
    fn counted(&mut self, each: usize) -> Result<&'a [Item<'a>], Fault> {
        let count = usize::try_from(self.integer()?).unwrap_or(usize::MAX);
        self.take(count.saturating_mul(each))
    }
}
