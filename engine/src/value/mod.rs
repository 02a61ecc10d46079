//! What keys hold: one folder for each type.

pub mod list;
pub mod stream;
