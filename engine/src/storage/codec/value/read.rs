//! Reads a value from its parts, in as many slices as they come in.

use std::mem;
use std::sync::Arc;

use super::read_stream::StreamReader;
use super::tag;
use crate::disk::blob::Blob;
use crate::disk::bulk::{Place, Source};
use crate::disk::wire::{Input, Malformed};
use crate::keyspace::Value;
use crate::value::list::List;

pub(super) const UNKNOWN: Malformed = Malformed("a part of a value is unknown or out of place");

/// The value that has begun.
#[derive(Default)]
enum Unfinished {
    #[default]
    Nothing,
    String(Vec<u8>),
    List(Box<List>),
    Stream(Box<StreamReader>),
}

#[derive(Default)]
pub struct ValueReader(Unfinished);

impl ValueReader {
    /// Reads until the value ends, or else the input does. After a value or an error, the reader
    /// is as new.
    pub fn read_some(
        &mut self,
        input: &mut Input,
        source: &mut dyn Source,
    ) -> Result<Option<Value>, Malformed> {
        let mut value = mem::take(&mut self.0);
        while !input.is_empty() {
            value = match (value, input.byte()?) {
                (Unfinished::Nothing, tag::TEXT) => {
                    return Ok(Some(Value::String(Arc::new(input.bytes()?.to_vec()))));
                }
                (Unfinished::Nothing, tag::MORE_TEXT) => {
                    Unfinished::String(input.bytes()?.to_vec())
                }
                (Unfinished::String(mut text), tag @ (tag::TEXT | tag::MORE_TEXT)) => {
                    text.extend_from_slice(input.bytes()?);
                    if tag == tag::TEXT {
                        text.shrink_to_fit();
                        return Ok(Some(Value::String(Arc::new(text))));
                    }
                    Unfinished::String(text)
                }
                (Unfinished::Nothing, tag::LIST) => Unfinished::List(Box::default()),
                (Unfinished::List(list), tag::END) => return Ok(Some(Value::List(list))),
                (Unfinished::List(mut list), tag) => {
                    read_chunk(tag, input, source, &mut list)?;
                    Unfinished::List(list)
                }
                (Unfinished::Nothing, tag::STREAM) => {
                    Unfinished::Stream(Box::new(StreamReader::start(input)?))
                }
                (Unfinished::Stream(reader), tag::END) => return reader.finish().map(Some),
                (Unfinished::Stream(mut reader), tag) => {
                    reader.read_part(tag, input, source)?;
                    Unfinished::Stream(reader)
                }
                (Unfinished::Nothing | Unfinished::String(_), _) => return Err(UNKNOWN),
            };
        }
        self.0 = value;
        Ok(None)
    }
}

/// `None` if the source has given the blob up.
pub(super) fn read_blob(
    input: &mut Input,
    source: &mut dyn Source,
) -> Result<Option<Blob>, Malformed> {
    let place = Place::read(input)?;
    let blob = source.load(place)?.map(Blob::from);
    Ok(blob.inspect(|blob| blob.home().set(place)))
}

fn read_chunk(
    tag: u8,
    input: &mut Input,
    source: &mut dyn Source,
    list: &mut List,
) -> Result<(), Malformed> {
    let pushed = match tag {
        tag::OPEN_CHUNK => list.push_chunk(input.bytes()?),
        tag::SEALED_CHUNK => {
            read_blob(input, source)?.map_or(Ok(()), |blob| list.push_sealed(blob))
        }
        _ => return Err(UNKNOWN),
    };
    pushed.map_err(|_| Malformed("a chunk of a list is malformed"))
}
