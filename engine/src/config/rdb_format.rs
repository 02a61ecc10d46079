//! The value of `rdb-format`.

use std::fmt;
use std::str::FromStr;

use super::SettingError;

/// The format of a dump, named for the release that writes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RdbFormat {
    /// RDB 14.
    #[default]
    Redis88,
    /// RDB 13.
    Redis86,
    /// RDB 12.
    Redis74,
    /// RDB 11.
    Redis72,
    /// RDB 10.
    Redis70,
    /// Valkey's RDB 80.
    Valkey91,
    /// The same, with the listpacks of earlier releases.
    Valkey90,
    /// RDB 11, which Valkey took over from Redis 7.2.
    Valkey8,
}

impl RdbFormat {
    /// Each format, with the name that users give it.
    pub const NAMED: [(&str, Self); 8] = [
        ("redis-8.8", Self::Redis88),
        ("redis-8.6", Self::Redis86),
        ("redis-7.4", Self::Redis74),
        ("redis-7.2", Self::Redis72),
        ("redis-7.0", Self::Redis70),
        ("valkey-9.1", Self::Valkey91),
        ("valkey-9.0", Self::Valkey90),
        ("valkey-8", Self::Valkey8),
    ];
}

impl FromStr for RdbFormat {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let found = (Self::NAMED.iter()).find(|(name, _)| name.eq_ignore_ascii_case(text));
        let unknown = || SettingError::NotOneOf(Self::NAMED.map(|it| it.0).join(", "));
        found.map(|it| it.1).ok_or_else(unknown)
    }
}

impl fmt::Display for RdbFormat {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let named = Self::NAMED.iter().find(|it| it.1 == *self);
        out.write_str(named.expect("each has a name").0)
    }
}
