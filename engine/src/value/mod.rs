//! What keys hold. A type has a folder here, implements [`Type`], and has one row below.

pub mod codec;
mod contract;
pub mod hash;
pub mod list;
pub mod members;
mod register;
pub mod set;
pub mod sorted_set;
pub mod stream;
pub mod string;
mod want;

pub use contract::{Type, WrongType};
pub use want::Want;

register::types! {
    String(string::Text),
    List(Box<list::List>),
    Stream(Box<stream::Stream>),
    Hash(hash::Hash),
    Set(set::Set),
    SortedSet(sorted_set::SortedSet),
}
