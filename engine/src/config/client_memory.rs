//! The value of `maxmemory-clients`.

use std::fmt;
use std::str::FromStr;

use super::value::bytes;
use super::{Config, SettingError};

/// A lower limit would close clients for requests of any ordinary size.
const LEAST_BYTES: u64 = 128 << 10;
/// A small `maxmemory` is meant for the data, and lowers the default no further than this.
const LEAST_DEFAULT_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientMemory {
    Auto,
    Unlimited,
    Bytes(u64),
    /// Of [`Config::memory_limit`].
    Percent(u64),
}

impl Config {
    /// What the buffers of all clients may take together, if there is a limit.
    pub(crate) fn client_memory_limit(&self) -> Option<u64> {
        let limit_bytes = match (self.maxmemory_clients, self.maxmemory) {
            (ClientMemory::Auto, 0) => self.machine_memory_bytes / 4,
            (ClientMemory::Auto, maxmemory) => {
                (self.machine_memory_bytes / 4).min(LEAST_DEFAULT_BYTES.max(maxmemory / 2))
            }
            (ClientMemory::Unlimited, _) => 0,
            (ClientMemory::Bytes(bytes), _) => bytes,
            (ClientMemory::Percent(percent), _) => self.memory_limit().div_ceil(100) * percent,
        };
        (limit_bytes > 0).then_some(limit_bytes.max(LEAST_BYTES))
    }
}

impl FromStr for ClientMemory {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        let value = match text.strip_suffix('%') {
            Some(digits) => digits.parse().ok().map(Self::Percent),
            None => bytes(text).map(Self::Bytes),
        };
        match value.ok_or(SettingError::NotAMemoryOrPercentValue)? {
            Self::Bytes(0) | Self::Percent(0) => Ok(Self::Unlimited),
            Self::Percent(101..) => Err(SettingError::PercentTooHigh),
            value => Ok(value),
        }
    }
}

impl fmt::Display for ClientMemory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => out.write_str("auto"),
            Self::Unlimited => out.write_str("0"),
            Self::Bytes(bytes) => write!(out, "{bytes}"),
            Self::Percent(percent) => write!(out, "{percent}%"),
        }
    }
}
