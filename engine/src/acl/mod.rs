//! Who may connect, and what each user may do.
//!
//! The users are part of the settings, and reach every core as those do. A user never changes in
//! place: each connection points at the version that its core last saw, so a check takes no lock.

mod category;
mod denial;
mod file;
mod login;
mod names;
mod password;
mod redaction;
mod rule;
mod selector;
#[cfg(test)]
mod tests;
mod user;
mod users;

pub use category::{CATEGORIES, Category};
pub use denial::{Denial, DenialEntry, DenialLog, Reason};
pub use file::{Declarations, UsersError, describe_users, read_users};
pub use login::Login;
pub use password::Secret;
pub use redaction::redacted;
pub use rule::{RuleError, join_selectors};
pub use selector::{ChannelDefault, Selector};
pub use user::{User, UserId};
pub use users::Users;
