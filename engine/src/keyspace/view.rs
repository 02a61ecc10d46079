//! The keys as one command sees them: the shards that it holds, at one moment.

use super::database::Record;
use super::{Content, Db, Effect, Shard, Value, WrongType};
use crate::config::{Config, EventClasses};
use crate::driver::Time;
use crate::routing::Router;
use crate::value::list::List;
use crate::value::stream::Stream;

/// A key that exists. The handle is good until the key is deleted or the command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    held: u16,
    db: Db,
    position: u32,
}

/// A keyspace notification, to be published once the command has run.
pub struct Notification {
    pub channel: Vec<u8>,
    pub message: Vec<u8>,
}

pub struct Keyspace<'a> {
    /// The database that names are looked up in. A command may change it for its own duration.
    pub db: Db,
    pub now_ms: u64,
    /// In seconds since the server started.
    pub uptime_s: u32,
    /// Whether a lookup counts as a use of the key, for `OBJECT IDLETIME`.
    pub marks_use: bool,
    /// Whether what has expired stays, and only looks missing, as during `CLIENT PAUSE`.
    pub keeps_expired: bool,
    /// Whether the command comes from a master, which alone says when a key has expired.
    pub is_followed: bool,
    /// In ascending order.
    pub shards: &'a mut [Box<Shard>],
    pub router: &'a Router,
    /// Whether some of the command's keys are on other shards. They then look missing. This
    /// happens only to a blocked command that is run again because one of its keys is ready.
    pub is_partial: bool,
    pub event_classes: EventClasses,
    pub notifications: &'a mut Vec<Notification>,
}

impl<'a> Keyspace<'a> {
    #[inline]
    pub fn new(
        shards: &'a mut [Box<Shard>],
        db: Db,
        router: &'a Router,
        config: &Config,
        now: Time,
        notifications: &'a mut Vec<Notification>,
    ) -> Self {
        let event_classes = config.notify_keyspace_events;
        Self {
            db,
            now_ms: now.unix_ms(),
            uptime_s: (now.monotonic_ns / 1_000_000_000) as u32,
            marks_use: true,
            keeps_expired: false,
            is_followed: false,
            shards,
            router,
            is_partial: false,
            event_classes,
            notifications,
        }
    }

    /// The time for a new stream ID.
    #[inline]
    pub fn id_ms(&self) -> u64 {
        self.now_ms.max(self.shards[0].journal.least_id_ms)
    }

    /// Where in `shards` the name belongs.
    #[inline(always)]
    pub fn holder(&self, name: &[u8]) -> Option<usize> {
        if self.shards.len() == 1 && !self.is_partial {
            debug_assert_eq!(self.shards[0].id, self.router.shard_of(name));
            return Some(0);
        }
        self.holder_among_several(name)
    }

    #[inline(never)]
    fn holder_among_several(&self, name: &[u8]) -> Option<usize> {
        let owner = self.router.shard_of(name);
        let held = self
            .shards
            .binary_search_by_key(&owner, |shard| shard.id)
            .ok();
        assert!(
            held.is_some() || self.is_partial,
            "a command uses a key that it did not declare"
        );
        held
    }

    /// Looks a key up in order to change it. A key whose time has passed is removed here.
    #[inline(always)]
    pub fn find(&mut self, name: &[u8]) -> Option<Key> {
        let held = self.holder(name)?;
        let database = self.shards[held].database(self.db);
        let position = database.find(name)?;
        if database.is_expired(position, self.now_ms) && !self.is_followed {
            self.expire(held, self.db, position);
            return None;
        }
        if self.marks_use {
            self.shards[held].mark_used(self.db, position, self.uptime_s);
        }
        Some(Key {
            held: held as u16,
            db: self.db,
            position,
        })
    }

    /// Like [`Self::find`], and counts a hit or a miss.
    #[inline(always)]
    pub fn find_to_read(&mut self, name: &[u8]) -> Option<Key> {
        let key = self.find(name);
        match key {
            Some(key) => self.shards[usize::from(key.held)].counts.hits += 1,
            None => {
                let held = self.holder(name)?;
                self.shards[held].counts.misses += 1;
                self.notify(EventClasses::KEY_MISS, "keymiss", name);
            }
        }
        key
    }

    /// Like [`Self::find_to_read`], for a look that is no use of the key.
    pub fn find_to_inspect(&mut self, name: &[u8]) -> Option<Key> {
        self.without_use(|keys| keys.find_to_read(name))
    }

    pub fn without_use<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> T {
        let marks_use = std::mem::replace(&mut self.marks_use, false);
        let found = look(self);
        self.marks_use = marks_use;
        found
    }

    /// Sets for how many seconds no command has used the key.
    #[inline]
    pub fn set_idle(&mut self, key: Key, idle_s: u32) {
        let at_s = self.uptime_s.wrapping_sub(idle_s);
        self.shards[usize::from(key.held)].mark_used(key.db, key.position, at_s);
    }

    pub fn attach(&mut self, key: Key, claim: Option<super::Claim>) {
        if let Some(claim) = claim {
            let claims = &mut self.shards[usize::from(key.held)].claims;
            claims.add(key.db, key.position, claim);
        }
    }

