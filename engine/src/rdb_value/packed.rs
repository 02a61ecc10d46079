//! Listpacks, and the forms that came before them: runs of strings and integers in one string.

use super::fault::{Fault, require};
use super::input::Input;

const END: u8 = 0xFF;
/// A header that gives this count has lost track.
const UNCOUNTED: u16 = u16::MAX;
const MALFORMED: &str = "a listpack, ziplist, zipmap or intset is malformed";

#[derive(Clone, Copy)]
pub enum Item<'a> {
    Bytes(&'a [u8]),
    Integer(i64),
}

impl Item<'_> {
    /// The bytes that the client sent. Only a number's shortest spelling is stored as an integer.
    pub fn text<'t>(&'t self, digits: &'t mut itoa::Buffer) -> &'t [u8] {
        match *self {
            Self::Bytes(bytes) => bytes,
            Self::Integer(integer) => digits.format(integer).as_bytes(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Packing {
    Listpack,
    Ziplist,
    Zipmap,
    Intset,
}

impl Packing {
    /// `bytes` came from `input`, which must allow for the list of items while that is kept.
    pub fn unpack<'a>(self, bytes: &'a [u8], input: &Input) -> Result<Vec<Item<'a>>, Fault> {
        let rest = Rest {
            bytes,
            max_items: (input.growth_bytes() / size_of::<Item>() as u64) as usize,
        };
        match self {
            Self::Listpack => listpack(rest),
            Self::Ziplist => ziplist(rest),
            Self::Zipmap => zipmap(rest),
            Self::Intset => intset(rest),
        }
    }
}

/// The size (4 bytes) and the count (2); each item, then its size; `END`.
fn listpack(mut rest: Rest<'_>) -> Result<Vec<Item<'_>>, Fault> {
    rest.pass_total_size()?;
    let count = u16::from_le_bytes(rest.array()?);
    rest.items(count, |rest| {
        let before = rest.bytes.len();
        let item = rest.listpack_item()?;
        rest.pass_size(before - rest.bytes.len())?;
        Ok(item)
    })
}

/// The size (4 bytes), the last item's offset (4) and the count (2); each item, after the size of
/// the one before it; `END`.
fn ziplist(mut rest: Rest<'_>) -> Result<Vec<Item<'_>>, Fault> {
    rest.pass_total_size()?;
    rest.take(4)?;
    let count = u16::from_le_bytes(rest.array()?);
    rest.items(count, |rest| {
        if rest.byte()? == 0xFE {
            rest.take(4)?;
        }
        rest.ziplist_item()
    })
}

/// A count of pairs that means little (1 byte); each name, and each value with the unused bytes
/// after it; `END`.
fn zipmap(mut rest: Rest<'_>) -> Result<Vec<Item<'_>>, Fault> {
    rest.byte()?;
    let mut is_value = true;
    rest.items(UNCOUNTED, |rest| {
        is_value = !is_value;
        let len = match rest.byte()? {
            0xFE => u32::from_le_bytes(rest.array()?),
            END => return Err(Fault::Damage(MALFORMED)),
            len => len.into(),
        };
        let unused = if is_value { rest.byte()? } else { 0 };
        let item = Item::Bytes(rest.take(len as usize)?);
        rest.take(unused.into()).map(|_| item)
    })
}

/// The width (4 bytes) and the count (4); the integers.
fn intset(mut rest: Rest<'_>) -> Result<Vec<Item<'_>>, Fault> {
    let width = u32::from_le_bytes(rest.array()?) as usize;
    let count = u32::from_le_bytes(rest.array()?) as usize;
    require(
        matches!(width, 2 | 4 | 8) && rest.bytes.len() == width * count,
        MALFORMED,
    )?;
    if count > rest.max_items {
        return Err(Fault::TooLarge);
    }
    (0..count).map(|_| rest.integer(width)).collect()
}

struct Rest<'a> {
    bytes: &'a [u8],
    max_items: usize,
}

impl<'a> Rest<'a> {
    fn pass_total_size(&mut self) -> Result<(), Fault> {
        let size = self.bytes.len();
        require(
            u32::from_le_bytes(self.array()?) as usize == size,
            MALFORMED,
        )
    }

    fn items(
        mut self,
        count: u16,
        mut next: impl FnMut(&mut Self) -> Result<Item<'a>, Fault>,
    ) -> Result<Vec<Item<'a>>, Fault> {
        let mut items = Vec::new();
        while self.bytes != [END] {
            if items.len() == self.max_items {
                return Err(Fault::TooLarge);
            }
            items.push(next(&mut self)?);
        }
        require(
            count == UNCOUNTED || items.len() == usize::from(count),
            MALFORMED,
        )?;
        Ok(items)
    }

    fn listpack_item(&mut self) -> Result<Item<'a>, Fault> {
        let first = self.byte()?;
        let len = match first {
            0x00..=0x7F => return Ok(Item::Integer(first.into())),
            0x80..=0xBF => (first & 0x3F).into(),
            0xC0..=0xDF => {
                let thirteen_bits = i16::from_be_bytes([first, self.byte()?]) << 3 >> 3;
                return Ok(Item::Integer(thirteen_bits.into()));
            }
            0xE0..=0xEF => u16::from_be_bytes([first & 0x0F, self.byte()?]).into(),
            0xF0 => u32::from_le_bytes(self.array()?),
            0xF1 => return self.integer(2),
            0xF2 => return self.integer(3),
            0xF3 => return self.integer(4),
            0xF4 => return self.integer(8),
            _ => return Err(Fault::Damage(MALFORMED)),
        };
        self.take(len as usize).map(Item::Bytes)
    }

    /// The size has seven bits a byte, highest first, and may start with a needless zero.
    fn pass_size(&mut self, size: usize) -> Result<(), Fault> {
        let mut found = 0;
        for _ in 0..5 {
            found = found << 7 | usize::from(self.byte()? & 0x7F);
            if found == size {
                return Ok(());
            }
        }
        Err(Fault::Damage(MALFORMED))
    }

    fn ziplist_item(&mut self) -> Result<Item<'a>, Fault> {
        let first = self.byte()?;
        let len = match first {
            0x00..=0x3F => first.into(),
            0x40..=0x7F => u16::from_be_bytes([first & 0x3F, self.byte()?]).into(),
            0x80 => u32::from_be_bytes(self.array()?),
            0xC0 => return self.integer(2),
            0xD0 => return self.integer(4),
            0xE0 => return self.integer(8),
            0xF0 => return self.integer(3),
            0xF1..=0xFD => return Ok(Item::Integer((first - 0xF1).into())),
            0xFE => return self.integer(1),
            _ => return Err(Fault::Damage(MALFORMED)),
        };
        self.take(len as usize).map(Item::Bytes)
    }

    /// Signed and little-endian.
    fn integer(&mut self, width: usize) -> Result<Item<'a>, Fault> {
        let mut bytes = [0; 8];
        bytes[8 - width..].copy_from_slice(self.take(width)?);
        let integer = i64::from_le_bytes(bytes) >> (8 * (8 - width));
        Ok(Item::Integer(integer))
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8], Fault> {
        self.bytes.split_off(..len).ok_or(Fault::Damage(MALFORMED))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        Ok(self.take(N)?.try_into().expect("N bytes were taken"))
    }

    fn byte(&mut self) -> Result<u8, Fault> {
        self.array().map(u8::from_le_bytes)
    }
}
