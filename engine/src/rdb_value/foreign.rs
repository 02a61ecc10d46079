//! Passing over the values that ringtide has no type for. None of them states its size.

use super::fault::Fault;
use super::input::Input;

#[derive(Clone, Copy)]
pub enum Part {
    Length,
    String,
    /// A time, a score or an integer.
    EightBytes,
}

pub fn pass(input: &mut Input, parts: &[Part]) -> Result<(), Fault> {
    parts.iter().try_for_each(|part| match part {
        Part::Length => input.length().map(drop),
        Part::String => input.string().map(drop),
        Part::EightBytes => input.array::<8>().map(drop),
    })
}

/// A count, and `each` that many times.
pub fn pass_counted(input: &mut Input, each: &[Part]) -> Result<(), Fault> {
    (0..input.length()?).try_for_each(|_| pass(input, each))
}

/// A count; whether there is a cursor, and the cursor; then each index, with a tagged value.
pub fn pass_array(input: &mut Input) -> Result<(), Fault> {
    let count = input.length()?;
    if input.length()? != 0 {
        input.length()?;
    }
    (0..count).try_for_each(|_| match (input.length()?, input.length()?) {
        (_, 0 | 3) => pass(input, &[Part::String]),
        (_, 1 | 2) => pass(input, &[Part::EightBytes]),
        _ => Err(Fault::Damage("an item of an array is of an unknown kind")),
    })
}

/// A module's ID, and its data. Returns the name of the module's type.
pub fn pass_module(input: &mut Input) -> Result<String, Fault> {
    let id = input.length()?;
    pass_module_data(input).map(|()| module_name(id))
}

/// What modules have attached to a key: a count, and for each four bytes that name it, and its data.
pub fn pass_key_metadata(input: &mut Input) -> Result<(), Fault> {
    (0..input.length()?).try_for_each(|_| {
        input.array::<4>()?;
        pass_module_data(input)
    })
}

/// Tagged parts up to the tag 0.
fn pass_module_data(input: &mut Input) -> Result<(), Fault> {
    loop {
        match input.length()? {
            0 => return Ok(()),
            1 | 2 => pass(input, &[Part::Length])?,
            3 => input.array::<4>().map(drop)?,
            4 => pass(input, &[Part::EightBytes])?,
            5 => pass(input, &[Part::String])?,
            _ => return Err(Fault::Damage("a module's data is malformed")),
        }
    }
}

/// An ID is nine letters of six bits each, and ten bits of version.
fn module_name(id: u64) -> String {
    const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let letter = |place: u64| char::from(LETTERS[(id >> (58 - 6 * place)) as usize % 64]);
    (0..9).map(letter).collect()
}
