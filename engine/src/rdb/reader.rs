//! The file as a whole: a header of nine bytes, records, and a checksum.

use std::io::BufRead;

use super::error::DumpError;
use super::sink::{Key, Sink};
use super::summary::DumpSummary;
use crate::config::Config;
use crate::keyspace::Db;
use crate::label::Label;
use crate::rdb_value::foreign::{self, Part};
use crate::rdb_value::{
    Dialect, Encoding, Fault, Found, Input, KEY_METADATA, NEWEST_FORMAT, Relief, Settings,
    VALKEY_FORMAT, payload, require,
};

const FIRST_FORMAT_WITH_CHECKSUM: u16 = 5;
/// A server that sends its dump without knowing the size ends it with so many hexadecimal digits.
const END_MARK_BYTES: usize = 40;
/// How much of a key's name an error shows.
const SHOWN_NAME_BYTES: usize = 100;

/// The records that are not keys.
pub(super) mod code {
    /// In Valkey's dialect.
    pub const SLOT_IMPORT: u8 = 0xF3;
    pub const SLOT_SIZES: u8 = 0xF4;
    pub const FUNCTIONS: u8 = 0xF5;
    pub const MODULE_DATA: u8 = 0xF7;
    pub const IDLE_TIME: u8 = 0xF8;
    pub const FREQUENCY: u8 = 0xF9;
    pub const PROPERTY: u8 = 0xFA;
    pub const DATABASE_SIZES: u8 = 0xFB;
    pub const EXPIRY: u8 = 0xFC;
    pub const EXPIRY_IN_SECONDS: u8 = 0xFD;
    pub const DATABASE: u8 = 0xFE;
    pub const END: u8 = 0xFF;
}

enum Failure {
    Whole(DumpError),
    /// At the place that the input has come to.
    At(Fault),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::At(fault)
    }
}

pub struct Reader<'a> {
    input: Input<'a>,
    settings: Settings,
    now_ms: u64,
    sink: &'a mut dyn Sink,
    summary: DumpSummary,
    database: u64,
    database_count: usize,
    /// Of the next key.
    expires_at_ms: Option<u64>,
    /// The key that is being read.
    name: Option<Vec<u8>>,
}

impl<'a> Reader<'a> {
    pub fn new(
        source: &'a mut dyn BufRead,
        config: &Config,
        now_ms: u64,
        sink: &'a mut dyn Sink,
    ) -> Self {
        Self {
            input: Input::checksummed(source),
            settings: Settings::of(config),
            now_ms,
            sink,
            summary: DumpSummary::default(),
            database: 0,
            database_count: config.databases,
            expires_at_ms: None,
            name: None,
        }
    }

    pub fn with_relief(mut self, relief: Relief<'a>) -> Self {
        self.input.relief = Some(relief);
        self
    }

    pub fn run(mut self) -> Result<DumpSummary, DumpError> {
        match self.read_file() {
            Ok(()) => Ok(self.summary),
            Err(Failure::Whole(error)) => Err(error),
            Err(Failure::At(Fault::Source(error))) => Err(error.into()),
            Err(Failure::At(Fault::TooLarge)) => {
                Err(self.damaged("a value has an impossible size"))
            }
            Err(Failure::At(Fault::Damage(what))) => Err(self.damaged(what)),
        }
    }

    fn damaged(self, what: &'static str) -> DumpError {
        let shorten = |name: Vec<u8>| name[..name.len().min(SHOWN_NAME_BYTES)].to_vec();
        let (offset, key) = (self.input.offset(), self.name.map(shorten));
        DumpError::Damaged { offset, key, what }
    }

    fn read_file(&mut self) -> Result<(), Failure> {
        let (dialect, format) = format_of(self.input.array()?).map_err(Failure::Whole)?;
        loop {
            let input = &mut self.input;
            match input.byte()? {
                code::END => return Ok(self.read_end(format)?),
                code::DATABASE => self.database = input.length()?,
                code::EXPIRY => self.expires_at_ms = Some(input.time_ms()?.unwrap_or(0)),
                code::EXPIRY_IN_SECONDS => {
                    let at_s = i32::from_le_bytes(input.array()?)
                        .try_into()
                        .unwrap_or(0u64);
                    self.expires_at_ms = Some(at_s * 1000);
                }
                KEY_METADATA if dialect == Dialect::Redis => {
                    foreign::pass_key_metadata(input)?;
                    self.summary.extras.count("what modules attached to keys");
                }
                code::SLOT_IMPORT => {
                    input.string()?;
                    foreign::pass_counted(input, &[Part::Length; 2])?;
                    self.summary.extras.count("unfinished imports of slots");
                }
                code::PROPERTY => self.read_property()?,
                code::DATABASE_SIZES => foreign::pass(input, &[Part::Length; 2])?,
                code::SLOT_SIZES => foreign::pass(input, &[Part::Length; 3])?,
                code::IDLE_TIME => foreign::pass(input, &[Part::Length])?,
                code::FREQUENCY => input.byte().map(drop)?,
                code::FUNCTIONS => {
                    input.string()?;
                    self.summary.extras.count("libraries of functions");
                }
                code::MODULE_DATA => {
                    let kind = format!("data of the module {}", foreign::pass_module(input)?);
                    self.summary.extras.count(kind);
                }
                code => {
                    let offset = input.offset() - 1;
                    let unknown = || Failure::Whole(DumpError::UnknownRecord { offset, code });
                    let encoding = Encoding::of(code, dialect).ok_or_else(unknown)?;
                    self.read_key(encoding, code, format)?;
                }
            }
        }
    }

