//! `ACL LOAD` and `ACL SAVE`.

use super::change_users;
use crate::acl::{UsersError, describe_users, read_users};
use crate::command::{Error, Session};

const NO_FILE: Error = Error::fixed(
    "ERR This Redis instance is not configured to use an ACL file. You may want to specify users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) in order to store users in the Redis configuration.",
);

impl From<UsersError> for Error {
    fn from(error: UsersError) -> Self {
        Self::new(format!("ERR {error}"))
    }
}

pub fn load(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    if !session.config.has_aclfile() {
        return Err(NO_FILE);
    }
    let server = session.server;
    let _turn = server.acl_file.lock().expect("a panic stops the process");
    let loaded = read_users(session.config, &*server.host)?;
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
    let _turn = server.acl_file.lock().expect("a panic stops the process");
    // This core's copy may be older than what another has just saved.
    let config = server.config();
    let (path, text) = (&config.aclfile, describe_users(&config)?);
    server.host.replace_file(path, &text).map_err(|error| {
        tracing::warn!(?path, %error, "cannot save the users");
        Error::new(format!(
            "ERR There was an error trying to save the ACLs: {error}"
        ))
    })?;
    session.reply.ok();
    Ok(())
}
