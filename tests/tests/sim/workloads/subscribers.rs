//! Writers that append and trim, and subscribers that come, go and resume.
//!
//! IDs are `0-1`, `0-2` and so on, so that a subscriber can tell a hole or a repeat by itself.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use ringtide_tests::Reply;

use super::{Workload, depth, padded, repeat};
use crate::client::{Connection, Outcome};
use crate::dump::Dump;
use crate::world::{Sim, TaskId};

pub struct Subscribers {
    key: String,
    /// Written in some of the same transactions, which then span shards.
    companion: String,
    /// By number, each entry that a subscriber got, and the stamp at which the first did.
    delivered: RefCell<BTreeMap<u64, (Reply, u64)>>,
    /// Where the latest subscriber left off.
    bookmark: Cell<u64>,
}

fn number(id: &Reply) -> u64 {
    let number = id.text().strip_prefix("0-");
    number.and_then(|it| it.parse().ok()).expect("an ID")
}

impl Subscribers {
    pub fn new(sim: &Sim) -> Self {
        Self {
            key: sim.new_key("feed"),
            companion: sim.new_key("feed"),
            delivered: RefCell::default(),
            bookmark: Cell::new(0),
        }
    }

    async fn write(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let add = |_| {
            let cap = if sim.one_in(8) { sim.pick(1..9) } else { 1000 };
            let value = padded(sim, sim.stamp());
            format!("XADD {} MAXLEN {cap} 0-* v {value}", self.key)
        };
        let mut commands: Vec<_> = (0..depth(sim)).map(add).collect();
        if sim.one_in(3) {
            commands.push(format!("INCR {}", self.companion));
            return connection.transact(&commands).await.map(drop);
        }
        commands.iter().for_each(|command| connection.send(command));
        for _ in commands {
            connection.read().await?.text();
        }
        Ok(())
    }

    /// Checks that a frame goes on from `seen`, and moves that on.
    async fn take(&self, sim: &Sim, frame: &Reply, seen: &mut u64) -> Outcome {
        assert_eq!(frame[1].text(), self.key);
        if frame[0].text() == "xgap" {
            let (from, to) = (number(&frame[2]), number(&frame[3]));
            assert!(from == *seen && to > from, "{frame} came after {seen}");
            *seen = to;
            let range = format!("XRANGE {} - 0-{to}", self.key);
            let kept = Connection::open(sim)?.call(range).await?;
            assert!(kept.items().is_empty(), "{frame} skips entries that exist");
            return Ok(());
        }
        for entry in frame[2].items() {
            *seen += 1;
            assert_eq!(number(&entry[0]), *seen, "a hole or a repeat");
            let mut delivered = self.delivered.borrow_mut();
            let first = delivered.entry(*seen);
            let (first, _) = first.or_insert_with(|| (entry.clone(), sim.stamp()));
            assert!(first == entry, "subscribers differ on entry {seen}");
        }
        Ok(())
    }

    /// Subscribes for a while, and must then have all that another connection can read.
    async fn subscribe_for_a_while(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let (key, mut seen) = (&self.key, *sim.choose(&[0, self.bookmark.get()]));
        let is_resp3 = sim.one_in(2);
        let hello = if is_resp3 { "HELLO 3" } else { "HELLO 2" };
        connection.call(hello).await?;
        let confirmation = connection.call(format!("XSUBSCRIBE {key} 0-{seen}"));
        assert_eq!(confirmation.await?[0].text(), "xsubscribe");
        if is_resp3 {
            connection.expect("+OK").await?;
        }
        for _ in 0..sim.pick(..4) {
            sim.pause(200_000).await;
            let newest = format!("XREVRANGE {key} + - COUNT 1");
            let last = number(&Connection::open(sim)?.call(newest).await?[0][0]);
            while seen < last {
                self.take(sim, &connection.read().await?, &mut seen).await?;
            }
        }
        let mut frame = connection.call("XUNSUBSCRIBE").await?;
        while frame[0].text() != "xunsubscribe" {
            self.take(sim, &frame, &mut seen).await?;
            frame = connection.read().await?;
        }
        self.bookmark.set(seen);
        if is_resp3 {
            connection.expect("+OK").await?;
        }
        connection.send("PING");
        connection.expect("+PONG").await
    }

    /// Subscribes to a name under which one short stream after another ends.
    async fn subscribe_across_lives(&self, sim: &Sim, writer: &mut Connection) -> Outcome {
        let (key, other) = (sim.new_key("life"), sim.new_key("life"));
        let mut subscriber = Connection::open(sim)?;
        subscriber.call(format!("XSUBSCRIBE {key} $")).await?;
        let mut wanted = Vec::new();
        for life in 0..sim.pick(1..4) {
            let targets = [&key, &other];
            let target = sim.choose(&targets);
            let mut commands = Vec::new();
            for number in 1..sim.pick(2..4) {
                commands.push(format!("XADD {target} 0-{number} life {life}"));
                wanted.push(format!(r#"["0-{number}" ["life" "{life}"]]"#));
            }
            commands.extend([format!("RENAME {target} {key}"), format!("DEL {key}")]);
            writer.transact(&commands).await?;
        }
        let mut found = Vec::new();
        while found.len() < wanted.len() {
            let frame = subscriber.read().await?;
            found.extend(frame[2].items().iter().map(Reply::to_string));
        }
        assert_eq!(found, wanted);
        Ok(())
    }
}

impl Workload for Subscribers {
    fn set_up(&self) -> Vec<String> {
        vec![format!("XADD {} 0-1 v first", self.key)]
    }

    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let few = rounds.div_ceil(3);
        let mut clients = vec![repeat(
            sim,
            "feed lives",
            &self,
            few,
            Self::subscribe_across_lives,
        )];
        for _ in 0..sim.pick(1..4) {
            clients.push(repeat(sim, "feed writer", &self, rounds, Self::write));
            clients.push(repeat(
                sim,
                "subscriber",
                &self,
                few,
                Self::subscribe_for_a_while,
            ));
        }
        clients
    }

    fn audit(&self, data: &Dump, horizon: u64) {
        let entries = data.items(&self.key);
        let first = number(&entries[0][0]);
        for (number, (entry, stamp)) in self.delivered.take() {
            assert!(
                stamp >= horizon
                    || number < first
                    || entries.get((number - first) as usize) == Some(&entry),
                "entry {number} was delivered, and is lost"
            );
        }
        let last = first + entries.len() as u64 - 1;
        self.bookmark.set(self.bookmark.get().min(last));
    }
}
