//! Logging in.

use crate::acl::{Denial, Login, Reason, Users};
use crate::command::parse::integer;
use crate::command::spec::{Categories, Spec, flags};
use crate::command::{Error, Session};
use crate::stats::ClientReport;

pub const NO_PASSWORD: Error = Error::fixed(
    "ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?",
);
const BAD_BITS: Error = Error::fixed(
    "ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to 4096",
);

pub const AUTH: Spec = Spec::session("auth", -2, auth)
    .flags(flags!(Flags: NOSCRIPT | LOADING | STALE | FAST | NO_AUTH | ALLOW_BUSY))
    .categories(Categories::CONNECTION)
    .doc("[username] password", "Logs in.");

fn auth(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let (name, password) = match args[1..] {
        [_] if session.users.default_user().takes_any_password() => return Err(NO_PASSWORD),
        [password] => (Users::DEFAULT_NAME, password),
        [name, password] => (name, password),
        _ => return Err(Error::SYNTAX),
    };
    log_in(session, args[0], name, password)?;
    session.reply.ok();
    Ok(())
}

/// After a failure the connection is who it was. `command` is named in the log of refusals.
pub fn log_in(
    session: &mut Session,
    command: &[u8],
    name: &[u8],
    password: &[u8],
) -> Result<(), Error> {
    if let Some(user) = session.users.authenticate(name, password) {
        session.client.log_in(Login::authenticated_as(user));
        return Ok(());
    }
    let denial = Denial::new(Reason::Password, command, name);
    let (error, now) = (denial.error(), session.now);
    let client = ClientReport::of(session.core, session.id, session.client, now);
    let mut log = session.server.denials();
    log.add(denial, client, now.unix_ms(), session.config.acllog_max_len);
    Err(error)
}

pub fn who_am_i(session: &mut Session, _: &[&[u8]]) -> Result<(), Error> {
    session.reply.bulk(&session.client.login.user().name);
    Ok(())
}

pub fn generate_password(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let bits = match args[2..] {
        [] => 256,
        [bits] => integer(bits)?,
        _ => return Err(Error::subcommand_syntax(args)),
    };
    let Ok(bits @ 1..=4096) = usize::try_from(bits) else {
        return Err(BAD_BITS);
    };
    let mut random = vec![0; bits.div_ceil(8)];
    let filled = session.server.host.fill_random(&mut random);
    filled.map_err(|error| Error::new(format!("ERR cannot get random bytes: {error}")))?;
    session.reply.bulk(&hex::encode(random)[..bits.div_ceil(4)]);
    Ok(())
}
