//! `AUTH` and `ACL`.

mod auth;
mod file;
mod inspect;
mod log;
mod users;

pub use auth::{AUTH, NO_PASSWORD, log_in};
pub use file::{check_renames, check_users, declared_users, load_users};

use super::help::HELP;
use super::spec::{Flags, SessionHandler, Spec, flags};
use super::{Error, Order, Session};
use crate::acl::Users;
use crate::config::ChannelDefault;

const FOR_ANYONE: Flags = flags!(Flags: NOSCRIPT | LOADING | STALE);

const fn open(name: &'static str, arity: i32, handler: SessionHandler) -> Spec {
    Spec::session(name, arity, handler).flags(FOR_ANYONE)
}

const fn admin(name: &'static str, arity: i32, handler: SessionHandler) -> Spec {
    Spec::session(name, arity, handler).flags(FOR_ANYONE.union(Flags::ADMIN))
}

pub const ACL: Spec =
    Spec::container("acl", SUBCOMMANDS).doc("", "Shows and changes users and their rights.");

const SUBCOMMANDS: &[Spec] = &[
    admin("setuser", -3, users::set).doc(
        "username [rule ...]",
        "Makes or changes a user, by all of these rules or none.",
    ),
    admin("getuser", 3, users::get).doc("username", "Describes a user."),
    admin("deluser", -3, users::delete).doc(
        "username [username ...]",
        "Deletes users, and closes their connections.",
    ),
    admin("list", 2, users::list).doc("", "Gives each user as a line of an ACL file."),
    admin("users", 2, users::names).doc("", "Lists the names of the users."),
    open("whoami", 2, auth::who_am_i).doc("", "Names the connection's user."),
    open("genpass", -2, auth::generate_password).doc("[bits]", "Makes a random password."),
    open("cat", -2, inspect::categories).doc(
        "[category]",
        "Lists the categories, or the commands in one.",
    ),
    admin("dryrun", -4, inspect::dry_run).doc(
        "username command [argument ...]",
        "Says whether a user may run a command, without running it.",
    ),
    admin("log", -2, log::log).doc(
        "[count | RESET]",
        "Lists the latest refusals, or forgets them.",
    ),
    admin("load", 2, file::load).doc("", "Replaces all users by those of the ACL file."),
    admin("save", 2, file::save).doc("", "Writes all users to the ACL file."),
    HELP,
];

/// Makes the whole change or none of it. The reply waits until every core has acted on it.
fn change_users(
    session: &mut Session,
    change: impl FnOnce(&mut Users, ChannelDefault) -> Result<(), Error>,
) -> Result<(), Error> {
    let server = session.server;
    server.change_users(|users, config| change(users, config.acl_pubsub_default))?;
    session.orders.push(Order::TakeUpSettings);
    Ok(())
}
