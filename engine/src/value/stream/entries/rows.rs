//! Writes many entries of a packed block as RESP.
//!
//! Most of a row's RESP is the same in the whole block. So it is prepared as one *step* for each column
//! whose value varies: a piece that is copied, and then up to four digits.

use std::ops::Range;

use smallvec::SmallVec;

use super::block::Scan;
use super::codec::SAME;
use super::column::{Column, copy};
use super::id_text::IdText;
use super::packed::{Layout, Numbers, read_row, word_at};
use super::stage::{Buffer, PIECE, STAGE_BYTES, Stage};
use crate::value::stream::id::StreamId;

pub const ENTRY_HEADER: &[u8; 4] = b"*2\r\n";

struct Step {
    /// Where the column's index lies after a row's gap, and which bits from there on it has.
    bit: usize,
    mask: u64,
    /// The indexes that the piece is good for, and the number that the first of them ends in.
    first: u64,
    count: u64,
    low: u64,
    piece: [u8; PIECE],
    piece_len: u8,
    /// The fewest digits that follow it.
    width: u8,
    /// Where in it the last digit of the value's length is, and what that would be without them.
    length_at: u8,
    bare_length: u8,
    /// For any other index: the column, and the unchanging ones before it in the template's RESP.
    column: usize,
    lead: Range<usize>,
}

pub struct Rows<'a> {
    block: &'a [u8],
    layout: &'a Layout<'a>,
    /// Of the block's template.
    columns: &'a [Column],
    resp: &'a [u8],
    steps: SmallVec<[Step; 4]>,
    /// The unchanging columns after the last step.
    rest: Range<usize>,
}

impl<'a> Rows<'a> {
    pub fn new(
        block: &'a [u8],
        layout: &'a Layout<'a>,
        columns: &'a [Column],
        resp: &'a [u8],
    ) -> Option<Self> {
        let (mut steps, mut bit, mut start) = (SmallVec::new(), 0, 0);
        let (mut stage, mut text) = (Stage::new(), Vec::with_capacity(2 * PIECE));
        for (place, (column, values)) in columns.iter().zip(&layout.columns).enumerate() {
            let Numbers {
                mask,
                first,
                code,
                count,
            } = layout.commonest_numbers(values);
            if mask == 0 && count == 1 && code == SAME {
                continue;
            }
            let mut step = Step {
                bit,
                mask,
                first,
                count: 0,
                low: 0,
                piece: [0; _],
                piece_len: 0,
                width: 0,
                length_at: 0,
                bare_length: 0,
                column: place,
                lead: start..column.name.start,
            };
            if let Some(ending) = column.ending(code).filter(|_| count > 0) {
                text.clear();
                copy(resp, step.lead.clone(), &mut stage, &mut text);
                column.write_number(resp, code, &mut stage, &mut text)?;
                stage.flush(&mut text);
                let piece_len = text.len() - usize::from(ending.low_digits) - 2;
                if let Some(piece) = step.piece.get_mut(..piece_len) {
                    piece.copy_from_slice(&text[..piece_len]);
                    let length_at = text.len() - ending.len - "0\r\n\r\n".len();
                    (step.count, step.low) = (count.min(ending.count), ending.low);
                    (step.piece_len, step.width) = (piece_len as u8, ending.low_digits);
                    step.length_at = length_at as u8;
                    step.bare_length = text[length_at] - ending.low_digits;
                }
            }
            steps.push(step);
            (bit, start) = (bit + values.bits as usize, column.model.end + 2);
        }
        Some(Self {
            block,
            layout,
            columns,
            resp,
            steps,
            rest: start..resp.len() - PIECE,
        })
    }

    /// Writes the live entries of the scan up to `last`. After each, `goes_on` is given its ID and the
    /// length of `out`. Returns whether it has reached the end of the block.
    #[inline(always)]
    pub fn write(
        &self,
        Scan { outline, at, .. }: Scan,
        last: StreamId,
        out: &mut Vec<u8>,
        mut goes_on: impl FnMut(StreamId, usize) -> bool,
    ) -> bool {
        let mut buffer = [0; STAGE_BYTES];
        let (mut stage, mut id_text) = (Stage::over(&mut buffer), IdText::default());
        let (block, steps, mut id) = (self.block, self.steps.as_slice(), at.previous);
        let has_ended = (at.index..outline.count()).zip(at.offset as usize..).all(
            #[inline(always)]
            |(index, row)| {
                let Some(entry) = read_row(block, row, id) else {
                    return false;
                };
                id = entry.id;
                if outline.is_deleted(index) {
                    return true;
                } else if id.to_u128() > last.to_u128() {
                    return false;
                }
                stage.make_room(out);
                let start = out.len() + usize::from(stage.len());
                stage.put(ENTRY_HEADER, ENTRY_HEADER.len() as u8);
                id_text.stage(id, &mut stage, out);
                for step in steps {
                    let at = entry.body + step.bit;
                    let word = word_at(block, at);
                    let place =
                        word.map_or(u64::MAX, |it| (it & step.mask).wrapping_sub(step.first));
                    if place < step.count {
                        stage.make_room(out);
                        let length_at = stage.len() + step.length_at;
                        stage.put(&step.piece, step.piece_len);
                        let digits = stage.put_small_line(step.low + place, step.width);
                        *stage.byte_mut(length_at) = step.bare_length + digits;
                        continue;
                    }
                    if stage.lend(|it| self.write_any(step, at, it, out)).is_none() {
                        stage.flush(out);
                        out.truncate(start);
                        return false;
                    }
                }
                copy(self.resp, self.rest.clone(), &mut stage, out);
                goes_on(id, out.len() + usize::from(stage.len()))
            },
        );
        stage.flush(out);
        has_ended
    }

    /// Takes a step whose index is at the bit `at`, whatever its value.
    #[inline(never)]
    fn write_any(
        &self,
        step: &Step,
        mut at: usize,
        stage: &mut Stage<STAGE_BYTES, impl Buffer>,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let value = (self.layout).value(&self.layout.columns[step.column], self.block, &mut at)?;
        copy(self.resp, step.lead.clone(), stage, out);
        self.columns[step.column].write(self.resp, value, stage, out)
    }
}
