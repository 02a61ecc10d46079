//! The fields of hashes: removing those whose time has passed, and naming them in notifications.

use super::{Effect, Key, Keyspace, Notification};
use crate::config::EventClasses;
use crate::value::hash::{Hash, HashEffect};

/// How many fields one step of active expiry removes.
const FIELDS_PER_STEP: usize = 16;

impl Keyspace<'_> {
    /// Removes some of the fields of a hash whose time has passed.
    pub(super) fn expire_some_fields(&mut self, key: Key) {
        let hash = self
            .get::<Hash>(key)
            .expect("only a hash has parts that expire");
        let expired: Vec<_> = hash
            .expired(self.now_ms)
            .take(FIELDS_PER_STEP)
            .map(<[u8]>::to_vec)
            .collect();
        self.expire_fields(key, &expired.iter().map(Vec::as_slice).collect::<Vec<_>>());
    }

    /// Removes fields that have expired, each named once. They stay if that cannot be logged. Returns
    /// the key, unless it has gone with them.
    #[cold]
    pub fn expire_fields(&mut self, key: Key, fields: &[&[u8]]) -> Option<Key> {
        let (keeps_expired, shard) = (self.keeps_expired, self.shard_of(key));
        if fields.is_empty() || keeps_expired || !shard.journal.admits_expiry() {
            return Some(key);
        }
        shard.counts.expired_fields += fields.len() as u64;
        let name = self.record(key).name.clone();
        self.apply(key, &Effect::Hash(HashEffect::Remove { fields }));
        self.notify_fields(
            EventClasses::HASH,
            "hexpired",
            &name,
            fields.iter().copied(),
        );
        if !self.value(key).is_void() {
            return Some(key);
        }
        self.apply(key, &Effect::Delete);
        self.notify(EventClasses::GENERIC, "del", &name);
        None
    }

    /// Sends a keyspace notification, and its forms that name the fields.
    #[inline]
    pub fn notify_fields<'f>(
        &mut self,
        class: EventClasses,
        event: &str,
        name: &[u8],
        fields: impl Iterator<Item = &'f [u8]>,
    ) {
        if self.event_classes.intersects(class) {
            self.notify(class, event, name);
            if self.event_classes.intersects(EventClasses::SUBKEY_FORMS) {
                self.queue_field_notifications(event.as_bytes(), name, &fields.collect::<Vec<_>>());
            }
        }
    }

    fn queue_field_notifications(&mut self, event: &[u8], name: &[u8], fields: &[&[u8]]) {
        let counted = |bytes: &[u8]| [format!("{}:", bytes.len()).as_bytes(), bytes].concat();
        let list = fields
            .iter()
            .map(|field| counted(field))
            .collect::<Vec<_>>()
            .join(&b',');
        let mut send = |form, word: &str, subject: &[&[u8]], message: &[&[u8]]| {
            if self.event_classes.contains(form) {
                let prefix = format!("__{word}@{}__:", self.db.index());
                let channel = [prefix.into_bytes(), subject.concat()].concat();
                self.notifications.push(Notification {
                    channel,
                    message: message.concat(),
                });
            }
        };
        send(
            EventClasses::SUBKEYSPACE,
            "subkeyspace",
            &[name],
            &[event, b"|", &list],
        );
        send(
            EventClasses::SUBKEYEVENT,
            "subkeyevent",
            &[event],
            &[&counted(name), b"|", &list],
        );
        // A line feed parts the key from the field, so a key that holds one has no such channel.
        if !name.contains(&b'\n') {
            for field in fields {
                send(
                    EventClasses::SUBKEYSPACE_ITEM,
                    "subkeyspaceitem",
                    &[name, b"\n", field],
                    &[event],
                );
            }
        }
        send(
            EventClasses::SUBKEYSPACE_EVENT,
            "subkeyspaceevent",
            &[event, b"|", name],
            &[&list],
        );
    }
}
