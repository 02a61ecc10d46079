//! Who a connection to the Sentinel port is. The port has the users of the server.

use ringtide_resp::{Protocol, Writer};

use crate::acl::{Denial, Login, Reason, Users};
use crate::command::{NO_PASSWORD, TABLE, checked_name};
use crate::server::REDIS_VERSION;
use crate::spec::{Error, is};

pub const NO_AUTH: Error = Error::fixed("NOAUTH Authentication required.");

pub struct Identity {
    pub id: u64,
    pub name: Vec<u8>,
    pub login: Login,
}

impl Identity {
    /// Takes up changes to the user. Returns whether it still exists.
    pub fn follow(&mut self, users: &Users) -> bool {
        let user = users.get(self.login.user().id);
        user.map(|user| self.login.follow(user)).is_some()
    }

    /// `SENTINEL FAILOVER` takes the right to `FAILOVER`.
    pub fn check_failover(&self) -> Result<(), Error> {
        let command = TABLE.find(b"failover").expect("it is in the table");
        let checked = self.login.user().check(command, &[b"failover"]);
        checked.map_err(|denial| denial.error())
    }

    fn log_in(&mut self, users: &Users, name: &[u8], password: &[u8]) -> Result<(), Error> {
        let denial = || Denial::new(Reason::Password, b"AUTH", name).error();
        let user = users.authenticate(name, password).ok_or_else(denial)?;
        self.login = Login::authenticated_as(user);
        Ok(())
    }

    pub fn auth(&mut self, users: &Users, args: &[&[u8]]) -> Result<(), Error> {
        match args[1..] {
            [_] if users.default_user().takes_any_password() => Err(NO_PASSWORD),
            [password] => self.log_in(users, Users::DEFAULT_NAME, password),
            [name, password] => self.log_in(users, name, password),
            _ => Err(Error::arity("auth")),
        }
    }

    pub fn hello(&mut self, users: &Users, args: &[&[u8]], out: &mut Writer) -> Result<(), Error> {
        let protocol = match args.get(1).copied() {
            None => out.protocol(),
            Some(b"2") => Protocol::Resp2,
            Some(b"3") => Protocol::Resp3,
            Some(_) => return Err(Error::fixed("NOPROTO unsupported protocol version")),
        };
        let (mut options, mut name) = (args.get(2..).unwrap_or_default(), None);
        while let [option, rest @ ..] = options {
            options = match rest {
                [user, password, rest @ ..] if is(option, "AUTH") => {
                    self.log_in(users, user, password)?;
                    rest
                }
                [wanted, rest @ ..] if is(option, "SETNAME") => {
                    name = Some(checked_name(wanted)?);
                    rest
                }
                _ => return Err(Error::SYNTAX),
            };
        }
        if self.login.needs_password() {
            return Err(NO_AUTH);
        }
        if let Some(name) = name {
            self.name = name;
        }
        out.set_protocol(protocol);
        out.map(6);
        let words = ["server", "redis", "version", REDIS_VERSION, "proto"];
        words.iter().for_each(|word| out.bulk(word));
        out.integer(if protocol == Protocol::Resp3 { 3 } else { 2 });
        out.bulk("id");
        out.unsigned(self.id);
        let words = ["mode", "sentinel", "modules"];
        words.iter().for_each(|word| out.bulk(word));
        out.array(0);
        Ok(())
    }

    pub fn client(&mut self, args: &[&[u8]], out: &mut Writer) -> Result<(), Error> {
        match args[1..] {
            [] => return Err(Error::arity("client")),
            [word] if is(word, "ID") => out.unsigned(self.id),
            [word] if is(word, "GETNAME") && self.name.is_empty() => out.null_bulk(),
            [word] if is(word, "GETNAME") => out.bulk(&self.name),
            [word, name] if is(word, "SETNAME") => {
                self.name = checked_name(name)?;
                out.ok();
            }
            _ => return Err(Error::subcommand_syntax(args)),
        }
        Ok(())
    }
}
