//! Loading and saving the users: at the start, and by `ACL LOAD` and `ACL SAVE`.

use super::change_users;
use crate::acl::{
    RenameError, Renames, Users, UsersError, declare_users, describe_users, read_users,
};
use crate::command::{Error, Session, TABLE};
use crate::config::Config;
use crate::driver::Host;

const NO_FILE: Error = Error::fixed(
    "ERR This Redis instance is not configured to use an ACL file. You may want to specify users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) in order to store users in the Redis configuration.",
);

impl From<UsersError> for Error {
    fn from(error: UsersError) -> Self {
        Self::new(format!("ERR {error}"))
    }
}

/// Whether the values of the setting `user` make sense.
pub fn check_users(config: &Config) -> Result<(), UsersError> {
    declare_users(TABLE.signatures(), config).map(drop)
}

/// The users that `user` and `requirepass` make, as `ACL LIST` would show them.
pub fn declared_users(config: &Config) -> Result<Vec<Vec<u8>>, UsersError> {
    declare_users(TABLE.signatures(), config).map(|users| users.lines())
}

/// Whether the values of the setting `rename-command` make sense. A server starts only if they do.
pub fn check_renames(config: &Config) -> Result<(), RenameError> {
    Renames::new(TABLE.signatures(), config).map(drop)
}

/// The users that `aclfile` or `user` define, for [`crate::Server::admit`].
pub fn load_users(config: &Config, host: &dyn Host) -> Result<Users, UsersError> {
    crate::acl::load_users(TABLE.signatures(), config, host)
}

pub fn load(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    if !session.config.has_aclfile() {
        return Err(NO_FILE);
    }
    let server = session.server;
    let _turn = server
        .settings_files
        .lock()
        .expect("a panic stops the process");
    let loaded = read_users(TABLE.signatures(), session.config, &*server.host)?;
    change_users(session, |users, _| {
        users.replace_by(&loaded);
        Ok(())
    })?;
    session.reply.ok();
    Ok(())
}

pub fn save(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    if !session.config.has_aclfile() {
        return Err(NO_FILE);
    }
    let server = session.server;
    let _turn = server
        .settings_files
        .lock()
        .expect("a panic stops the process");
    // This core's copy may be older than what another has just saved.
    let (config, users) = server.settings();
    let (path, text) = (&config.aclfile, describe_users(&users, &config)?);
    server.host.replace_file(path, &text).map_err(|error| {
        tracing::warn!(?path, %error, "cannot save the users");
        Error::new(format!(
            "ERR There was an error trying to save the ACLs: {error}"
        ))
    })?;
    session.reply.ok();
    Ok(())
}
