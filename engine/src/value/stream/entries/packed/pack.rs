//! Packs the columns of a block that is being sealed.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::super::codec::{
    Codes, Entry, HAS_FORM, LIKE_FIRST, MAX_DIGITS, MAX_REPEAT_BYTES, NUMBER, Numeral, PADDED,
    SPLICE, STEP_GAP_AND_SEQ, STEP_NEXT_SEQ, Splice, put_varint, short_varint, unzigzag,
    varint_len, zigzag,
};
use super::super::encode::{put_literal, put_splice};
use super::super::outline::Outline;
use super::{
    COMPRESSED, HEADER_BYTES, MAX_FIELD_BITS, MAX_LAYOUT_BYTES, PACKED, RANGE_COUNT_BITS, bits_for,
    following,
};

/// A block with more values stays as it is, which bounds the work of one append.
const MAX_CELLS: usize = 1 << 16;
/// Numbers that fit into this many bits gain too little from ranges of their own.
const NARROW_BITS: u32 = 12;
const LEAST_COMPRESSED_BYTES: usize = 256;
/// Reading a compressed layout takes time, so it must save this part of its length.
const LEAST_SAVED_SHARE: usize = 4;
/// Packing that saves less than this part of a block was not worth its time.
const WORTHWHILE_SHARE: usize = 32;
const MOST_SKIPPED_BLOCKS: u8 = 15;

/// Packs the blocks of one stream. While that gains nothing, as for encrypted values, it tries fewer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packing {
    /// How many blocks are skipped after the last try, and how many of those are left.
    pause: u8,
    left: u8,
}

impl Packing {
    pub fn pack(&mut self, outline: &Outline, block: &[u8]) -> Option<Vec<u8>> {
        if self.left > 0 {
            self.left -= 1;
            return None;
        }
        // Such a block is given up early, and says nothing about the next.
        let table = Table::read(outline, block)?;
        let packed = pack(table, block);
        let saved = packed.as_ref().map_or(0, |it| block.len() - it.len());
        self.pause = match saved < block.len() / WORTHWHILE_SHARE {
            true => (2 * self.pause + 1).min(MOST_SKIPPED_BLOCKS),
            false => 0,
        };
        self.left = self.pause;
        packed
    }
}

/// The packed form of a block, if it has one that is smaller.
fn pack(mut table: Table, block: &[u8]) -> Option<Vec<u8>> {
    let (pairs, mut codes) = Codes::of_template(block, LIKE_FIRST)?;
    let rows = table.cells.len() / (1 + pairs);
    let mut layout = Vec::with_capacity(block.len());
    put_varint(&mut layout, pairs as u64);
    let mut numerals = SmallVec::<[Numeral; 16]>::new();
    for _ in 0..pairs {
        put_literal(&mut layout, &block[codes.literal()?]);
        let model = &block[codes.literal()?];
        put_literal(&mut layout, model);
        numerals.push(Numeral::split(model).1);
    }
    let (gaps, columns) = table.cells.split_at_mut(rows);
    let gap_bits = u64::BITS - gaps.iter().fold(0, |all, gap| all | gap).leading_zeros();
    let mut widths = SmallVec::<[u32; 16]>::from_slice(&[gap_bits]);
    let mut texts = Texts::new(block, &table.texts);
    for (cells, numeral) in columns.chunks_exact_mut(rows).zip(numerals) {
        widths.push(index_column(cells, numeral, &mut texts, &mut layout));
        (layout.len() <= MAX_LAYOUT_BYTES).then_some(())?;
    }
    (widths.iter().all(|bits| *bits <= MAX_FIELD_BITS)).then_some(())?;

    let row_bits = widths.iter().sum::<u32>() as u16;
    let (kind, layout) = compress(&layout).map_or((PACKED, layout), |it| (COMPRESSED, it));
    let len = HEADER_BYTES + (rows * usize::from(row_bits)).div_ceil(8) + layout.len();
    (len < block.len()).then_some(())?;
    let mut packed = Vec::with_capacity(len);
    packed.extend_from_slice(&[kind, gap_bits as u8]);
    packed.extend_from_slice(&row_bits.to_le_bytes());
    put_rows(&mut table.cells, &widths, &mut packed);
    packed.extend_from_slice(&layout);
    Some(packed)
}

/// A block's entries, a column after another.
struct Table {
    /// First the gaps. A value is the code of a number. For a text, it has [`SPLICE`] in place of the
    /// kind, and an index into `texts` in place of the distance.
    cells: Vec<u64>,
    texts: Vec<Splice>,
}

