//! Who a connection is.

use std::sync::Arc;

use super::{User, Users};
use crate::config::ChannelDefault;

pub struct Login {
    user: Arc<User>,
    /// By a password, or by arriving while the default user needed none.
    is_authenticated: bool,
    /// Whether it has yet to be let in for the first time.
    is_stranger: bool,
    needs_password: bool,
    is_unrestricted: bool,
}

impl Login {
    /// That of a new connection.
    pub fn new(users: &Users) -> Self {
        let user = users.default_user();
        Self::with(user, user.is_open(), true)
    }

    pub fn authenticated_as(user: &Arc<User>) -> Self {
        Self::with(user, true, false)
    }

    /// What `RESET` leaves.
    pub fn after_reset(&self, users: &Users) -> Self {
        let user = users.default_user();
        Self::with(user, user.is_open(), self.is_stranger)
    }

    fn with(user: &Arc<User>, is_authenticated: bool, was_stranger: bool) -> Self {
        let needs_password = !is_authenticated && !user.is_open();
        Self {
            user: user.clone(),
            is_authenticated,
            is_stranger: was_stranger && needs_password,
            needs_password,
            is_unrestricted: !needs_password && user.may_do_everything(),
        }
    }

    /// Moves on to a newer version of the user.
    pub fn follow(&mut self, user: &Arc<User>) {
        *self = Self::with(user, self.is_authenticated, self.is_stranger);
    }

    /// Takes every right away, since the user has been deleted.
    pub fn revoke(&mut self) {
        let user = &self.user;
        let nobody = User::new(user.table(), user.id, &user.name, ChannelDefault::None);
        self.follow(&Arc::new(nobody));
    }

    pub fn user(&self) -> &Arc<User> {
        &self.user
    }

    /// Whether no request of the connection has to be checked.
    #[inline]
    pub fn is_unrestricted(&self) -> bool {
        self.is_unrestricted
    }

    #[inline]
    pub fn needs_password(&self) -> bool {
        self.needs_password
    }

    pub fn is_stranger(&self) -> bool {
        self.is_stranger
    }
}
