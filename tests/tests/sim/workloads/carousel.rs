//! Things that move between shards, and of which there is always exactly one.
//!
//! Tokens go round some lists. A stream and a long list are renamed and copied back and forth.

use std::rc::Rc;

use ringtide_tests::Reply;

use super::{Workload, repeat};
use crate::client::{Connection, Outcome};
use crate::dump::Dump;
use crate::world::{Sim, TaskId};

/// A value that has one of several names.
struct Parcel {
    names: Vec<String>,
    is_stream: bool,
    contents: Vec<String>,
}

pub struct Carousel {
    lists: Vec<String>,
    tokens: Vec<String>,
    parcels: [Parcel; 2],
}

impl Carousel {
    pub fn new(sim: &Sim) -> Self {
        let keys = |stem| (0..3).map(|_| sim.new_key(stem)).collect();
        let parcel = |is_stream, len, item_len| Parcel {
            names: keys("parcel"),
            is_stream,
            contents: (0..len).map(|item| format!("{item:x<item_len$}")).collect(),
        };
        Self {
            lists: keys("carousel"),
            tokens: (0..sim.pick(1..5))
                .map(|token| format!("token{token}"))
                .collect(),
            parcels: [parcel(true, 12, 5), parcel(false, 16, 1200)],
        }
    }

    fn count_tokens<'a>(&self, lists: impl Iterator<Item = &'a [Reply]>) {
        let mut found: Vec<&str> = lists.flatten().map(Reply::text).collect();
        found.sort_unstable();
        assert_eq!(
            found, self.tokens,
            "not atomic: a move lost or doubled a token"
        );
    }

    async fn move_token(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let (from, to) = (sim.choose(&self.lists), sim.choose(&self.lists));
        let command = match sim.pick(..3) {
            0 => format!("LMOVE {from} {to} LEFT RIGHT"),
            _ => format!("BLMOVE {from} {to} RIGHT LEFT 0.00{}", sim.pick(1..4)),
        };
        let moved = connection.call(command).await?;
        assert!(moved.is_null() || self.tokens.iter().any(|token| token == moved.text()));
        Ok(())
    }

    async fn move_parcel(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let names = &sim.choose(&self.parcels).names;
        let index = sim.pick(..names.len());
        let (from, to) = (
            &names[index],
            &names[(index + sim.pick(1..3)) % names.len()],
        );
        if sim.one_in(3) {
            let copy = [format!("COPY {from} {to}"), format!("DEL {from}")];
            let done = connection.transact(&copy).await?;
            assert_eq!(done[0], done[1], "not atomic: {from} and {to} both exist");
        } else {
            let done = connection
                .call(format!("RENAME {from} {to}"))
                .await?
                .to_string();
            assert!(
                ["+OK", "-ERR no such key"].contains(&done.as_str()),
                "RENAME gave {done}"
            );
        }
        Ok(())
    }

    /// In a dump, a name or an item follows its length.
    async fn check_dump(&self, sim: &Sim) -> Outcome {
        let dump = Connection::open(sim)?.download().await?;
        let dump = String::from_utf8_lossy(&dump);
        let count = |text: &String| {
            let len = char::from(text.len() as u8);
            dump.matches(&format!("{len}{text}")).count()
        };
        for token in &self.tokens {
            assert_eq!(count(token), 1, "not atomic: {token} in a dump");
        }
        for Parcel { names, .. } in &self.parcels {
            let found: usize = names.iter().map(count).sum();
            assert_eq!(found, 1, "not atomic: {names:?} in a dump");
        }
        Ok(())
    }

    async fn watch(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        if sim.one_in(16) {
            return self.check_dump(sim).await;
        }
        let names = sim.choose(&self.parcels).names.join(" ");
        let count = connection.call(format!("EXISTS {names}")).await?.integer();
        assert_eq!(count, 1, "not atomic: {count} of {names} exist");
        let ranges: Vec<_> = self
            .lists
            .iter()
            .map(|list| format!("LRANGE {list} 0 -1"))
            .collect();
        let lists = connection.transact(&ranges).await?;
        self.count_tokens(lists.items().iter().map(Reply::items));
        Ok(())
    }
}

impl Workload for Carousel {
    fn set_up(&self) -> Vec<String> {
        let mut commands = vec![format!("RPUSH {} {}", self.lists[0], self.tokens.join(" "))];
        for parcel in &self.parcels {
            let name = &parcel.names[0];
            commands.extend(parcel.contents.iter().map(|item| match parcel.is_stream {
                true => format!("XADD {name} * item {item}"),
                false => format!("RPUSH {name} {item}"),
            }));
        }
        commands
    }

    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let client = |index| match index % 4 {
            0 => repeat(sim, "parcel mover", &self, rounds, Self::move_parcel),
            2 => repeat(sim, "carousel watcher", &self, rounds, Self::watch),
            _ => repeat(sim, "token mover", &self, rounds, Self::move_token),
        };
        (0..sim.pick(3..9)).map(client).collect()
    }

    fn audit(&self, data: &Dump, _: u64) {
        self.count_tokens(self.lists.iter().map(|list| data.items(list)));
        for Parcel {
            names,
            is_stream,
            contents,
        } in &self.parcels
        {
            let items = names.iter().flat_map(|name| data.items(name));
            let found: Vec<_> = items
                .map(|item| if *is_stream { &item[1][1] } else { item }.text())
                .collect();
            assert!(
                found == *contents,
                "not atomic: {names:?} hold {} items, or wrong ones",
                found.len()
            );
        }
    }
}
