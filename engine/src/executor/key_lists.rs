//! One shard's keys of split commands, each with its value or ID if it has one.
//!
//! Commands in a row that are answered by key may share a *list*, so a shard prepares once for all
//! their keys. A key is stored as its tag, a byte for the length of each of its `N` arguments, and
//! then the arguments. A long one has its length in front of it.

use crate::base::prefetch;

/// Arguments up to this length are copied with their neighbours at a fixed length, which needs no call.
const SHORT_LEN: usize = 32;
/// Room for any key whose arguments are all short.
const ROOM_BYTES: usize = 128;
const LONG: u8 = u8::MAX;
/// An emptied buffer keeps at most this much room.
const RETAINED_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub struct KeyLists {
    /// What follows `len` is room.
    bytes: Vec<u8>,
    len: usize,
    starts: Vec<usize>,
}

impl KeyLists {
    pub fn begin(&mut self) {
        if self.starts.is_empty() {
            prefetch::start_of(&self.bytes);
        }
        self.starts.push(self.len);
    }

    /// Adds a key to the last list. Keys of one command have the same `tag`, and `args` lie in `input`.
    #[inline(always)]
    pub fn push<const N: usize>(&mut self, tag: u8, args: [&[u8]; N], input: &[u8]) {
        prefetch::ahead_in(&self.bytes, self.len);
        if self.push_short(tag, args, input).is_none() {
            self.push_any(tag, &args);
        }
    }

    #[inline(always)]
    fn push_short<const N: usize>(
        &mut self,
        tag: u8,
        args: [&[u8]; N],
        input: &[u8],
    ) -> Option<()> {
        let room = self.bytes.get_mut(self.len..)?;
        let (room, mut end) = (room.first_chunk_mut::<ROOM_BYTES>()?, 1 + N);
        room[0] = tag;
        for (index, arg) in args.into_iter().enumerate() {
            let start = arg.as_ptr().addr().wrapping_sub(input.as_ptr().addr());
            let padded = input.get(start..).filter(|_| arg.len() <= SHORT_LEN)?;
            room[end..end + SHORT_LEN].copy_from_slice(padded.get(..SHORT_LEN)?);
            room[1 + index] = arg.len() as u8;
            end += arg.len();
        }
        self.len += end;
        Some(())
    }

    #[inline(never)]
    fn push_any(&mut self, tag: u8, args: &[&[u8]]) {
        let len_byte = |arg: &[u8]| u8::try_from(arg.len()).unwrap_or(LONG);
        self.put(&[tag]);
        args.iter().for_each(|arg| self.put(&[len_byte(arg)]));
        for arg in args {
            if len_byte(arg) == LONG {
                self.put(&arg.len().to_le_bytes());
            }
            self.put(arg);
        }
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        let end = self.len + bytes.len();
        if self.bytes.len() < end + ROOM_BYTES {
            self.bytes.truncate(self.len);
            self.bytes.extend_from_slice(bytes);
            self.bytes.resize(end + 8 * ROOM_BYTES, 0);
        } else {
            self.bytes[self.len..end].copy_from_slice(bytes);
        }
        self.len = end;
    }

    pub fn prefetch_for_reading(&self) {
        prefetch::for_reading(&self.starts);
        prefetch::for_reading(&self.bytes[..self.len]);
    }

    pub fn iter(&self) -> impl Iterator<Item = KeyList<'_>> {
        let ends = self.starts.iter().skip(1).chain([&self.len]);
        (self.starts.iter().zip(ends)).map(|(&start, &end)| KeyList(&self.bytes[start..end]))
    }

    pub fn clear(&mut self) {
        if self.bytes.len() > RETAINED_BYTES {
            *self = Self::default();
        }
        self.len = 0;
        self.starts.clear();
    }
}

pub struct KeyList<'a>(&'a [u8]);

impl<'a> KeyList<'a> {
    /// The next key's tag and arguments.
    #[inline(always)]
    pub fn pop<const N: usize>(&mut self) -> Option<(u8, [&'a [u8]; N])> {
        let (&tag, rest) = self.0.split_first()?;
        let (lens, mut rest) = rest.split_first_chunk::<N>().expect("a key is whole");
        let mut args = [&[][..]; N];
        for (arg, &byte) in args.iter_mut().zip(lens) {
            let mut len = usize::from(byte);
            if byte == LONG {
                std::hint::cold_path();
                let (word, after) = rest.split_first_chunk().expect("a key is whole");
                (len, rest) = (usize::from_le_bytes(*word), after);
            }
            (*arg, rest) = rest.split_at(len);
        }
        self.0 = rest;
        Some((tag, args))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_of_any_length_and_at_any_place_in_the_input_come_back() {
        let input = Vec::from_iter((0..700_u32).map(|it| (it * 7) as u8));
        let args_of = |len: usize| [&input[len..2 * len], &input[700 - len % 40..]];
        let mut lists = KeyLists::default();
        for _ in 0..2 {
            for len in 0..300 {
                lists.begin();
                lists.push(1, args_of(len), &input);
                lists.push(2, [&input[..len % 35], &input[3..3 + len]], &input);
            }
            assert_eq!(lists.iter().count(), 300);
            for (len, mut list) in lists.iter().enumerate() {
                assert_eq!(list.pop(), Some((1, args_of(len))));
                assert_eq!(
                    list.pop(),
                    Some((2, [&input[..len % 35], &input[3..3 + len]]))
                );
                assert_eq!(list.pop::<2>(), None);
            }
            lists.clear();
        }
    }
}
