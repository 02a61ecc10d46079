//! One shard's keys of split commands, each with its value or ID if it has one.
//!
//! Commands in a row that are answered by key may share a *list*, so a shard prepares once for all
//! their keys. A key is stored as its tag, a byte for the length of each of its `N` arguments, and
//! then the arguments. A long one has its length in front of it.

use crate::base::padded::PaddedBytes;
use crate::base::prefetch;

/// Arguments up to this length are copied with their neighbours at a fixed length, which needs no call.
const SHORT_LEN: usize = 32;
/// The most that a key with short arguments takes.
const SHORT_KEY_BYTES: usize = 3 + 2 * SHORT_LEN;
/// About what one command adds to a list.
const USUAL_BYTES: usize = 128;
const LONG: u8 = u8::MAX;
/// An emptied buffer keeps room for at most so many lists.
const RETAINED_LISTS: usize = 4096;

#[derive(Default)]
pub struct KeyLists {
    bytes: PaddedBytes,
    starts: Vec<usize>,
}

impl KeyLists {
    pub fn begin(&mut self) {
        self.starts.push(self.bytes.len());
    }

    /// Adds keys to the last list. Those of one command have the same `tag`. They lie in `input`.
    #[inline(always)]
    pub fn extend<'a, const N: usize>(
        &mut self,
        tag: u8,
        keys: impl IntoIterator<Item = [&'a [u8]; N]>,
        input: &[u8],
    ) {
        let (mut room, mut len) = (self.bytes.room(USUAL_BYTES), 0);
        for key in keys {
            if let Some(key_len) = write_short(&mut room[len..], tag, key, input) {
                len += key_len;
            } else {
                std::hint::cold_path();
                self.bytes.advance(len);
                self.push_any(tag, key);
                (room, len) = (self.bytes.room(0), 0);
            }
        }
        self.bytes.advance(len);
    }

    #[inline(always)]
    fn push_any<const N: usize>(&mut self, tag: u8, args: [&[u8]; N]) {
        let lens = args.map(|arg| u8::try_from(arg.len()).unwrap_or(LONG));
        self.bytes.extend(&[tag]);
        self.bytes.extend(&lens);
        for (arg, len) in args.into_iter().zip(lens) {
            if len == LONG {
                self.bytes.extend(&arg.len().to_ne_bytes());
            }
            self.bytes.extend(arg);
        }
    }

    pub fn prefetch_for_writing(&self) {
        prefetch::before_writing(self.bytes.padded());
    }

    pub fn prefetch_for_reading(&self) {
        prefetch::before_reading(&self.starts);
        prefetch::before_reading(self.bytes.as_slice());
    }

    pub fn iter(&self) -> impl Iterator<Item = KeyList<'_>> {
        let bytes = self.bytes.as_slice();
        let ends = self.starts.iter().skip(1).copied().chain([bytes.len()]);
        (self.starts.iter().zip(ends)).map(|(&start, end)| KeyList(&bytes[start..end]))
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.starts.clear();
        self.starts.shrink_to(RETAINED_LISTS);
    }
}

/// Returns how much of the room the key has taken, unless it has to be written with more care.
#[inline(always)]
fn write_short<const N: usize>(
    room: &mut [u8],
    tag: u8,
    args: [&[u8]; N],
    input: &[u8],
) -> Option<usize> {
    let (room, mut end) = (room.first_chunk_mut::<SHORT_KEY_BYTES>()?, 1 + N);
    room[0] = tag;
    for (index, arg) in args.into_iter().enumerate() {
        let start = arg.as_ptr().addr().wrapping_sub(input.as_ptr().addr());
        let padded = input.get(start..).filter(|_| arg.len() <= SHORT_LEN)?;
        let (front, back) = padded.get(..SHORT_LEN)?.split_at(SHORT_LEN / 2);
        room[end..][..front.len()].copy_from_slice(front);
        if arg.len() > front.len() {
            room[end + front.len()..][..back.len()].copy_from_slice(back);
        }
        room[1 + index] = arg.len() as u8;
        end += arg.len();
    }
    Some(end)
}

pub struct KeyList<'a>(&'a [u8]);

impl<'a> KeyList<'a> {
    /// The next key's tag and arguments.
    #[inline(always)]
    pub fn pop<const N: usize>(&mut self) -> Option<(u8, [&'a [u8]; N])> {
        let (&tag, rest) = self.0.split_first()?;
        prefetch::while_reading(rest, 1);
        let (lens, mut rest) = rest.split_first_chunk::<N>().expect("a key is whole");
        let mut args = [&[][..]; N];
        for (arg, &byte) in args.iter_mut().zip(lens) {
            let mut len = usize::from(byte);
            if byte == LONG {
                std::hint::cold_path();
                let (word, after) = rest.split_first_chunk().expect("a key is whole");
                (len, rest) = (usize::from_ne_bytes(*word), after);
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
                lists.extend(1, [args_of(len); 12], &input);
                lists.extend(2, [[&input[..len % 35], &input[3..3 + len]]; 12], &input);
            }
            assert_eq!(lists.iter().count(), 300);
            for (len, mut list) in lists.iter().enumerate() {
                for wanted in [
                    (1, args_of(len)),
                    (2, [&input[..len % 35], &input[3..3 + len]]),
                ] {
                    (0..12).for_each(|_| assert_eq!(list.pop(), Some(wanted)));
                }
                assert_eq!(list.pop::<2>(), None);
            }
            lists.clear();
        }
    }
}