impl Table {
    /// `None` if there are too few entries or too many values, if an entry has other names than the
    /// first, or if no gap gives its ID.
    fn read(outline: &Outline, block: &[u8]) -> Option<Self> {
        let (rows, (pairs, _)) = (
            outline.count() as usize,
            Codes::of_template(block, LIKE_FIRST)?,
        );
        (rows > 1 && rows * pairs <= MAX_CELLS).then_some(())?;
        let mut entry = Entry::read(block, 0, outline.origin().previous)?;
        let (mut cells, mut texts) = (vec![0; rows * (1 + pairs)], Vec::new());
        for row in 1..rows {
            let (previous, head) = (entry.id, *block.get(entry.end)?);
            entry = Entry::read(block, entry.end, previous)?;
            if head & (HAS_FORM | STEP_GAP_AND_SEQ) != STEP_NEXT_SEQ {
                let gap = entry.id.ms.wrapping_sub(previous.ms);
                (head & HAS_FORM == 0 && following(previous, gap) == entry.id).then_some(())?;
                cells[row] = gap;
            }
            let (mut at, mut cell) = (entry.body, row + rows);
            while at < entry.end {
                let code = match short_varint(block, at) {
                    Some((code, len)) if code & SPLICE == 0 => {
                        at += len;
                        code
                    }
                    _ => {
                        let code;
                        (code, at) = read_cell(&block[..entry.end], at, &mut texts)?;
                        code
                    }
                };
                *cells.get_mut(cell)? = code;
                cell += rows;
            }
        }
        Some(Self { cells, texts })
    }
}

/// Reads a code of any kind. Returns its cell, and where it ends.
#[inline(never)]
fn read_cell(block: &[u8], at: usize, texts: &mut Vec<Splice>) -> Option<(u64, usize)> {
    let mut codes = Codes { block, at };
    let mut code = codes.varint()?;
    if code & SPLICE != 0 {
        texts.push(codes.splice(code)?);
        code = zigzag(texts.len() as i64 - 1) << 2 | SPLICE;
    }
    Some((code, codes.at))
}

/// How far a number lies from its model's, once its cell is [`signed`].
#[inline(always)]
fn delta(cell: u64) -> i64 {
    cell as i64 >> 2
}

/// Undoes the zigzag of a code, and keeps its kind. Such cells order as their numbers do.
#[inline(always)]
fn signed(code: u64) -> u64 {
    (unzigzag(code >> 2) << 2) as u64 | code & 3
}

/// Numbers of one kind, by how far they lie from the model's.
#[derive(Clone, Copy)]
struct Span {
    lowest: i64,
    highest: i64,
}

impl Span {
    const EMPTY: Self = Self {
        lowest: i64::MAX,
        highest: i64::MIN,
    };

    #[inline(always)]
    fn widen(&mut self, delta: i64) {
        (self.lowest, self.highest) = (self.lowest.min(delta), self.highest.max(delta));
    }

    fn count(self) -> u64 {
        match self.lowest <= self.highest {
            true => self.highest.abs_diff(self.lowest) + 1,
            false => 0,
        }
    }

    fn put(self, kind: u64, layout: &mut Vec<u8>) {
        put_varint(layout, zigzag(self.lowest) << 2 | kind);
        put_varint(layout, self.count() - 1);
    }
}

/// Lists a column's values in the layout, and turns its cells into indexes. Returns their bits.
fn index_column(
    cells: &mut [u64],
    numeral: Numeral,
    texts: &mut Texts,
    layout: &mut Vec<u8>,
) -> u32 {
    let flags = cells.iter().fold(0, |all, cell| all | cell);
    if flags == 0 {
        layout.push(0);
        return 0;
    }
    cells.iter_mut().for_each(|cell| *cell = signed(*cell));
    if flags & SPLICE == 0 {
        let mut span = Span::EMPTY;
        cells.iter().for_each(|cell| span.widen(*cell as i64));
        (span.lowest, span.highest) = (span.lowest >> 2, span.highest >> 2);
        let bits = bits_for(span.count());
        if flags & NUMBER == 0 || (bits <= NARROW_BITS && has_no_padding(cells, numeral)) {
            layout.push(1);
            span.put(flags & NUMBER, layout);
            let lowest = (span.lowest << 2) as u64;
            (cells.iter_mut()).for_each(|cell| *cell = cell.wrapping_sub(lowest) >> 2);
            return bits;
        }
    }
    index_by_length(cells, numeral, texts, layout)
}

/// Whether the padded numbers among the cells read the same without their padding.
fn has_no_padding(cells: &[u64], numeral: Numeral) -> bool {
    let least = match numeral.digits {
        0 => return false,
        digits if digits <= numeral.scale + 1 => return true,
        digits => (10i64.pow(u32::from(digits) - 1) - numeral.value as i64) << 2,
    };
    // The top bit is set for a number that is too short and of the padded kind.
    let flaw = |cell: &u64| cell.wrapping_sub(least as u64) & !(cell << 63);
    cells.iter().fold(0, |any, cell| any | flaw(cell)) >> 63 == 0
}

