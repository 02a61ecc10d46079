//! A segment in memory, and values on their way through it.

use crate::disk::bulk::{Home, Place, Sink, Source};
use crate::disk::wire::{Input, Malformed};
use crate::keyspace::Value;
use crate::storage::codec::{ValueReader, ValueWriter};

#[derive(Default)]
pub struct Segment {
    pub bytes: Vec<u8>,
    /// Blobs at these offsets are given up.
    pub lost: Vec<u32>,
}

impl Sink for Segment {
    fn keep(&mut self, home: &Home) -> Option<Place> {
        home.get()
    }

    fn store(&mut self, home: &Home, bytes: &[u8]) -> Place {
        let place = Place {
            segment: 1,
            offset: self.bytes.len() as u32,
            len: bytes.len() as u64,
        };
        self.bytes.extend_from_slice(bytes);
        home.set(place);
        place
    }
}

impl Source for Segment {
    fn load(&mut self, place: Place) -> Result<Option<&[u8]>, Malformed> {
        let mut input = Input(&self.bytes);
        input.take(place.offset as usize)?;
        let bytes = input.take(place.len as usize)?;
        Ok((!self.lost.contains(&place.offset)).then_some(bytes))
    }
}

impl Segment {
    /// The slices of the snapshot.
    pub fn save(&mut self, value: &Value) -> Vec<Vec<u8>> {
        let (mut writer, mut slices) = (ValueWriter::new(value.clone()), vec![Vec::new()]);
        while !writer.write_some(slices.last_mut().unwrap(), self) {
            slices.push(Vec::new());
        }
        slices
    }

    pub fn read(&mut self, bytes: &[u8]) -> Result<Option<Value>, Malformed> {
        ValueReader::default().read_some(&mut Input(bytes), self)
    }

    /// Saves the value, and loads it a slice at a time.
    pub fn reload(&mut self, value: &Value) -> Value {
        let (mut reader, mut loaded) = (ValueReader::default(), None);
        for slice in self.save(value) {
            let mut input = Input(&slice);
            assert!(loaded.is_none());
            loaded = reader.read_some(&mut input, self).unwrap();
            assert!(input.is_empty());
        }
        loaded.unwrap()
    }
}
