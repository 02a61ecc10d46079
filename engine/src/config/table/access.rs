//! Who may connect, and what they may do.

use super::Setting;
use crate::config::value::{integer, yes_or_no};
use crate::config::{Config, Secret};

pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "protected-mode",
        aliases: &[],
        syntax: "yes|no",
        help: "Refuse other machines while the default user has no password",
        is_mutable: true,
        parse: |config, text| yes_or_no(text).map(|value| config.protected_mode = value),
        show: |config| if config.protected_mode { "yes" } else { "no" }.to_owned(),
    },
    Setting {
        name: "requirepass",
        aliases: &[],
        syntax: "PASSWORD",
        help: "The password of the default user; an empty one lets anybody in",
        is_mutable: true,
        parse: Config::require_password,
        show: |config| config.requirepass.0.clone(),
    },
    Setting {
        name: "aclfile",
        aliases: &[],
        syntax: "PATH",
        help: "The file of users, read at the start and by ACL LOAD, and written by ACL SAVE",
        is_mutable: false,
        parse: |config, text| {
            config.aclfile = text.into();
            Ok(())
        },
        show: |config| config.aclfile.display().to_string(),
    },
    Setting {
        name: "user",
        aliases: &[],
        syntax: "NAME RULE ...",
        help: "Define a user by the rules of ACL SETUSER; may be given once for each user",
        is_mutable: false,
        parse: |config, text| {
            config.user.push(Secret(text.to_owned()));
            Ok(())
        },
        show: |_| String::new(),
    },
    Setting {
        name: "rename-command",
        aliases: &[],
        syntax: "COMMAND NAME",
        help: "Give a command another name, or disable it with an empty one; may be given for each command",
        is_mutable: false,
        parse: Config::add_rename,
        show: |_| String::new(),
    },
    Setting {
        name: "acl-pubsub-default",
        aliases: &[],
        syntax: "allchannels|resetchannels",
        help: "Whether a new user starts with all channels or with none",
        is_mutable: true,
        parse: |config, text| text.parse().map(|value| config.acl_pubsub_default = value),
        show: |config| config.acl_pubsub_default.name().to_owned(),
    },
    Setting {
        name: "acllog-max-len",
        aliases: &[],
        syntax: "COUNT",
        help: "How many refusals ACL LOG keeps",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 0..=i64::MAX).map(|value| config.acllog_max_len = value)
        },
        show: |config| config.acllog_max_len.to_string(),
    },
];
