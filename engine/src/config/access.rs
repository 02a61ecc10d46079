//! The values of the settings from which users are made.

use std::fmt;
use std::str::FromStr;

use super::{Config, SettingError};

/// The text of a setting that must not get into a log.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(pub(crate) String);

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("(redacted)")
    }
}

/// The channels that a new set of rights starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelDefault {
    All,
    None,
}

impl ChannelDefault {
    pub fn name(self) -> &'static str {
        match self {
            Self::All => "allchannels",
            Self::None => "resetchannels",
        }
    }
}

impl FromStr for ChannelDefault {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let both = [Self::All, Self::None];
        both.into_iter()
            .find(|default| default.name().eq_ignore_ascii_case(text))
            .ok_or_else(|| SettingError::NotOneOf(both.map(Self::name).join(", ")))
    }
}

impl Config {
    pub(crate) fn require_password(&mut self, text: &str) -> Result<(), SettingError> {
        if text.contains(char::REPLACEMENT_CHARACTER) {
            let reason = "argument must be UTF-8; ACL SETUSER takes any bytes";
            return Err(SettingError::Unsupported(reason));
        }
        self.requirepass = Secret(text.to_owned());
        Ok(())
    }

    pub(super) fn add_rename(&mut self, text: &str) -> Result<(), SettingError> {
        let reason = "it takes a command and a new name; \"\" disables the command";
        let (old, new) = text
            .split_once(' ')
            .ok_or(SettingError::Unsupported(reason))?;
        // A list of flags in YAML or JSON passes the quotes on, where a shell would remove them.
        let new = if matches!(new, "\"\"" | "''") {
            ""
        } else {
            new
        };
        let (old, new) = (old.to_ascii_lowercase(), new.to_ascii_lowercase());
        self.rename_command.push((old, Secret(new)));
        Ok(())
    }

    #[inline]
    pub(crate) fn has_renames(&self) -> bool {
        !self.rename_command.is_empty()
    }

    /// Takes back what the setting `user` has said of this user.
    pub fn forget_user(&mut self, name: &str) {
        (self.user).retain(|Secret(text)| text.split_ascii_whitespace().next() != Some(name));
    }

    pub(crate) fn has_aclfile(&self) -> bool {
        !self.aclfile.as_os_str().is_empty()
    }
}
