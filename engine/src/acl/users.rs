//! All the users of a server.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::User;
use super::password::Hash;
use super::rule::is_one_word;
use crate::base::UserId;
use crate::config::{ChannelDefault, Config};
use crate::spec::Signature;

/// The default user is always among them.
#[derive(Clone)]
pub struct Users {
    by_name: BTreeMap<Box<[u8]>, UserId>,
    by_id: BTreeMap<UserId, Arc<User>>,
    last_id: UserId,
}

impl Users {
    pub(crate) const DEFAULT_NAME: &[u8] = b"default";

    /// Only the default user, who may do everything, and needs `requirepass` if that is set.
    pub(crate) fn new(table: &'static [Signature], config: &Config) -> Self {
        let mut user = User::new(
            table,
            UserId::DEFAULT,
            Self::DEFAULT_NAME,
            ChannelDefault::All,
        );
        for rule in ["on", "allkeys", "allcommands"] {
            let applied = user.apply(rule.as_bytes(), ChannelDefault::All);
            applied.expect("the rule is valid");
        }
        user.require_password(config.requirepass.0.as_bytes());
        Self {
            by_name: BTreeMap::from([(user.name.clone(), user.id)]),
            by_id: BTreeMap::from([(user.id, Arc::new(user))]),
            last_id: UserId::DEFAULT,
        }
    }

    pub(crate) fn is_valid_name(name: &[u8]) -> bool {
        is_one_word(name)
    }

    pub(crate) fn default_user(&self) -> &Arc<User> {
        &self.by_id[&UserId::DEFAULT]
    }

    pub(crate) fn get(&self, id: UserId) -> Option<&Arc<User>> {
        self.by_id.get(&id)
    }

    pub(crate) fn find(&self, name: &[u8]) -> Option<&Arc<User>> {
        self.get(*self.by_name.get(name)?)
    }

    /// In the order of their names.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<User>> {
        self.by_name.values().map(|id| &self.by_id[id])
    }

    /// As `ACL LIST` has them.
    pub(crate) fn lines(&self) -> Vec<Vec<u8>> {
        self.iter().map(|user| user.describe()).collect()
    }

    /// The password is hashed whether or not there is such a user.
    pub(crate) fn authenticate(&self, name: &[u8], password: &[u8]) -> Option<&Arc<User>> {
        let hash = Hash::of(password);
        self.find(name).filter(|user| user.accepts(&hash))
    }

    /// The user with this name, which is made if there is none.
    pub(crate) fn edit(&mut self, name: &[u8], channels: ChannelDefault) -> &mut User {
        let id = *self.by_name.entry(name.into()).or_insert_with(|| {
            self.last_id.0 += 1;
            self.last_id
        });
        let table = self.default_user().table();
        let new = || Arc::new(User::new(table, id, name, channels));
        Arc::make_mut(self.by_id.entry(id).or_insert_with(new))
    }

    /// Returns whether there was such a user.
    pub(crate) fn remove(&mut self, name: &[u8]) -> bool {
        assert_ne!(name, Self::DEFAULT_NAME);
        let id = self.by_name.remove(name);
        id.and_then(|id| self.by_id.remove(&id)).is_some()
    }

    /// What `requirepass` does.
    pub(crate) fn require_password(&mut self, password: &[u8]) {
        let user = self.edit(Self::DEFAULT_NAME, ChannelDefault::None);
        user.require_password(password);
    }

    /// Replaces all users. Connections stay logged in under a name that both sets have.
    pub(crate) fn replace_by(&mut self, others: &Self) {
        self.by_name.retain(|name, _| others.find(name).is_some());
        self.by_id.retain(|_, it| others.find(&it.name).is_some());
        for other in others.iter() {
            let user = self.edit(&other.name, ChannelDefault::None);
            let id = user.id;
            user.clone_from(other);
            user.id = id;
        }
    }
}

impl fmt::Debug for Users {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} users", self.by_id.len())
    }
}
