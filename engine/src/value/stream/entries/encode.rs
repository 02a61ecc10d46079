//! Writes entries at the end of a block.

use std::ops::Range;

use super::codec::{
    Codes, HAS_FORM, LIKE_FIRST, LITERAL, LONG_SIZE, MAX_REPEAT_BYTES, MAX_TEMPLATE_PAIRS, REPEAT,
    SAME, SIZE_SHIFT, SPELLED_OUT, SPLICE, STEP_GAP, STEP_GAP_AND_SEQ, STEP_NEXT_MS, STEP_NEXT_SEQ,
    put_unpredictable_varint, put_varint, varint_len,
};
use super::model::Model;
use super::packed::Packing;
use crate::base::short;
use crate::value::stream::id::StreamId;

pub const MAX_TEMPLATES: usize = 16;
/// So many later templates are learned in a block, if none was of use in the block before.
const TRIAL_TEMPLATES: usize = 2;
/// The code of a literal up to this length starts with a single byte.
const SHORT_LITERAL_BYTES: usize = 15;
const RECENT_BITS: u32 = 6;
/// A splice has two more varints than a literal, so it must share more bytes than that.
const MIN_SHARED_BYTES: usize = 3;

/// Starts an empty block. It needs no [`Encoder`], which keeps a stream of one entry small.
pub fn write_first(block: &mut Vec<u8>, fields: &[&[u8]]) {
    let pairs = fields.len() as u64 / 2;
    let literals = fields
        .iter()
        .map(|field| varint_len(literal_code(field)) + field.len());
    let size = 1 + varint_len(pairs) + literals.sum::<usize>();
    block.reserve_exact(1 + varint_len(size as u64) + size);
    block.push((size.min(LONG_SIZE) as u8) << SIZE_SHIFT | HAS_FORM | STEP_NEXT_SEQ);
    if size >= LONG_SIZE {
        put_varint(block, size as u64);
    }
    put_varint(block, SPELLED_OUT);
    put_varint(block, pairs);
    for field in fields {
        put_literal(block, field);
    }
}

fn literal_code(text: &[u8]) -> u64 {
    (text.len() as u64) << 3 | LITERAL
}

pub fn put_literal(block: &mut Vec<u8>, text: &[u8]) {
    put_varint(block, literal_code(text));
    block.extend_from_slice(text);
}

pub fn put_splice(block: &mut Vec<u8>, prefix: usize, middle: &[u8], suffix: usize) {
    put_varint(block, (middle.len() as u64) << 2 | SPLICE);
    put_varint(block, prefix as u64);
    put_varint(block, suffix as u64);
    block.extend_from_slice(middle);
}

/// Writes the head byte, as yet without a size, and the ID.
#[inline(always)]
pub fn put_id(block: &mut Vec<u8>, previous: StreamId, id: StreamId) {
    let gap = id.ms.wrapping_sub(previous.ms);
    match (gap, id.seq) {
        (0, seq) if seq == previous.seq.wrapping_add(1) => block.push(STEP_NEXT_SEQ),
        (1, 0) => block.push(STEP_NEXT_MS),
        (_, 0) => {
            block.push(STEP_GAP);
            put_varint(block, gap);
        }
        (_, seq) => {
            block.push(STEP_GAP_AND_SEQ);
            put_varint(block, gap);
            put_varint(block, seq);
        }
    }
}

type Pair<'a> = [&'a [u8]; 2];

#[inline(always)]
fn same_names(block: &[u8], models: &[Model], pairs: &[Pair]) -> bool {
    let same = |(model, [name, _]): (&Model, &Pair)| model.name.equals(block, name);
    models.len() == pairs.len() && models.iter().zip(pairs).all(same)
}

/// Writes the values of the entry that starts at `entry`.
#[inline(always)]
fn put_values(
    block: &mut Vec<u8>,
    entry: usize,
    models: &[Model],
    pairs: &[Pair],
    recent: &mut Recent,
) {
    let mut end = block.len();
    for (model, [_, value]) in models.iter().zip(pairs) {
        match model.number_code(block, value) {
            Some(SAME) => {
                block.push(SAME as u8);
                continue;
            }
            Some(code) => put_unpredictable_varint(block, code),
            None => recent.put_text(block, entry, model, value),
        }
        end = block.len();
    }
    block.truncate(end);
}

#[derive(Clone, Debug)]
struct Template {
    form: u64,
    models: Range<usize>,
}

