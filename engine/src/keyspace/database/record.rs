//! A key's name and value, in 40 bytes. A short name and a short string need no more than that.

use std::ops::Deref;

use crate::base::SlimBox;
use crate::keyspace::Value;

const INLINE_BYTES: usize = 18;

#[derive(Clone)]
pub struct Record {
    pub name: Name,
    /// When a command last used the key, in seconds since the server started. It wraps, so that a
    /// restored key can have been idle since before the start.
    pub used_s: u32,
    pub value: Value,
}

const _: () = assert!(size_of::<Record>() <= 40, "every key pays for this");

impl Record {
    pub fn memory_bytes(&self) -> usize {
        let name_bytes = match self.name.0 {
            Bytes::Inline(..) => 0,
            Bytes::Boxed(_) => self.name.len(),
        };
        size_of::<Self>() + name_bytes + self.value.memory_bytes()
    }
}

pub struct Name(Bytes);

enum Bytes {
    Inline(u8, [u8; INLINE_BYTES]),
    Boxed(SlimBox<[u8]>),
}

impl From<&[u8]> for Name {
    #[inline]
    fn from(name: &[u8]) -> Self {
        let mut bytes = [0; INLINE_BYTES];
        Self(match bytes.get_mut(..name.len()) {
            Some(start) => {
                start.copy_from_slice(name);
                Bytes::Inline(name.len() as u8, bytes)
            }
            None => Bytes::Boxed(SlimBox(name.into())),
        })
    }
}

impl Clone for Name {
    fn clone(&self) -> Self {
        Self::from(&**self)
    }
}

impl Deref for Name {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Bytes::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Bytes::Boxed(boxed) => boxed,
        }
    }
}
