#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod decimal;
mod double;
mod error;
mod inline;
mod reply;
mod request;
mod token;
mod value;
mod writer;

pub use error::ProtocolError;
pub use inline::split as split_words;
pub use reply::ReplyParser;
pub use request::{Args, Limits, Request, RequestParser};
pub use token::{Token, token};
pub use value::Value;
pub use writer::{Mark, Protocol, Writer};
