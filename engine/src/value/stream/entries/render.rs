//! Writes the entries of a block as RESP.

use std::ops::Range;

use ringtide_resp::{Protocol, Writer};

use super::block::View;
use super::codec::{Codes, Entry, SAME, SPELLED_OUT, SPLICE};
use super::column::{Column, copy};
use super::encode::MAX_TEMPLATES;
use super::id_text::IdText;
use super::packed::{Layout, is_packed};
use super::rows::{ENTRY_HEADER, Rows};
use super::stage::{PIECE, Stage};

/// An entry's array of names and values, already in RESP, so that most of the entries that follow
/// it are copied.
#[derive(Default)]
struct Template {
    form: u64,
    columns: Vec<Column>,
    /// Ends with a [`PIECE`] of padding.
    resp: Vec<u8>,
}

impl Template {
    fn load(&mut self, block: &[u8], form: u64) -> Option<()> {
        self.form = SPELLED_OUT;
        let (pairs, mut codes) = Codes::of_template(block, form)?;
        self.read_pairs(pairs, &mut codes)?;
        self.form = form;
        Some(())
    }

    fn read_pairs(&mut self, pairs: usize, codes: &mut Codes) -> Option<()> {
        let Self { columns, resp, .. } = self;
        columns.clear();
        columns.reserve(pairs);
        resp.clear();
        resp.reserve(codes.block.len() - codes.at + pairs * 16 + 2 * PIECE);
        Writer::new(resp, Protocol::Resp2).array(2 * pairs);
        let mut start = 0;
        for _ in 0..pairs {
            let name = start..write_literal(codes, resp)?.end + 2;
            let model = write_literal(codes, resp)?;
            start = resp.len();
            columns.push(Column::new(resp, name, model));
        }
        resp.extend_from_slice(&[0; PIECE]);
        Some(())
    }

    /// Writes the row of a packed block whose indexes start at the bit `at`.
    #[inline(always)]
    fn write_row(
        &self,
        (layout, block, mut at): (&Layout, &[u8], usize),
        stage: &mut Stage,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let resp = self.resp.as_slice();
        for (column, values) in self.columns.iter().zip(&layout.columns) {
            column.write(resp, layout.value(values, block, &mut at)?, stage, out)?;
        }
        Some(())
    }

    #[inline(always)]
    fn write(&self, mut codes: Codes, stage: &mut Stage, out: &mut Vec<u8>) -> Option<()> {
        let resp = self.resp.as_slice();
        for column in &self.columns {
            if codes.is_empty() {
                copy(resp, column.name.start..resp.len() - PIECE, stage, out);
                return Some(());
            }
            match codes.varint()? {
                SAME => copy(resp, column.name.start..column.model.end + 2, stage, out),
                code if code & SPLICE == 0 => column.write_number(resp, code, stage, out)?,
                code => codes.at = column.write_splice(resp, (code, codes), stage, out)?,
            }
        }
        codes.is_empty().then_some(())
    }
}

/// Writes the next name or value as a bulk string, and returns where its own bytes went.
#[inline]
fn write_literal(codes: &mut Codes, out: &mut Vec<u8>) -> Option<Range<usize>> {
    let text = &codes.block[codes.literal()?];
    Writer::new(out, Protocol::Resp2).bulk(text);
    Some(out.len() - 2 - text.len()..out.len() - 2)
}

#[cold]
#[inline(never)]
fn write_spelled_out(mut codes: Codes, out: &mut Vec<u8>) -> Option<()> {
    let fields = usize::try_from(codes.varint()?).ok()?.checked_mul(2)?;
    Writer::new(out, Protocol::Resp2).array(fields);
    for _ in 0..fields {
        write_literal(&mut codes, out)?;
    }
    codes.is_empty().then_some(())
}

#[derive(Clone, Copy)]
enum Kind {
    Plain,
    /// The layout of this many rows is read when the first of them is written.
    Unread(u32),
    Packed,
}

/// Writes entries of one block at a time.
pub struct Renderer<'a> {
    block: &'a [u8],
    kind: Kind,
    layout: Layout<'a>,
    pub is_cold: bool,
    /// The template used last, and the block's other known ones.
    template: Template,
    others: Vec<Template>,
    id_text: IdText,
    stage: Stage,
}

impl<'a> Renderer<'a> {
    pub fn new() -> Self {
        Self {
            block: &[],
            kind: Kind::Plain,
            layout: Layout::default(),
            is_cold: false,
            template: Template::default(),
            others: Vec::new(),
            id_text: IdText::default(),
            stage: Stage::new(),
        }
    }

    /// Turns to the block that the next entries come from.
    pub fn enter(&mut self, block: View<'a>) {
        if !std::ptr::eq(self.block, block.bytes) {
            (self.block, self.is_cold) = (block.bytes, block.cold.is_some());
            self.kind = match is_packed(block.bytes) {
                true => Kind::Unread(block.outline.count()),
                false => Kind::Plain,
            };
            self.template.form = SPELLED_OUT;
            self.others.clear();
        }
    }

    /// Appends `[id, [name, value, …]]`, or nothing if the entry is malformed.
    #[inline(always)]
    pub fn write(&mut self, entry: &Entry, out: &mut Vec<u8>) -> bool {
        let start = out.len();
        let written = self.try_write(entry, out).is_some();
        if !written {
            assert!(!self.is_cold, "a cold block is thawed before it is written");
            out.truncate(start);
        }
        written
    }

    /// Prepares to write many entries in a row, if the block is packed.
    pub fn rows(&mut self) -> Option<Rows<'_>> {
        match self.kind {
            Kind::Plain => return None,
            Kind::Unread(rows) => self.read_layout(rows)?,
            Kind::Packed => {}
        }
        let Template { columns, resp, .. } = &self.template;
        Rows::new(self.block, &self.layout, columns, resp)
    }

    #[inline(always)]
    fn try_write(&mut self, entry: &Entry, out: &mut Vec<u8>) -> Option<()> {
        self.stage.clear();
        self.stage.put(ENTRY_HEADER, ENTRY_HEADER.len() as u8);
        self.id_text.stage(entry.id, &mut self.stage, out);
        match self.kind {
            Kind::Plain => return self.write_codes(entry, out),
            Kind::Unread(rows) => self.read_layout(rows)?,
            Kind::Packed => {}
        }
        let row = (&self.layout, self.block, entry.body);
        self.template.write_row(row, &mut self.stage, out)?;
        self.stage.flush(out);
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn read_layout(&mut self, rows: u32) -> Option<()> {
        let read_pairs = |pairs, codes: &mut Codes| self.template.read_pairs(pairs, codes);
        self.layout.load(self.block, rows, read_pairs)?;
        self.kind = Kind::Packed;
        Some(())
    }

    #[inline(always)]
    fn write_codes(&mut self, entry: &Entry, out: &mut Vec<u8>) -> Option<()> {
        let (form, codes) = entry.open(self.block)?;
        if form == SPELLED_OUT {
            self.stage.flush(out);
            return write_spelled_out(codes, out);
        }
        if form != self.template.form {
            self.switch_template(codes.block, form)?;
        }
        self.template.write(codes, &mut self.stage, out)?;
        self.stage.flush(out);
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn switch_template(&mut self, block: &[u8], form: u64) -> Option<()> {
        if let Some(known) = self.others.iter_mut().find(|known| known.form == form) {
            std::mem::swap(known, &mut self.template);
            return Some(());
        }
        if self.template.form != SPELLED_OUT && self.others.len() < MAX_TEMPLATES {
            self.others.push(std::mem::take(&mut self.template));
        }
        self.template.load(block, form)
    }
}
