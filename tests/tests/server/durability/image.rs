//! All that clients can read of a server's data.

use std::collections::BTreeMap;
use std::ops::Range;

use ringtide_tests::{Client, Command, Reply, Server};

/// The time of expiry and the whole value, by database and key.
#[derive(PartialEq)]
pub struct Image(pub BTreeMap<(usize, String), (Reply, Reply)>);

impl Image {
    pub fn of(server: &Server) -> Self {
        Self::of_databases(&mut server.client(), 0..16)
    }

    pub fn of_databases(client: &mut Client, databases: Range<usize>) -> Self {
        let mut image = BTreeMap::new();
        for database in databases {
            client.check(format!("SELECT {database}"), "+OK");
            for key in client.call("KEYS *").items().iter().map(Reply::text) {
                let read = match client.call(format!("TYPE {key}")).to_string().as_str() {
                    "+string" => format!("GET {key}"),
                    "+list" => format!("LRANGE {key} 0 -1"),
                    "+hash" => format!("HGETALL {key}"),
                    "+set" => format!("SMEMBERS {key}"),
                    "+zset" => format!("ZRANGE {key} 0 -1 WITHSCORES"),
                    "+stream" => format!("XINFO STREAM {key} FULL COUNT 0"),
                    other => panic!("{key} has the type {other}"),
                };
                let expiry = client.call(format!("PEXPIRETIME {key}"));
                let mut value = client.call(&read);
                if let (true, Reply::Array(pairs)) = (read.starts_with("HGETALL"), &mut value) {
                    let expiry = |field: &Reply| {
                        Command::from(format!("HPEXPIRETIME {key} FIELDS 1")).arg(field.bytes())
                    };
                    pairs.extend(client.pipeline(pairs.iter().step_by(2).map(expiry)));
                }
                image.insert((database, key.to_owned()), (expiry, value));
            }
        }
        Self(image)
    }

    /// The keys that differ, or that only one of the two has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a (usize, String)> {
        let added = other.0.keys().filter(|key| !self.0.contains_key(key));
        let keys = self.0.keys().chain(added);
        keys.filter(|key| self.0.get(key) != other.0.get(key))
            .collect()
    }

    #[track_caller]
    pub fn assert_is(&self, wanted: &Self, when: &str) {
        if let Some(key) = self.differences(wanted).first() {
            let (found, wanted) = (self.0.get(key), wanted.0.get(key));
            panic!("{when}, {key:?} differs\nwanted {wanted:?}\n found {found:?}");
        }
    }
}
