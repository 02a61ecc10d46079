//! The value of `log-format`.

use std::fmt;
use std::str::FromStr;

use super::SettingError;

/// How a message is logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    /// A line for people.
    Text,
    /// One object on each line.
    Json,
    /// Pairs of `key=value` on each line.
    Logfmt,
}

impl FromStr for LogFormat {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        match text.to_ascii_lowercase().as_str() {
            // The second is Valkey's name.
            "text" | "legacy" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            "logfmt" => Ok(Self::Logfmt),
            _ => Err(SettingError::NotOneOf("text, json, logfmt".to_owned())),
        }
    }
}

impl fmt::Display for LogFormat {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Text => "text",
            Self::Json => "json",
            Self::Logfmt => "logfmt",
        })
    }
}