    fn read_property(&mut self) -> Result<(), Fault> {
        let (name, value) = (self.input.string()?, self.input.string()?);
        let summary = &mut self.summary;
        match &name[..] {
            b"ctime" => summary.written_at_s = String::from_utf8_lossy(&value).parse().ok(),
            b"repl-stream-db" => {
                // A master that has selected none says -1, and selects one before its first command.
                summary.selected_database = String::from_utf8_lossy(&value).parse().unwrap_or(0)
            }
            b"aof-base" | b"aof-preamble" => summary.is_base_of_log = value == b"1",
            _ => {}
        }
        Ok(())
    }

    fn read_key(&mut self, encoding: Encoding, code: u8, format: u16) -> Result<(), Fault> {
        let name = self.name.insert(self.input.string()?);
        let (found, passed) = if self.sink.takes_payloads() {
            self.input.tape = Some(Vec::new());
            encoding.read_or_pass(&mut self.input, &self.settings)?
        } else {
            (encoding.read(&mut self.input, &self.settings)?, None)
        };
        let payload = (self.input.tape.take()).map(|body| payload::assemble(code, body, format));
        let (summary, expires_at_ms) = (&mut self.summary, self.expires_at_ms.take());
        let describe = |kind: &str| {
            format!(
                "\"{}\" ({kind}, database {})",
                Label::of(name).as_str(),
                self.database
            )
        };
        let number = self.database.try_into().unwrap_or(i64::MAX);
        match (found, Db::among(number, self.database_count)) {
            _ if expires_at_ms.is_some_and(|at_ms| at_ms < self.now_ms) => summary.expired += 1,
            // No command can see an empty collection, in Redis either.
            (Found::Value(value), _) if value.is_void() => {}
            (Found::Value(value), None) => {
                let kind = format!("in database {}", self.database);
                summary.leave_out(kind.into(), || describe(value.type_name()));
            }
            (Found::Foreign(kind), _) => summary.leave_out(kind.clone(), || describe(&kind)),
            (Found::Value(value), Some(db)) => {
                summary.taken.count(value.type_name());
                self.sink.take(Key {
                    db,
                    name,
                    expires_at_ms,
                    value,
                    payload: payload.unwrap_or_default(),
                    passed,
                })?;
            }
        }
        self.name = None;
        Ok(())
    }

    fn read_end(&mut self, format: u16) -> Result<(), Fault> {
        let input = &mut self.input;
        if format >= FIRST_FORMAT_WITH_CHECKSUM {
            let computed = input.checksum();
            let stored = u64::from_le_bytes(input.array()?);
            self.summary.has_checksum = stored != 0;
            require(
                stored == 0 || Some(stored) == computed,
                "the checksum does not match",
            )?;
        }
        // Beside the mark, a shell may add a line's end, and a copy in blocks may add zeros.
        let mut mark_bytes = 0;
        while !input.is_at_end()? {
            let byte = input.byte()?;
            mark_bytes += usize::from(byte.is_ascii_hexdigit());
            require(
                (byte.is_ascii_hexdigit() || b"\0\r\n".contains(&byte))
                    && mark_bytes <= END_MARK_BYTES,
                "more follows the checksum, as in an append-only file",
            )?;
        }
        Ok(())
    }
}

fn format_of(header: [u8; 9]) -> Result<(Dialect, u16), DumpError> {
    let number_after = |word: &[u8]| {
        let digits = header.strip_prefix(word)?;
        digits.iter().all(u8::is_ascii_digit).then_some(())?;
        str::from_utf8(digits).ok()?.parse().ok()
    };
    match (number_after(b"REDIS"), number_after(b"VALKEY")) {
        (Some(format @ 1..=NEWEST_FORMAT), _) => Ok((Dialect::Redis, format)),
        (_, Some(VALKEY_FORMAT)) => Ok((Dialect::Valkey, VALKEY_FORMAT)),
        (None, None) => Err(DumpError::NotRdb),
        _ => Err(DumpError::Format(header.escape_ascii().to_string())),
    }
}
