//! Packs the columns of a block that is being sealed.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::super::codec::{
    Codes, Entry, LIKE_FIRST, MAX_DIGITS, MAX_REPEAT_BYTES, NUMBER, Numeral, PADDED, SPLICE,
    Splice, put_varint, unzigzag, varint_len, zigzag,
};
use super::super::encode::{put_literal, put_splice};
use super::super::outline::Outline;
use super::{
    COMPRESSED, HEADER_BYTES, MAX_FIELD_BITS, MAX_LAYOUT_BYTES, PACKED, RANGE_COUNT_BITS, bits_for,
};

/// A block with more values stays as it is, which bounds the work of one append.
const MAX_CELLS: usize = 1 << 16;
/// Numbers that fit into this many bits gain too little from ranges of their own.
const NARROW_BITS: u32 = 12;
const LEAST_COMPRESSED_BYTES: usize = 256;
/// Reading a compressed layout takes time, so it must save this part of its length.
const LEAST_SAVED_SHARE: usize = 4;

/// The packed form of a block, if it has one that is smaller.
pub fn pack(outline: &Outline, block: &[u8]) -> Option<Vec<u8>> {
    let rows = outline.count() as usize;
    let (pairs, mut codes) = Codes::of_template(block, LIKE_FIRST)?;
    (rows > 1 && rows * pairs <= MAX_CELLS).then_some(())?;
    let mut table = Table::read(outline, block, pairs)?;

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
    put_rows(&table.cells, &widths, &mut packed);
    packed.extend_from_slice(&layout);
    Some(packed)
}

/// A block's entries, a column after another.
struct Table {
    /// First the gaps. A value is the code of a number, or [`SPLICE`] below an index into `texts`.
    cells: Vec<u64>,
    texts: Vec<Splice>,
}

impl Table {
    /// `None` if an entry has other names than the first, or an ID that no gap gives.
    fn read(outline: &Outline, block: &[u8], pairs: usize) -> Option<Self> {
        let rows = outline.count() as usize;
        let mut entry = Entry::read(block, 0, outline.origin().previous)?;
        let (mut cells, mut texts) = (vec![0; rows * (1 + pairs)], Vec::new());
        for row in 1..rows {
            let previous = entry.id;
            entry = Entry::read(block, entry.end, previous)?;
            let gap = entry.id.ms.wrapping_sub(previous.ms);
            let seq = if gap == 0 {
                previous.seq.wrapping_add(1)
            } else {
                0
            };
            let (form, mut codes) = entry.open(block)?;
            (form == LIKE_FIRST && entry.id.seq == seq).then_some(())?;
            cells[row] = gap;
            let mut cell = row + rows;
            while !codes.is_empty() {
                let mut code = codes.unpredictable_varint(block)?;
                if code & SPLICE != 0 {
                    texts.push(codes.splice(code)?);
                    code = (texts.len() as u64 - 1) << 2 | SPLICE;
                }
                *cells.get_mut(cell)? = code;
                cell += rows;
            }
        }
        Some(Self { cells, texts })
    }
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
    if flags & SPLICE == 0 {
        let mut span = Span::EMPTY;
        cells.iter().for_each(|it| span.widen(unzigzag(it >> 2)));
        let bits = bits_for(span.count());
        if flags & NUMBER == 0 || (bits <= NARROW_BITS && has_no_padding(cells, numeral)) {
            layout.push(1);
            span.put(flags & NUMBER, layout);
            let index = |code: u64| unzigzag(code >> 2).abs_diff(span.lowest);
            cells.iter_mut().for_each(|cell| *cell = index(*cell));
            return bits;
        }
    }
    index_by_length(cells, numeral, texts, layout)
}

/// Whether the padded numbers among the cells read the same without their padding.
fn has_no_padding(cells: &[u64], numeral: Numeral) -> bool {
    let least = match numeral.digits {
        0 => i64::MAX,
        digits if digits <= numeral.scale + 1 => i64::MIN,
        digits => 10i64.pow(u32::from(digits) - 1) - numeral.value as i64,
    };
    let is_padded = |code: &u64| (code & NUMBER == PADDED) & (unzigzag(code >> 2) < least);
    !cells.iter().fold(false, |any, code| any | is_padded(code))
}

/// Gives the numbers of each length a range, so that one which lies far out widens no other's.
fn index_by_length(
    cells: &mut [u64],
    numeral: Numeral,
    texts: &mut Texts,
    layout: &mut Vec<u8>,
) -> u32 {
    // The padded numbers come first. They have the model's length, as most do.
    let class = |code: u64| match code & NUMBER {
        PADDED => 0,
        _ => {
            let number = numeral.value.wrapping_add_signed(unzigzag(code >> 2));
            ((number | 1).ilog10() as usize + 1).min(MAX_DIGITS)
        }
    };
    let mut spans = [Span::EMPTY; MAX_DIGITS + 1];
    texts.start_column();
    for cell in &mut *cells {
        match *cell & SPLICE {
            0 => spans[class(*cell)].widen(unzigzag(*cell >> 2)),
            _ => *cell = texts.index_of(*cell as usize >> 2) << 2 | SPLICE,
        }
    }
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
        *cell = match *cell & SPLICE {
            0 => shifts[class(*cell)].wrapping_add_signed(unzigzag(*cell >> 2)),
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

fn put_rows(cells: &[u64], widths: &[u32], out: &mut Vec<u8>) {
    let rows = cells.len() / widths.len();
    let columns = cells.chunks_exact(rows).zip(widths.iter().copied());
    let columns: SmallVec<[_; 16]> = columns.filter(|(_, bits)| *bits > 0).collect();
    let (mut word, mut used) = (0u64, 0);
    for row in 0..rows {
        for &(cells, bits) in &columns {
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