    pub fn idle_s(&self, key: Key) -> u32 {
        // A core that had the shard before may have read the clock later than this one.
        let idle_s = self.uptime_s.wrapping_sub(self.record(key).used_s);
        idle_s.cast_signed().max(0).cast_unsigned()
    }

    #[inline]
    pub fn expires_at_ms(&self, key: Key) -> Option<u64> {
        let database = self.shards[usize::from(key.held)].database(key.db);
        database.expires_at_ms(key.position)
    }

    /// Removes a key whose time has passed, or else some of its fields whose time has. While that
    /// cannot be logged they stay, and look missing.
    #[cold]
    pub fn expire(&mut self, held: usize, db: Db, position: u32) {
        let shard = &mut self.shards[held];
        if self.keeps_expired || !shard.journal.admits_expiry() {
            return;
        }
        let selected = std::mem::replace(&mut self.db, db);
        if shard.database(db).is_expired(position, self.now_ms) {
            let name = shard.database(db).record(position).name.clone();
            shard.apply(db, position, &Effect::Delete);
            shard.counts.expired_keys += 1;
            self.notify(EventClasses::EXPIRED, "expired", &name);
        } else {
            self.expire_some_fields(Key {
                held: held as u16,
                db,
                position,
            });
        }
        self.db = selected;
    }

    pub(super) fn shard_of(&mut self, key: Key) -> &mut Shard {
        &mut self.shards[usize::from(key.held)]
    }

    #[inline(always)]
    pub fn record(&self, key: Key) -> &Record {
        self.shards[usize::from(key.held)]
            .database(key.db)
            .record(key.position)
    }

    #[inline(always)]
    pub fn value(&self, key: Key) -> &Value {
        &self.record(key).value
    }

    /// The value, if it has the type `T`.
    #[inline(always)]
    pub fn get<'k, T>(&'k self, key: Key) -> Result<&'k T, WrongType>
    where
        &'k T: TryFrom<&'k Value, Error = WrongType>,
    {
        self.value(key).try_into()
    }

    #[inline(always)]
    pub fn stream(&self, key: Key) -> Result<&Stream, WrongType> {
        Ok(self.get::<Box<Stream>>(key)?)
    }

    #[inline]
    pub fn list(&self, key: Key) -> Result<&List, WrongType> {
        Ok(self.get::<Box<List>>(key)?)
    }

    #[inline]
    pub fn string(&self, key: Key) -> Result<&[u8], WrongType> {
        match self.value(key) {
            Value::String(text) => Ok(text),
            _ => Err(WrongType),
        }
    }

    /// Makes a key or replaces it. Notifications, `new` among them, are the caller's to send.
    pub fn put(&mut self, name: &[u8], content: Content, expires_at_ms: Option<u64>) -> Key {
        let held = self
            .holder(name)
            .expect("a key is made only on a shard that is held");
        if let Content::Copy {
            source_db,
            source_name,
            ..
        } = content
        {
            let source = self.holder(source_name).expect("the source is held");
            let source = &mut self.shards[source];
            if let Some(parcel) = source.journal.export(source.id, source_db, source_name) {
                self.shards[held]
                    .journal
                    .import(parcel, self.db, name, expires_at_ms);
            }
        }
        let shard = &mut self.shards[held];
        let marks_use = self.marks_use || shard.database(self.db).find(name).is_none();
        let position = shard.put(self.db, name, content, expires_at_ms);
        if marks_use {
            shard.mark_used(self.db, position, self.uptime_s);
        }
        Key {
            held: held as u16,
            db: self.db,
            position,
        }
    }

    /// Makes a key that was just found missing, and sends the `new` notification.
    pub fn create(&mut self, name: &[u8], content: Content) -> Key {
        self.notify(EventClasses::NEW, "new", name);
        self.put(name, content, None)
    }

    #[inline]
    pub fn apply(&mut self, key: Key, effect: &Effect) {
        self.shards[usize::from(key.held)].apply(key.db, key.position, effect);
    }

    /// See [`Shard::apply_inline`].
    #[inline(always)]
    pub fn apply_inline(&mut self, key: Key, effect: &Effect) {
        self.shards[usize::from(key.held)].apply_inline(key.db, key.position, effect);
    }

    /// Sends a keyspace notification, if its class is switched on.
    #[inline]
    pub fn notify(&mut self, class: EventClasses, event: &str, name: &[u8]) {
        if self.event_classes.intersects(class) {
            self.queue_notifications(event, name);
        }
    }

    fn queue_notifications(&mut self, event: &str, name: &[u8]) {
        let event = event.as_bytes();
        let forms = [
            (EventClasses::KEYSPACE, "keyspace", name, event),
            (EventClasses::KEYEVENT, "keyevent", event, name),
        ];
        for (form, word, subject, message) in forms {
            if self.event_classes.contains(form) {
                let mut channel = format!("__{word}@{}__:", self.db.index()).into_bytes();
                channel.extend_from_slice(subject);
                self.notifications.push(Notification {
                    channel,
                    message: message.to_vec(),
                });
            }
        }
    }
}
