//! Who may connect, and what each user may do.
//!
//! The users reach every core together with the settings. A user never changes in place: each
//! connection points at the version that its core last saw, so a check takes no lock.

mod category;
mod denial;
mod file;
mod login;
mod names;
mod password;
mod redaction;
mod renames;
mod rule;
mod selector;
#[cfg(test)]
mod tests;
mod user;
mod users;

pub use category::{CATEGORIES, Category};
pub use denial::{Denial, Reason};
pub use file::{UsersError, declare_users, describe_users, load_users, read_users};
pub use login::Login;
pub use redaction::redacted;
pub use renames::{RenameError, Renames};
pub use rule::{RuleError, join_selectors};
pub use selector::Selector;
pub use user::User;
pub use users::Users;
