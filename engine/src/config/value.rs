//! The kinds of value that settings take, and the reasons for refusing one.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// Why a value was refused. Where Redis has the same reason, the text is Redis's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    #[error("argument couldn't be parsed into an integer")]
    NotAnInteger,
    #[error("argument must be a memory value")]
    NotAMemoryValue,
    #[error("argument must be a memory or percent value")]
    NotAMemoryOrPercentValue,
    #[error("percentage argument must be less or equal to 100")]
    PercentTooHigh,
    #[error("argument must be between {} and {} inclusive", .0.start(), .0.end())]
    OutOfRange(RangeInclusive<i64>),
    #[error("argument must be 'yes' or 'no'")]
    NotYesOrNo,
    #[error("argument(s) must be one of the following: {0}")]
    NotOneOf(String),
    #[error("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.")]
    EventClass,
    #[error("Wrong number of arguments in buffer limit configuration.")]
    OutputLimitArity,
    #[error("Invalid client class specified in buffer limit configuration.")]
    OutputLimitClass,
    #[error("Error in hard, soft or soft_seconds setting in buffer limit configuration.")]
    OutputLimitValue,
    #[error("Invalid save parameters")]
    SaveSchedule,
    #[error("Too many bind addresses specified.")]
    TooManyAddresses,
    #[error("{0}")]
    Unsupported(&'static str),
}

/// A decimal integer with no plus sign, leading zero or space.
pub(super) fn integer<T: TryFrom<i64>>(
    text: &str,
    range: RangeInclusive<i64>,
) -> Result<T, SettingError> {
    match text.parse::<i64>() {
        Ok(number) if number.to_string() == text => within(number.into(), range),
        _ => Err(SettingError::NotAnInteger),
    }
}

pub(super) fn memory(text: &str, range: RangeInclusive<i64>) -> Result<u64, SettingError> {
    let bytes = bytes(text).ok_or(SettingError::NotAMemoryValue)?;
    within(bytes.into(), range)
}

fn within<T: TryFrom<i64>>(number: i128, range: RangeInclusive<i64>) -> Result<T, SettingError> {
    i64::try_from(number)
        .ok()
        .filter(|number| range.contains(number))
        .and_then(|number| T::try_from(number).ok())
        .ok_or(SettingError::OutOfRange(range))
}

/// Digits and an optional unit: `1k` is 1000, and `1kb` is 1024. Saturates.
pub fn bytes(text: &str) -> Option<u64> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let scale = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" => 1_000,
        "m" => 1_000_000,
        "g" => 1_000_000_000,
        "kb" => 1 << 10,
        "mb" => 1 << 20,
        "gb" => 1 << 30,
        _ => return None,
    };
    let digits = text.bytes().take(text.len() - unit.len());
    let count = digits.fold(0_u64, |count, digit| {
        count
            .saturating_mul(10)
            .saturating_add(u64::from(digit - b'0'))
    });
    Some(count.saturating_mul(scale))
}

pub(super) fn yes_or_no(text: &str) -> Result<bool, SettingError> {
    match text.to_ascii_lowercase().as_str() {
        "yes" => Ok(true),
        "no" => Ok(false),
        _ => Err(SettingError::NotYesOrNo),
    }
}

/// The least important kind of message that is logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Debug,
    Verbose,
    Notice,
    Warning,
    Nothing,
}

impl LogLevel {
    const ALL: [Self; 5] = [
        Self::Debug,
        Self::Verbose,
        Self::Notice,
        Self::Warning,
        Self::Nothing,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Verbose => "verbose",
            Self::Notice => "notice",
            Self::Warning => "warning",
            Self::Nothing => "nothing",
        }
    }
}

impl FromStr for LogLevel {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        Self::ALL
            .into_iter()
            .find(|level| level.name().eq_ignore_ascii_case(text))
            .ok_or_else(|| SettingError::NotOneOf(Self::ALL.map(Self::name).join(", ")))
    }
}

impl fmt::Display for LogLevel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// One word of `bind`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress {
    /// An address, a host name, `*` for every IPv4 address, or `::*` for every IPv6 address.
    pub host: String,
    /// Written with a `-` in front: the server starts even if the machine lacks this address.
    pub is_optional: bool,
}

impl BindAddress {
    const LIMIT: usize = 16;

    pub(super) fn parse_list(text: &str) -> Result<Vec<Self>, SettingError> {
        let words = text.split_ascii_whitespace();
        if words.clone().count() > Self::LIMIT {
            return Err(SettingError::TooManyAddresses);
        }
        let parse = |word: &str| Self {
            host: word.strip_prefix('-').unwrap_or(word).to_owned(),
            is_optional: word.starts_with('-'),
        };
        Ok(words.map(parse).collect())
    }

    pub(super) fn show_list(addresses: &[Self]) -> String {
        let show = |address: &Self| {
            let prefix = if address.is_optional { "-" } else { "" };
            format!("{prefix}{}", address.host)
        };
        addresses.iter().map(show).collect::<Vec<_>>().join(" ")
    }
}
