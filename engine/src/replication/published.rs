//! Published messages on their way from one host to another.
//!
//! A message is a byte with 1 if it is sharded, plus 2 if it is a last value; in that case the
//! version of the rules that say so; and then its channel and its payload as bytes.

use crate::disk::wire::{Input, put_bytes, put_number};

const SHARDED: u8 = 1;
const KEPT: u8 = 2;

pub struct Published<'a> {
    pub is_sharded: bool,
    /// The version of the rules by which it is a last value, or 0. A message may overtake the
    /// entry that sets its policy.
    pub kept_by: u64,
    pub channel: &'a [u8],
    pub payload: &'a [u8],
}

impl<'a> Published<'a> {
    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(u8::from(self.is_sharded) * SHARDED + u8::from(self.kept_by > 0) * KEPT);
        if self.kept_by > 0 {
            put_number(out, self.kept_by);
        }
        put_bytes(out, self.channel);
        put_bytes(out, self.payload);
    }

    pub fn read_all(bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut input = Input(bytes);
        std::iter::from_fn(move || {
            let bits = input.byte().ok()?;
            Some(Self {
                is_sharded: bits & SHARDED != 0,
                kept_by: match bits & KEPT {
                    0 => 0,
                    _ => input.number().ok()?,
                },
                channel: input.bytes().ok()?,
                payload: input.bytes().ok()?,
            })
        })
    }

    pub fn count(bytes: &'a [u8]) -> u64 {
        Self::read_all(bytes).count() as u64
    }
}
