//! What `DUMP` gives and `RESTORE` takes: a value's type and body, the number of the format (2
//! bytes), and a checksum of all that (8). A checksum of zero stands for none.

use super::input::CHECKSUM;
use super::{Checksum, VALKEY_FORMAT, delays, foreign, require};
use super::{Dialect, Encoding, Fault, Found, Input, KEY_METADATA, NEWEST_FORMAT, Settings};

pub const FOOTER_BYTES: usize = 10;

/// A payload whose footer is in order.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    bytes: &'a [u8],
    dialect: Dialect,
}

impl<'a> Payload<'a> {
    pub fn verify(bytes: &'a [u8]) -> Option<Self> {
        let (covered, checksum) = bytes.split_last_chunk()?;
        let dialect = match u16::from_le_bytes(*covered.last_chunk()?) {
            ..=NEWEST_FORMAT => Dialect::Redis,
            VALKEY_FORMAT => Dialect::Valkey,
            _ => return None,
        };
        let checksum = u64::from_le_bytes(*checksum);
        (checksum == 0 || checksum == CHECKSUM.checksum(covered)).then_some(Self { bytes, dialect })
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// Compression and shared names may make it larger than it is by at most `growth_bytes`.
    pub fn read(self, settings: &Settings, growth_bytes: u64) -> Result<Found, Fault> {
        let mut body = &self.bytes[..self.bytes.len() - FOOTER_BYTES];
        let input = &mut Input::limited(&mut body, growth_bytes);
        let mut code = input.byte()?;
        if (code, self.dialect) == (KEY_METADATA, Dialect::Redis) {
            foreign::pass_key_metadata(input)?;
            code = input.byte()?;
        }
        let encoding = Encoding::of(code, self.dialect);
        let mut found =
            (encoding.ok_or(Fault::Damage("its type is unknown"))?).read(input, settings)?;
        require(
            !matches!(&found, Found::Value(value) if value.is_void()),
            "it is empty",
        )?;
        if let Found::Value(value) = &mut found {
            delays::read(body, value).map_err(|it| Fault::Damage(it.0))?;
        }
        Ok(found)
    }
}

/// The payload of a value whose type and body have been read from a file of this format.
pub fn assemble(code: u8, mut body: Vec<u8>, format: u16) -> Vec<u8> {
    body.reserve_exact(1 + FOOTER_BYTES);
    body.insert(0, code);
    body.extend_from_slice(&format.to_le_bytes());
    body.extend_from_slice(&0_u64.to_le_bytes());
    body
}

/// Follows the bytes of a payload that is being written, and ends it.
pub struct Footer(Checksum);

impl Footer {
    pub fn new() -> Self {
        Self(Checksum::new())
    }

    pub fn cover(&mut self, bytes: &[u8]) {
        self.0.cover(bytes);
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let (mut checksum, format) = (self.0.clone(), NEWEST_FORMAT.to_le_bytes());
        checksum.cover(&format);
        out.extend_from_slice(&format);
        checksum.write(out);
    }
}