/// What is worth remembering about the open block. Forgetting it costs only space in the block.
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    /// How many of the models are the first entry's, once that is a template.
    first_pairs: Option<usize>,
    pub packing: Packing,
    later: Vec<Template>,
    /// Whether an entry of this block has followed one of those.
    has_used_later: bool,
    /// Whether the block before had all that it might have, in vain.
    is_on_trial: bool,
    models: Vec<Model>,
    recent: Recent,
}

impl Encoder {
    /// Readies the encoder for another block.
    pub fn reset(&mut self) {
        self.is_on_trial = !self.has_room_for_template() && !self.has_used_later;
        self.has_used_later = false;
        self.first_pairs = None;
        self.later.clear();
        self.models.clear();
    }

    fn has_room_for_template(&self) -> bool {
        match self.is_on_trial && !self.has_used_later {
            true => self.later.len() < TRIAL_TEMPLATES,
            false => self.later.len() + 1 < MAX_TEMPLATES,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + self.models.capacity() * size_of::<Model>()
            + self.later.capacity() * size_of::<Template>()
    }

    /// Adds an entry to a block that already has one.
    #[inline(always)]
    pub fn write(
        &mut self,
        block: &mut Vec<u8>,
        previous: StreamId,
        id: StreamId,
        fields: &[&[u8]],
    ) {
        if self.first_pairs.is_none() {
            self.learn(block, LIKE_FIRST);
        }
        let (pairs, _) = fields.as_chunks::<2>();
        let start = block.len();
        put_id(block, previous, id);
        let body = block.len();
        let models = match self.first_pairs.and_then(|len| self.models.get(..len)) {
            Some(models) if same_names(block, models, pairs) => models,
            _ => match self.put_later_form(block, start, pairs) {
                Some(models) => &self.models[models],
                None => return self.spell_out(block, start, fields),
            },
        };
        put_values(block, start, models, pairs, &mut self.recent);
        self.put_size(block, start, body);
    }

    /// Names the later template that `pairs` follow, if there is one, and returns its models.
    #[inline(never)]
    fn put_later_form(
        &mut self,
        block: &mut Vec<u8>,
        start: usize,
        pairs: &[Pair],
    ) -> Option<Range<usize>> {
        let fits = |later: &&Template| same_names(block, &self.models[later.models.clone()], pairs);
        let template = self.later.iter().find(fits)?;
        self.has_used_later = true;
        block[start] |= HAS_FORM;
        put_varint(block, template.form);
        Some(template.models.clone())
    }

    #[inline(never)]
    fn spell_out(&mut self, block: &mut Vec<u8>, start: usize, fields: &[&[u8]]) {
        let body = block.len();
        block[start] |= HAS_FORM;
        put_varint(block, SPELLED_OUT);
        put_varint(block, fields.len() as u64 / 2);
        for field in fields {
            self.recent.put_literal(block, start, field);
        }
        self.put_size(block, start, body);
        if self.has_room_for_template() {
            self.learn(block, start as u64 + 1);
        }
    }

    #[inline(always)]
    fn put_size(&mut self, block: &mut Vec<u8>, start: usize, body: usize) {
        let size = block.len() - body;
        block[start] |= (size.min(LONG_SIZE) as u8) << SIZE_SHIFT;
        if size >= LONG_SIZE {
            self.insert_long_size(block, body, size);
        }
    }

    #[inline(never)]
    fn insert_long_size(&mut self, block: &mut Vec<u8>, body: usize, size: usize) {
        let added = varint_len(size as u64);
        if added == 1 {
            block.insert(body, size as u8);
        } else {
            put_varint(block, size as u64);
            block[body..].rotate_right(added);
        }
        self.recent.shift(body, added);
    }

    /// Takes a spelled-out entry as a template, if there is room for its models.
    #[cold]
    #[inline(never)]
    fn learn(&mut self, block: &[u8], form: u64) -> Option<()> {
        let (pairs, mut codes) = Codes::of_template(block, form)?;
        let models = self.models.len()..self.models.len() + pairs;
        (models.end <= MAX_TEMPLATE_PAIRS).then_some(())?;
        self.models.reserve(pairs);
        for _ in 0..pairs {
            let code = codes.at;
            let name = codes.literal()?;
            if form == LIKE_FIRST {
                self.recent.replace(block, code..codes.at);
            }
            self.models.push(Model::new(block, name, codes.literal()?)?);
        }
        match form {
            LIKE_FIRST => self.first_pairs = Some(pairs),
            _ => self.later.push(Template { form, models }),
        }
        Some(())
    }
}

/// Offsets of earlier codes, by a hash of their bytes. Each is a guess that is checked before use.
#[derive(Clone, Debug)]
struct Recent([u16; 1 << RECENT_BITS]);

impl Default for Recent {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Recent {
    /// For a code's first byte and its others.
    #[inline(always)]
    fn slot(&mut self, first: u8, others: &[u8]) -> &mut u16 {
        let [front, back] = short::ends(others);
        let mixed = front.rotate_left(29) ^ back ^ u64::from(first);
        &mut self.0[(mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize]
    }

    fn replace(&mut self, block: &[u8], code: Range<usize>) {
        *self.slot(block[code.start], &block[code.start + 1..code.end]) = code.start as u16;
    }

    /// Where in `before` the same code is. If it is not found, it is noted to be at `at`.
    #[inline(always)]
    fn find(&mut self, before: &[u8], (first, others): (u8, &[u8]), at: usize) -> Option<u64> {
        (2..MAX_REPEAT_BYTES)
            .contains(&others.len())
            .then_some(())?;
        let slot = self.slot(first, others);
        let earlier = usize::from(*slot);
        match before.get(earlier..earlier + 1 + others.len()) {
            Some([byte, rest @ ..]) if short::same(rest, others) && *byte == first => {
                Some((earlier as u64) << 3 | REPEAT)
            }
            _ => {
                *slot = at as u16;
                None
            }
        }
    }

    /// Writes a literal, or a repeat of one that comes before `entry`.
    #[inline(always)]
    fn put_literal(&mut self, block: &mut Vec<u8>, entry: usize, text: &[u8]) {
        let (code, first) = (block.len(), literal_code(text) as u8);
        if text.len() > SHORT_LITERAL_BYTES {
            put_literal(block, text);
            return self.fold(block, entry, code);
        }
        match self.find(&block[..entry], (first, text), code) {
            Some(repeat) => put_varint(block, repeat),
            None => short::append(block, first, text),
        }
    }

    /// Follows the bytes from `from` on, which have moved up.
    fn shift(&mut self, from: usize, by: usize) {
        for offset in &mut self.0 {
            *offset = offset.wrapping_add(if *offset >= from as u16 { by as u16 } else { 0 });
        }
    }

    /// Turns the block's last code into a repeat, if the same bytes come before `entry`.
    fn fold(&mut self, block: &mut Vec<u8>, entry: usize, code: usize) {
        let bytes = (block[code], &block[code + 1..]);
        if let Some(repeat) = self.find(&block[..entry], bytes, code) {
            block.truncate(code);
            put_varint(block, repeat);
        }
    }

    /// Writes a value that is no number, in the entry that starts at `entry`.
    #[inline(never)]
    fn put_text(&mut self, block: &mut Vec<u8>, entry: usize, model: &Model, value: &[u8]) {
        let code = block.len();
        let model = model.value(block);
        let prefix = shared_prefix(model, value);
        let suffix = shared_suffix(&model[prefix..], &value[prefix..]);
        if prefix + suffix < MIN_SHARED_BYTES {
            return self.put_literal(block, entry, value);
        }
        put_splice(block, prefix, &value[prefix..value.len() - suffix], suffix);
        self.fold(block, entry, code);
    }
}

const STRIDE: usize = 16;

fn shared_prefix(one: &[u8], other: &[u8]) -> usize {
    let strides = one.as_chunks::<STRIDE>().0.iter().zip(other.as_chunks().0);
    let whole = strides.take_while(|(one, other)| one == other).count() * STRIDE;
    let bytes = one[whole..].iter().zip(&other[whole..]);
    whole + bytes.take_while(|(one, other)| one == other).count()
}

fn shared_suffix(one: &[u8], other: &[u8]) -> usize {
    let strides = one.as_rchunks::<STRIDE>().1.iter().rev();
    let strides = strides.zip(other.as_rchunks().1.iter().rev());
    let whole = strides.take_while(|(one, other)| one == other).count() * STRIDE;
    let bytes = one.iter().rev().skip(whole);
    let bytes = bytes.zip(other.iter().rev().skip(whole));
    whole + bytes.take_while(|(one, other)| one == other).count()
}
