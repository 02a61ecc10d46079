//! Error replies that several families of commands give. The texts are those of Redis.

use std::borrow::Cow;

use crate::keyspace::WrongType;

/// The text of an error reply, from its code on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Cow<'static, [u8]>);

/// How much of a client's own words an error repeats.
const ECHO_LEN: usize = 128;

impl Error {
    pub const LOADING_DUMP: Self =
        Self::fixed("LOADING This server is loading the dump of its master.");
    pub const SYNTAX: Self = Self::fixed("ERR syntax error");
    pub const NOT_AN_INTEGER: Self = Self::fixed("ERR value is not an integer or out of range");
    pub const NO_SUCH_KEY: Self = Self::fixed("ERR no such key");
    pub const DB_OUT_OF_RANGE: Self = Self::fixed("ERR DB index is out of range");
    pub const WRONG_TYPE: Self =
        Self::fixed("WRONGTYPE Operation against a key holding the wrong kind of value");

    pub const fn fixed(text: &'static str) -> Self {
        Self(Cow::Borrowed(text.as_bytes()))
    }

    pub fn new(text: String) -> Self {
        Self(Cow::Owned(text.into_bytes()))
    }

    /// Joins fixed text and a client's words. Like Redis, it cuts each part at a zero byte.
    pub fn join(parts: &[&[u8]]) -> Self {
        Self(
            parts
                .iter()
                .flat_map(|part| up_to_zero(part))
                .copied()
                .collect(),
        )
    }

    /// `name` is in lower case, as in `xgroup|create`.
    pub fn arity(name: &str) -> Self {
        Self::new(format!(
            "ERR wrong number of arguments for '{name}' command"
        ))
    }

    pub fn subscribers_only(name: &str) -> Self {
        Self::new(format!(
            "ERR Can't execute '{name}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context"
        ))
    }

    pub fn unknown_command(args: &[&[u8]]) -> Self {
        let mut rest = Vec::new();
        for arg in &args[1..] {
            let Some(room @ 1..) = ECHO_LEN.checked_sub(rest.len()) else {
                break;
            };
            rest.extend_from_slice(&[b"'", clip(up_to_zero(arg), room), b"' "].concat());
        }
        let lead: &[u8] = if args.len() > 1 {
            b", with args beginning with: "
        } else {
            b""
        };
        Self::join(&[
            b"ERR unknown command '",
            clip(args[0], ECHO_LEN),
            b"'",
            lead,
            &rest,
        ])
    }

    pub fn unknown_subcommand(args: &[&[u8]]) -> Self {
        Self::about_subcommand("ERR unknown subcommand '", args)
    }

    /// For a known subcommand whose arguments make no sense.
    pub fn subcommand_syntax(args: &[&[u8]]) -> Self {
        Self::about_subcommand(
            "ERR unknown subcommand or wrong number of arguments for '",
            args,
        )
    }

    fn about_subcommand(lead: &str, args: &[&[u8]]) -> Self {
        let command = args[0].to_ascii_uppercase();
        Self::join(&[
            lead.as_bytes(),
            clip(args[1], ECHO_LEN),
            b"'. Try ",
            &command,
            b" HELP.",
        ])
    }

    pub fn text(&self) -> &[u8] {
        &self.0
    }

    /// The first word, such as `ERR` or `NOGROUP`.
    pub fn code(&self) -> &[u8] {
        self.0
            .split(|&byte| byte == b' ')
            .next()
            .unwrap_or_default()
    }
}

impl From<WrongType> for Error {
    fn from(_: WrongType) -> Self {
        Self::WRONG_TYPE
    }
}

fn up_to_zero(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

fn clip(text: &[u8], len: usize) -> &[u8] {
    &text[..text.len().min(len)]
}
