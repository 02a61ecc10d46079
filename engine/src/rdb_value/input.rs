//! The lengths and strings that all records are made of, and the checksum over them.
//!
//! | first byte | a length | a string |
//! | --- | --- | --- |
//! | `00xxxxxx` | 6 bits | that many bytes follow |
//! | `01xxxxxx` | 14 bits, big-endian | the same |
//! | `80`, `81` | 32 or 64 bits follow, big-endian | the same |
//! | `C0`, `C1`, `C2` | | the digits of a little-endian integer of 8, 16 or 32 bits |
//! | `C3` | | the packed length, the full length, and LZF data |

use std::io::{self, BufRead};

use crc::{CRC_64_REDIS, Crc, Digest, Table};

use super::fault::{Fault, require};
use crate::value::stream::entries::Entries;

pub(super) static CHECKSUM: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);

/// At best, three bytes of LZF stand for 264.
const MAX_LZF_RATIO: u64 = 88;

/// Is shown a stream's entries as they grow, with the bytes of the blocks that have just been sealed.
pub type Relief<'a> = &'a mut dyn FnMut(&mut Entries, u64) -> io::Result<()>;

pub struct Input<'a> {
    source: &'a mut dyn BufRead,
    digest: Option<Digest<'static, u64, Table<16>>>,
    offset: u64,
    /// By how much what is read may yet outgrow its bytes.
    growth_bytes: u64,
    /// While there is one, all that is read is copied to it.
    pub tape: Option<Vec<u8>>,
    /// It may take blocks out of memory.
    pub relief: Option<Relief<'a>>,
}

impl<'a> Input<'a> {
    /// For a file, whose checksum follows it.
    pub fn checksummed(source: &'a mut dyn BufRead) -> Self {
        Self {
            digest: Some(CHECKSUM.digest()),
            ..Self::limited(source, u64::MAX)
        }
    }

    pub fn limited(source: &'a mut dyn BufRead, growth_bytes: u64) -> Self {
        Self {
            source,
            digest: None,
            offset: 0,
            growth_bytes,
            tape: None,
            relief: None,
        }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Of all that has been read.
    pub fn checksum(&self) -> Option<u64> {
        self.digest.clone().map(Digest::<u64, Table<16>>::finalize)
    }

    fn cover(&mut self, bytes: &[u8]) {
        if let Some(tape) = &mut self.tape {
            tape.extend_from_slice(bytes);
        }
        if let Some(digest) = &mut self.digest {
            digest.update(bytes);
        }
    }

    pub(super) fn growth_bytes(&self) -> u64 {
        self.growth_bytes
    }

    /// Accounts for memory that no bytes of the source stand for.
    pub(super) fn grow(&mut self, bytes: u64) -> Result<(), Fault> {
        self.growth_bytes = self
            .growth_bytes
            .checked_sub(bytes)
            .ok_or(Fault::TooLarge)?;
        Ok(())
    }

    pub fn is_at_end(&mut self) -> Result<bool, Fault> {
        Ok(self.source.fill_buf()?.is_empty())
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let mut bytes = [0; N];
        self.source.read_exact(&mut bytes)?;
        self.cover(&bytes);
        self.offset += N as u64;
        Ok(bytes)
    }

    pub fn byte(&mut self) -> Result<u8, Fault> {
        self.array().map(u8::from_le_bytes)
    }

    /// In Unix milliseconds. A negative time, which stands for "never", is `None`.
    pub fn time_ms(&mut self) -> Result<Option<u64>, Fault> {
        Ok(i64::from_le_bytes(self.array()?).try_into().ok())
    }

    pub fn length(&mut self) -> Result<u64, Fault> {
        let first = self.byte()?;
        self.length_from(first)
    }

    pub fn string(&mut self) -> Result<Vec<u8>, Fault> {
        let integer: i32 = match self.byte()? {
            0xC0 => i8::from_le_bytes(self.array()?).into(),
            0xC1 => i16::from_le_bytes(self.array()?).into(),
            0xC2 => i32::from_le_bytes(self.array()?),
            0xC3 => return self.packed_string(),
            first => {
                let len = self.length_from(first)?;
                return self.bytes(len);
            }
        };
        Ok(itoa::Buffer::new().format(integer).into())
    }

    fn length_from(&mut self, first: u8) -> Result<u64, Fault> {
        Ok(match first {
            0x00..=0x3F => first.into(),
            0x40..=0x7F => u16::from_be_bytes([first & 0x3F, self.byte()?]).into(),
            0x80 => u32::from_be_bytes(self.array()?).into(),
            0x81 => u64::from_be_bytes(self.array()?),
            _ => return Err(Fault::Damage("a length has an unknown form")),
        })
    }

    /// Grows with what it has read, so a false length allocates nothing.
    pub(super) fn bytes(&mut self, len: u64) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::new();
        while let missing @ 1.. = len - bytes.len() as u64 {
            let buffered = self.source.fill_buf()?;
            if buffered.is_empty() {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
            let taken = missing.min(buffered.len() as u64) as usize;
            bytes.extend_from_slice(&buffered[..taken]);
            self.source.consume(taken);
            self.offset += taken as u64;
        }
        self.cover(&bytes);
        Ok(bytes)
    }

    fn packed_string(&mut self) -> Result<Vec<u8>, Fault> {
        const MISMATCH: &str = "a compressed string does not unpack to its length";
        let (packed_len, len) = (self.length()?, self.length()?);
        let packed = self.bytes(packed_len)?;
        require(len <= packed_len * MAX_LZF_RATIO, MISMATCH)?;
        self.grow(len.saturating_sub(packed_len))?;
        let mut bytes = vec![0; len as usize];
        let unpacked = lzf_rust::decompress(&packed, &mut bytes);
        require(unpacked.ok() == Some(bytes.len()), MISMATCH)?;
        Ok(bytes)
    }
}
