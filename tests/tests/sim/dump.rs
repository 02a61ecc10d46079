//! All the data of a server, as a client reads it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use ringtide_tests::Reply;

use crate::client::{Connection, Cut, Outcome};
use crate::world::{MILLISECOND, Sim};

/// The one consumer group of each stream that has any.
pub const GROUP: &str = "group";
/// The server's rules are kept under this name, which no key has.
const RULES: &str = "(rules)";

/// An entry that is delayed until this time or later never comes due.
pub const PARKED_MS: u64 = 9_000_000_000_000;

/// For each key, the replies to the commands that read all of it.
#[derive(Default, PartialEq)]
pub struct Dump(BTreeMap<String, Vec<Reply>>);

impl Dump {
    /// No other client may be at work. Policies may, so it waits until they change nothing more.
    pub fn take(sim: &Sim) -> Self {
        Self::of_database(sim, 0).expect("the server serves its data")
    }

    /// `None` if the server goes away meanwhile.
    pub fn of_database(sim: &Sim, db: u8) -> Option<Self> {
        let mut dump = Self::take_once(sim, db)?;
        while dump.has_policies() || dump.has_due_entries() {
            for _ in 0..3 {
                let own = sim.clone();
                sim.spawn("pause", async move {
                    own.sleep(20 * MILLISECOND).await;
                    Ok(())
                });
                sim.run();
                sim.settle();
            }
            if std::mem::replace(&mut dump, Self::take_once(sim, db)?) == dump {
                break;
            }
        }
        Some(dump)
    }

    fn has_policies(&self) -> bool {
        let mut policies = self.0.values().flat_map(|replies| replies.iter().skip(4));
        policies.any(|policy| matches!(policy, Reply::Array(_)))
    }

    fn has_due_entries(&self) -> bool {
        let mut delayed = self.0.keys().flat_map(|key| self.delayed(key));
        delayed.any(|entry| (entry[1].integer() as u64) < PARKED_MS)
    }

    fn take_once(sim: &Sim, db: u8) -> Option<Self> {
        let result = Rc::new(Cell::new(None));
        let (slot, own) = (result.clone(), sim.clone());
        sim.spawn("dump", async move {
            let mut connection = Connection::open(&own)?;
            connection.call(format!("SELECT {db}")).await?;
            slot.set(Some(Self::read(connection).await?));
            Ok(())
        });
        sim.run();
        result.take()
    }

    async fn read(mut connection: Connection) -> Outcome<Self> {
        connection.send("KEYS *");
        let listed = connection.next().await.ok_or(Cut)?;
        // A follower shows nothing of a dump that is partly loaded.
        if listed.is_error() && listed.to_string().starts_with("-LOADING") {
            return Ok(Self::default());
        }
        let mut keys: Vec<&str> = listed.items().iter().map(Reply::text).collect();
        // These are about to expire.
        keys.retain(|key| !key.ends_with(":brief"));
        keys.sort_unstable();
        let mut dump = Self::default();
        // Before the entries, so that one that is appended meanwhile shows as due here.
        for key in keys.iter().filter(|key| key.contains("delayed")) {
            let listed = connection
                .call(format!("XDELAYED {key} COUNT 100000"))
                .await?;
            (dump.0).insert(format!("{key} delayed"), vec![listed[5].clone()]);
        }
        keys.iter()
            .for_each(|key| connection.send(format!("TYPE {key}")));
        let mut counts = Vec::new();
        for key in &keys {
            let commands = match connection.read().await?.to_string().as_str() {
                "+string" => vec![format!("GET {key}")],
                "+list" => vec![format!("LRANGE {key} 0 -1")],
                "+hash" => vec![format!("HGETALL {key}")],
                "+set" => vec![format!("SMEMBERS {key}")],
                "+zset" => vec![format!("ZRANGE {key} 0 -1 WITHSCORES")],
                _ => vec![
                    format!("XRANGE {key} - +"),
                    format!("XINFO GROUPS {key}"),
                    format!("XPENDING {key} {GROUP}"),
                    format!("XPENDING {key} {GROUP} - + 100000"),
                    format!("XRETAIN {key}"),
                    format!("XRETRY {key} {GROUP}"),
                    format!("XORDER {key} {GROUP}"),
                ],
            };
            commands.iter().for_each(|command| connection.send(command));
            counts.push(commands.len());
        }
        for (key, count) in keys.into_iter().zip(counts) {
            let mut replies = Vec::new();
            for _ in 0..count {
                replies.push(connection.read().await?);
            }
            if let Some(Reply::Array(pending)) = replies.get_mut(3) {
                // Idle times follow the clock.
                let timeless = |entry: &Reply| [0, 1, 3].map(|index| entry[index].clone()).to_vec();
                *pending = pending.iter().map(timeless).map(Reply::Array).collect();
            }
            let earlier = dump.0.insert(key.to_owned(), replies);
            assert!(earlier.is_none(), "{key} exists twice");
        }
        let rules = vec![
            connection.call("XDEFAULTS").await?,
            connection.call("PUBSUB POLICY").await?,
        ];
        dump.0.insert(RULES.to_owned(), rules);
        Ok(dump)
    }

    pub fn value(&self, key: &str) -> Option<&Reply> {
        self.0.get(key).map(|replies| &replies[0])
    }

    /// The items of a list, the entries of a stream, or the members of another type.
    pub fn items(&self, key: &str) -> &[Reply] {
        self.value(key).map_or(&[], Reply::items)
    }

    /// The entries that wait for a stream with `delayed` in its name.
    pub fn delayed(&self, key: &str) -> &[Reply] {
        self.items(&format!("{key} delayed"))
    }

    /// The last ID that a stream's group has handed out, and its pending entries.
    pub fn group(&self, key: &str) -> (&Reply, &[Reply]) {
        (&self.0[key][1][0][7], self.0[key][3].items())
    }

    /// The reply to `XDEFAULTS`.
    pub fn defaults(&self) -> &Reply {
        &self.0[RULES][0]
    }

    /// The reply to `XRETAIN`, if the stream exists.
    pub fn retention(&self, key: &str) -> Option<&Reply> {
        self.0.get(key).map(|replies| &replies[4])
    }

    pub fn lag(&self, key: &str) -> &Reply {
        &self.0[key][1][0][11]
    }

    pub fn assert_same(&self, wanted: &Self, when: &str) {
        for key in self.0.keys().chain(wanted.0.keys()) {
            let (found, wanted) = (self.0.get(key), wanted.0.get(key));
            assert!(
                found == wanted,
                "{when}, {key} holds {:.1000}, not {:.1000}",
                format!("{found:?}"),
                format!("{wanted:?}"),
            );
        }
    }
}
