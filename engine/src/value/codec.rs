//! What the stored forms of all types share.
//!
//! A type has two stored forms. A *record* of the log is one effect: a tag, the key, and a body.
//! A snapshot is a run of *parts*, each a tag and a body, which may be cut between any two. Records
//! and parts number their tags apart. New state takes a free tag, and is left out where it is
//! unused. No tag ever changes its meaning.
//!
//! Bytes that make no sense are an error and never a panic, and no length is believed before its
//! bytes have been seen.
//!
//! | field | stored as |
//! | --- | --- |
//! | number | up to 64 bits, seven a byte, lowest first; the top bit says that more follow |
//! | bytes | a number, then that many bytes |
//! | time | a number of Unix milliseconds, below 2^63 |
//! | count | a number below 2^63 |
//! | option | the byte 0, or the byte 1 and a number |
//! | items | their number, which is not 0; each as bytes |
//! | place | the numbers of a segment, an offset and a length |

use smallvec::SmallVec;

use crate::disk::blob::Blob;
use crate::disk::bulk::{Home, Place, Sink, Source};
use crate::disk::cold::ColdBlob;
use crate::disk::unread::UnreadBlob;
use crate::disk::wire::{Input, Malformed, put_bytes, put_number};

/// The records that apply to a key of any type.
pub const DELETE: u8 = 0x05;
pub const EXPIRE_AT: u8 = 0x06;

/// The part that ends a value of several parts. It has no body.
pub const END: u8 = 0x01;

pub const UNKNOWN_RECORD: Malformed = Malformed("a record is of an unknown kind");
pub const UNKNOWN_PART: Malformed = Malformed("a part of a value is unknown or out of place");

/// A slice ends with the part that takes it to this size, counting what went to the sink.
pub const SLICE_BYTES: usize = 32 << 10;

pub type Items<'a> = SmallVec<[&'a [u8]; 32]>;

/// Something with one stored form.
pub trait Field: Sized {
    fn put(self, out: &mut Vec<u8>);
    fn read(input: &mut Input) -> Result<Self, Malformed>;
}

impl Field for Option<u64> {
    fn put(self, out: &mut Vec<u8>) {
        out.push(self.is_some().into());
        if let Some(number) = self {
            put_number(out, number);
        }
    }

    fn read(input: &mut Input) -> Result<Self, Malformed> {
        match input.byte()? {
            0 => Ok(None),
            1 => input.number().map(Some),
            _ => Err(Malformed("an option is neither set nor unset")),
        }
    }
}

/// Where one slice goes.
pub struct Slice<'a> {
    pub out: &'a mut Vec<u8>,
    sink: &'a mut dyn Sink,
    start: usize,
    stored_bytes: usize,
    waits_for_disk: bool,
}

impl<'a> Slice<'a> {
    pub fn new(out: &'a mut Vec<u8>, sink: &'a mut dyn Sink) -> Self {
        Self {
            start: out.len(),
            out,
            sink,
            stored_bytes: 0,
            waits_for_disk: false,
        }
    }

    pub fn has_room(&self) -> bool {
        self.out.len() - self.start + self.stored_bytes < SLICE_BYTES && !self.waits_for_disk
    }

    /// Stores the blob first if it has no place.
    pub fn place(&mut self, blob: &Blob) -> Place {
        self.place_with(blob.home(), || &**blob)
    }

    /// Reads the blob only if it has to move, and then ends the slice.
    pub fn place_unread(&mut self, unread: &UnreadBlob) -> Place {
        if !unread.is_read() {
            let home = Home::default();
            home.set(unread.place());
            if let Some(place) = self.sink.keep(&home) {
                return place;
            }
            self.waits_for_disk = true;
            self.sink.count_blocking_read();
        }
        self.place(unread.blob())
    }

    /// As [`Self::place`], for bytes that are made only if they have to be stored.
    pub fn place_with<B: AsRef<[u8]>>(&mut self, home: &Home, make: impl FnOnce() -> B) -> Place {
        self.sink.keep(home).unwrap_or_else(|| {
            let bytes = make();
            self.stored_bytes += bytes.as_ref().len();
            self.sink.store(home, bytes.as_ref())
        })
    }

    /// `None` ends the slice, and the next has to ask again.
    pub fn place_cold<'p>(
        &mut self,
        blob: &ColdBlob,
        mut following: impl Iterator<Item = &'p ColdBlob>,
    ) -> Option<Place> {
        let place = self.sink.place_cold(blob, &mut following);
        self.waits_for_disk = place.is_none();
        if place.is_some_and(|place| place != blob.place()) {
            self.stored_bytes += blob.stored_bytes() as usize;
        }
        place
    }
}

/// `None` if the source has given the blob up.
pub fn read_blob(input: &mut Input, source: &mut dyn Source) -> Result<Option<Blob>, Malformed> {
    let place = Place::read(input)?;
    Ok(load_blob(place, source)?.map(|blob| source.share(place, blob)))
}

/// A blob that nothing else holds. `None` if the source has given it up.
pub fn load_blob(place: Place, source: &mut dyn Source) -> Result<Option<Blob>, Malformed> {
    let blob = source.load(place)?.map(Blob::from);
    Ok(blob.inspect(|blob| blob.home().set(place)))
}

pub fn write_items(out: &mut Vec<u8>, items: &[&[u8]]) {
    put_number(out, items.len() as u64);
    for item in items {
        put_bytes(out, item);
    }
}

/// Grows with what it has read, so a false length allocates nothing.
#[inline(always)]
pub fn read_items<'a, 'b>(
    input: &mut Input<'a>,
    items: &'b mut Items<'a>,
) -> Result<&'b [&'a [u8]], Malformed> {
    // A copy stays in registers.
    let mut rest = *input;
    for _ in 0..rest.number()? {
        items.push(rest.bytes()?);
    }
    *input = rest;
    require(!items.is_empty(), "a record adds nothing")?;
    Ok(items)
}

/// A time or a count. Its bound leaves room for the sums that are made with it.
pub fn read_bounded(input: &mut Input) -> Result<u64, Malformed> {
    input.narrow().map(i64::cast_unsigned)
}

#[inline]
pub fn require(holds: bool, otherwise: &'static str) -> Result<(), Malformed> {
    holds.then_some(()).ok_or(Malformed(otherwise))
}
