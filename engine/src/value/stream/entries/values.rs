//! Reading the value of one field, without writing the rest of each entry.

use ringtide_resp::{Protocol, Writer};

use super::Entries;
use super::codec::{Codes, LIKE_FIRST, SAME, SPELLED_OUT, SPLICE};
use super::column::Column;
use super::packed::{Layout, Value, is_packed};
use super::read::Reader;
use super::stage::{PIECE, Stage};
use crate::value::stream::id::StreamId;

/// Finds the value that entries have for one field, fastest in ascending order.
pub struct Values<'a> {
    reader: Reader<'a>,
    field: &'a [u8],
    /// The block and the form of the template that was used last.
    template: (&'a [u8], u64),
    /// How many pairs come before the field in that template, if it has the field.
    column: Option<(usize, Column)>,
    /// For a packed block, with the bit at which the field's index lies in a row.
    layout: Layout<'a>,
    index_at: usize,
    /// The template's value as RESP, and a [`PIECE`] of padding.
    model: Vec<u8>,
    stage: Stage,
    written: Vec<u8>,
}

impl Entries {
    pub fn values<'a>(&'a self, field: &'a [u8]) -> Values<'a> {
        Values {
            reader: self.reader(),
            field,
            template: (&[], SPELLED_OUT),
            column: None,
            layout: Layout::default(),
            index_at: 0,
            model: Vec::new(),
            stage: Stage::new(),
            written: Vec::new(),
        }
    }
}

impl<'a> Values<'a> {
    /// The first value of the field, if the entry is there and has one. It must not be cold.
    #[inline]
    pub fn of(&mut self, id: StreamId) -> Option<&[u8]> {
        let (block, rows, entry) = self.reader.find_warm(id)?;
        let (code, codes) = if is_packed(block) {
            if self.turns_to(block, LIKE_FIRST) {
                self.column = self.load_layout(block, rows);
            }
            let values = &self.layout.columns[self.column.as_ref()?.0];
            let mut at = entry.body + self.index_at;
            match self.layout.value(values, block, &mut at)? {
                Value::Number(code) => (code, Codes { block: &[], at: 0 }),
                Value::Text(mut codes) => (codes.varint()?, codes),
            }
        } else {
            let (form, mut codes) = entry.open(block)?;
            if form == SPELLED_OUT {
                let pairs = usize::try_from(codes.varint()?).ok()?;
                return Some(find(self.field, pairs, &mut codes)?.1);
            }
            if self.turns_to(block, form) {
                self.column = Codes::of_template(codes.block, form).and_then(|(pairs, mut it)| {
                    prepare(find(self.field, pairs, &mut it), &mut self.model)
                });
            }
            for _ in 0..self.column.as_ref()?.0 {
                let code = next_code(&mut codes)?;
                if code & SPLICE != 0 {
                    codes.splice(code)?;
                }
            }
            (next_code(&mut codes)?, codes)
        };
        let (_, column) = self.column.as_ref()?;
        let (model, stage, out) = (&self.model[..], &mut self.stage, &mut self.written);
        out.clear();
        stage.clear();
        match code {
            SAME => return Some(&model[column.model.clone()]),
            _ if code & SPLICE == 0 => column.write_number(model, code, stage, out)?,
            _ => _ = column.write_splice(model, (code, codes), stage, out)?,
        }
        stage.flush(out);
        let mut start = "$0\r\n".len();
        while out[start - 1] != b'\n' {
            start += 1;
        }
        Some(&out[start..out.len() - 2])
    }

    /// Returns whether that is another template than before.
    #[inline]
    fn turns_to(&mut self, block: &'a [u8], form: u64) -> bool {
        let (old_block, old_form) = std::mem::replace(&mut self.template, (block, form));
        form != old_form || !std::ptr::eq(block, old_block)
    }

    fn load_layout(&mut self, block: &'a [u8], rows: u32) -> Option<(usize, Column)> {
        let mut found = None;
        self.layout.load(block, rows, |pairs, codes| {
            found = prepare(find(self.field, pairs, codes), &mut self.model);
            Some(())
        })?;
        self.index_at = self.layout.bits_of(found.as_ref()?.0);
        found
    }
}

/// Values past the end of an entry's body equal their models.
#[inline]
fn next_code(codes: &mut Codes) -> Option<u64> {
    match codes.is_empty() {
        true => Some(SAME),
        false => codes.varint(),
    }
}

/// Makes a column without a name of what [`find`] has found in a template.
fn prepare(found: Option<(usize, &[u8])>, model: &mut Vec<u8>) -> Option<(usize, Column)> {
    let (place, value) = found?;
    model.clear();
    Writer::new(model, Protocol::Resp2).bulk(value);
    let end = model.len() - 2;
    model.extend_from_slice(&[0; PIECE]);
    Some((place, Column::new(model, 0..0, end - value.len()..end)))
}

/// Steps over pairs that are spelled out. Returns the place and the value of the first with `field`.
fn find<'a>(field: &[u8], pairs: usize, codes: &mut Codes<'a>) -> Option<(usize, &'a [u8])> {
    let (block, mut found) = (codes.block, None);
    for place in 0..pairs {
        let (name, value) = (codes.literal()?, codes.literal()?);
        if found.is_none() && block[name] == *field {
            found = Some((place, &block[value]));
        }
    }
    found
}