/// Gives the numbers of each length a range, so that one which lies far out widens no other's.
fn index_by_length(
    cells: &mut [u64],
    numeral: Numeral,
    texts: &mut Texts,
    layout: &mut Vec<u8>,
) -> u32 {
    // The padded numbers come first. They have the model's length, as most do.
    let length = |cell: u64| {
        let number = numeral.value.wrapping_add_signed(delta(cell));
        ((number | 1).ilog10() as usize + 1).min(MAX_DIGITS)
    };
    let (mut spans, mut padded) = ([Span::EMPTY; MAX_DIGITS + 1], Span::EMPTY);
    texts.start_column();
    for cell in &mut *cells {
        match *cell & 3 {
            PADDED => padded.widen(delta(*cell)),
            NUMBER => spans[length(*cell)].widen(delta(*cell)),
            _ => *cell = texts.index_of(*cell as usize >> 2) << 2 | SPLICE,
        }
    }
    spans[0] = padded;
    let ranges = spans.iter().filter(|span| span.count() > 0).count() as u64;
    put_varint(layout, texts.count() << RANGE_COUNT_BITS | ranges);
    // What a number's distance from the model is short of its index.
    let (mut shifts, mut numbers) = ([0; MAX_DIGITS + 1], 0u64);
    for (class, span) in spans.iter().enumerate().filter(|it| it.1.count() > 0) {
        span.put(if class == 0 { PADDED } else { NUMBER }, layout);
        shifts[class] = numbers.wrapping_sub(span.lowest as u64);
        numbers = numbers.saturating_add(span.count());
    }
    texts.put(layout);
    for cell in cells {
        *cell = match *cell & 3 {
            PADDED => shifts[0].wrapping_add_signed(delta(*cell)),
            NUMBER => shifts[length(*cell)].wrapping_add_signed(delta(*cell)),
            _ => numbers.wrapping_add(*cell >> 2),
        };
    }
    bits_for(numbers.saturating_add(texts.count()))
}

/// The distinct texts of one column at a time.
struct Texts<'a> {
    block: &'a [u8],
    all: &'a [Splice],
    /// Of this column, as indexes into `all`.
    listed: Vec<usize>,
    /// The place of each short one in `listed`.
    places: HashMap<(usize, &'a [u8], usize), u64, ahash::RandomState>,
}

impl<'a> Texts<'a> {
    fn new(block: &'a [u8], all: &'a [Splice]) -> Self {
        let hasher = ahash::RandomState::with_seeds(1, 2, 3, 4);
        Self {
            block,
            all,
            listed: Vec::new(),
            places: HashMap::with_capacity_and_hasher(all.len().min(128), hasher),
        }
    }

    fn start_column(&mut self) {
        self.listed.clear();
        self.places.clear();
    }

    fn count(&self) -> u64 {
        self.listed.len() as u64
    }

    fn index_of(&mut self, text: usize) -> u64 {
        let (splice, block) = (&self.all[text], self.block);
        let middle = &block[splice.middle.clone()];
        let mut add = || {
            self.listed.push(text);
            self.listed.len() as u64 - 1
        };
        if middle.len() > MAX_REPEAT_BYTES {
            return add();
        }
        let place = self.places.entry((splice.prefix, middle, splice.suffix));
        *place.or_insert_with(add)
    }

    fn put(&self, layout: &mut Vec<u8>) {
        for text in self.listed.iter().map(|&text| &self.all[text]) {
            let middle = &self.block[text.middle.clone()];
            match (text.prefix, text.suffix) {
                (0, 0) => put_literal(layout, middle),
                (prefix, suffix) => put_splice(layout, prefix, middle, suffix),
            }
        }
    }
}

fn compress(layout: &[u8]) -> Option<Vec<u8>> {
    (layout.len() >= LEAST_COMPRESSED_BYTES).then_some(())?;
    let body = lz4_flex::block::compress(layout);
    let len = varint_len(layout.len() as u64) + body.len();
    (len <= layout.len() - layout.len() / LEAST_SAVED_SHARE).then(|| {
        let mut stored = Vec::with_capacity(len);
        put_varint(&mut stored, layout.len() as u64);
        stored.extend_from_slice(&body);
        stored
    })
}

fn put_rows(cells: &mut [u64], widths: &[u32], out: &mut Vec<u8>) {
    let rows = cells.len() / widths.len();
    // Neighbours that fit into one word are joined first, which takes several rows at a time.
    let mut columns = SmallVec::<[(&mut [u64], u32); 8]>::new();
    for (cells, &bits) in cells.chunks_exact_mut(rows).zip(widths) {
        match columns.last_mut() {
            _ if bits == 0 => {}
            Some((joined, used)) if *used + bits < u64::BITS => {
                let shift = std::mem::replace(used, *used + bits);
                (joined.iter_mut().zip(cells)).for_each(|(word, cell)| *word |= *cell << shift);
            }
            _ => columns.push((cells, bits)),
        }
    }
    let columns = columns.as_slice();
    let (mut word, mut used) = (0u64, 0);
    for row in 0..rows {
        for &(ref cells, bits) in columns {
            word |= cells[row] << used;
            used += bits;
            if used >= u64::BITS {
                out.extend_from_slice(&word.to_le_bytes());
                used -= u64::BITS;
                word = cells[row] >> (bits - used);
            }
        }
    }
    out.extend_from_slice(&word.to_le_bytes()[..used.div_ceil(8) as usize]);
}
