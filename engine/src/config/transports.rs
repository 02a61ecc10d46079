//! The values of the settings for TLS and Unix sockets.

use std::fmt;
use std::str::FromStr;

use super::{Config, SettingError};

/// The driver's side of the settings for TLS.
pub trait TlsLoader: fmt::Debug + Send + Sync {
    /// Reads the files that `config` names, for the connections to come. Returns whether it could.
    /// If not, it logs why and nothing changes.
    fn load(&self, config: &Config) -> bool;
}

/// What `tls-auth-clients` asks of a client. A certificate that is shown has to be valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientCertificates {
    NotAsked,
    Required,
    Optional,
}

impl ClientCertificates {
    const ALL: [Self; 3] = [Self::NotAsked, Self::Required, Self::Optional];

    fn name(self) -> &'static str {
        match self {
            Self::NotAsked => "no",
            Self::Required => "yes",
            Self::Optional => "optional",
        }
    }
}

impl FromStr for ClientCertificates {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        Self::ALL
            .into_iter()
            .find(|choice| choice.name().eq_ignore_ascii_case(text))
            .ok_or_else(|| SettingError::NotOneOf(Self::ALL.map(Self::name).join(", ")))
    }
}

impl fmt::Display for ClientCertificates {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// The value of `tls-protocols`. If it names no version, all that the server has are offered.
#[derive(Clone, Debug, Default)]
pub struct TlsProtocols(Vec<&'static str>);

impl TlsProtocols {
    const NAMES: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

    /// For a name such as `TLSv1.3`.
    pub fn allows(&self, version: &str) -> bool {
        self.0.is_empty() || self.0.contains(&version)
    }
}

impl FromStr for TlsProtocols {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let find = |word| {
            let name = Self::NAMES
                .into_iter()
                .find(|it| it.eq_ignore_ascii_case(word));
            name.ok_or_else(|| SettingError::NotOneOf(Self::NAMES.join(", ")))
        };
        let names: Result<_, _> = text.split_ascii_whitespace().map(find).collect();
        names.map(Self)
    }
}

impl fmt::Display for TlsProtocols {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.join(" "))
    }
}

pub(super) fn permissions(text: &str) -> Result<u32, SettingError> {
    let mode = u32::from_str_radix(text, 8).ok();
    mode.filter(|&mode| mode <= 0o777)
        .ok_or(SettingError::Unsupported(
            "argument must be an octal number between 0 and 777",
        ))
}
