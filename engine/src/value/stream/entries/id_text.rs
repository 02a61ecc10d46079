//! Writing IDs as bulk strings.

use super::stage::{Buffer, E4, STAGE_BYTES, Stage, write_bulk};
use crate::value::stream::id::StreamId;

/// The times whose IDs have 11 to 19 characters, if their sequence number has up to four digits.
const USUAL_MS: std::ops::Range<u64> = 100_000_000..100_000_000_000_000;
const HEADER: &[u8; 5] = b"$10\r\n";
const LENGTH_AT: u8 = 2;
const TEXT_BYTES: usize = 32;

/// An ID's bulk string as far as the dash. The next ID mostly starts the same way.
#[derive(Default)]
pub struct IdText {
    /// Zero unless it is one of the usual times.
    ms: u64,
    len: u8,
    /// The last digit of the string's length, without the sequence number.
    bare_length: u8,
    bytes: [u8; TEXT_BYTES],
}

impl IdText {
    #[inline(always)]
    pub fn write(&mut self, id: StreamId, out: &mut Vec<u8>) {
        if !self.turn_to(id) {
            return write_unusual(id, out);
        }
        // Staged in place: a copy so soon after the small stores would have to wait for them.
        let start = out.len();
        out.extend_from_slice(&[0; TEXT_BYTES]);
        let buffer = (&mut out[start..start + TEXT_BYTES]).try_into();
        let mut stage = Stage::<TEXT_BYTES, _>::over(buffer.expect("it was just added"));
        self.put(id, &mut stage);
        let len = usize::from(stage.len());
        out.truncate(start + len);
    }

    /// Adds the ID to a stage that is flushed to `out`.
    #[inline(always)]
    pub(super) fn stage(
        &mut self,
        id: StreamId,
        stage: &mut Stage<STAGE_BYTES, impl Buffer>,
        out: &mut Vec<u8>,
    ) {
        if self.turn_to(id) {
            self.put(id, stage);
        } else {
            stage.flush(out);
            write_unusual(id, out);
        }
    }

    /// Returns whether [`Self::put`] can write this ID.
    #[inline(always)]
    fn turn_to(&mut self, id: StreamId) -> bool {
        id.seq < E4 && ((id.ms == self.ms && id.ms != 0) || self.rewrite(id.ms))
    }

    #[inline(never)]
    fn rewrite(&mut self, ms: u64) -> bool {
        if !USUAL_MS.contains(&ms) {
            return false;
        }
        let mut stage = Stage::over(&mut self.bytes);
        stage.put(HEADER, HEADER.len() as u8);
        stage.put_ms(ms);
        stage.put(b"-", 1);
        (self.ms, self.len) = (ms, stage.len());
        self.bare_length = b'0' + self.len - HEADER.len() as u8 - 10;
        true
    }

    #[inline(always)]
    fn put<const N: usize>(&self, id: StreamId, stage: &mut Stage<N, impl Buffer<N>>) {
        let length_at = stage.len() + LENGTH_AT;
        stage.put(&self.bytes, self.len);
        let digits = stage.put_small_line(id.seq, 1);
        *stage.byte_mut(length_at) = self.bare_length + digits;
    }
}

#[inline(never)]
fn write_unusual(id: StreamId, out: &mut Vec<u8>) {
    let (mut ms, mut seq) = (itoa::Buffer::new(), itoa::Buffer::new());
    let parts = [ms.format(id.ms), "-", seq.format(id.seq)];
    write_bulk(out, parts.map(str::as_bytes));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_any_width_are_written_as_they_print() {
        let (mut rng, mut text) = (fastrand::Rng::with_seed(1), IdText::default());
        let edges = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        for ms in edges.chain([u64::MAX]) {
            for _ in 0..200 {
                let (id, mut out) = (StreamId::new(ms, rng.u64(..) >> rng.u32(..64)), Vec::new());
                text.write(id, &mut out);
                let printed = id.to_string();
                assert_eq!(
                    out,
                    format!("${}\r\n{printed}\r\n", printed.len()).as_bytes()
                );
            }
        }
    }
}
