//! Why a value cannot be read.

use std::io;

#[derive(Debug)]
pub enum Fault {
    Damage(&'static str),
    /// It unpacks to more than [`super::Settings`] allows.
    TooLarge,
    Source(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Damage("the file ends too soon"),
            _ => Self::Source(error),
        }
    }
}

pub fn require(holds: bool, otherwise: &'static str) -> Result<(), Fault> {
    holds.then_some(()).ok_or(Fault::Damage(otherwise))
}
