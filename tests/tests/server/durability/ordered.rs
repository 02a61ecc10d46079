//! An ordered group against a model, through restarts and with its entries on disk alone.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use ringtide_tests::{Client, Command, Launch, Server, wait_until};

use super::cold::freeze;
use super::seed;
use crate::ordered_groups::{lag, number, numbers, ordered, read};

const POLICY: &str = "XRETRY s g AFTER 3600000 MAXDELIVERIES 1000 DEADLETTER dead";

#[derive(Default)]
struct Model {
    /// The value 0 stands for an entry without the field.
    entries: BTreeMap<u64, u8>,
    last: u64,
    unread: BTreeSet<u64>,
    /// An entry holds no value if it had left the stream when the order began.
    pending: BTreeMap<u64, u8>,
    letters: BTreeSet<u64>,
    is_lifted: bool,
}

impl Model {
    fn is_first(&self, id: u64, value: u8) -> bool {
        self.is_lifted
            || value == 0
            || !(self.pending.range(..id).any(|it| *it.1 == value)
                || self.unread.range(..id).any(|it| self.entries[it] == value))
    }

    fn read(&mut self, count: usize, is_tracked: bool) -> Vec<u64> {
        let mut ids = Vec::new();
        for id in self.unread.clone() {
            let value = self.entries[&id];
            if ids.len() < count && self.is_first(id, value) {
                self.unread.remove(&id);
                self.pending.extend(is_tracked.then_some((id, value)));
                ids.push(id);
            }
        }
        ids
    }

    fn remove(&mut self, goes: impl Fn(u64) -> bool) {
        self.entries.retain(|id, _| !goes(*id));
        self.unread.retain(|id| !goes(*id));
    }

    fn step(&mut self, client: &mut Client, random: &mut Rng) {
        let some_pending = random.choice(self.pending.keys().copied());
        let present = some_pending.filter(|id| self.entries.contains_key(id));
        match (random.u8(..100), some_pending, present) {
            (0..20, ..) if self.unread.len() < 60 => {
                let adds = Vec::from_iter((0..random.usize(1..8)).map(|_| {
                    let value = [0, 1, 1, 1, 2, 2, 3, 4][random.usize(..8)];
                    self.last += 1;
                    self.entries.insert(self.last, value);
                    self.unread.insert(self.last);
                    let field = if value == 0 { "other" } else { "k" };
                    format!("XADD s {} {field} {value}", self.last)
                }));
                client.pipeline(adds);
            }
            (20..55, Some(id), _) => {
                client.check(format!("XACK s g {id} {}", self.last + 1), ":1");
                self.pending.remove(&id);
            }
            (55..59, ..) => {
                let id = random.choice(self.entries.keys().copied());
                if let Some(id) = id.filter(|id| !self.letters.contains(id)) {
                    client.check(format!("XDEL s {id}"), ":1");
                    self.remove(|it| it == id);
                }
            }
            (59, ..) if self.letters.is_empty() => {
                let least = self.last.saturating_sub(random.u64(20..80));
                client.call(format!("XTRIM s MINID {least}"));
                self.remove(|id| id < least);
            }
            (60..63, ..) if self.is_lifted || random.u8(..3) == 0 => {
                self.is_lifted ^= true;
                let form = if self.is_lifted { "NONE" } else { "BY k" };
                client.check(format!("XORDER s g {form}"), "+OK");
                for (id, value) in &mut self.pending {
                    *value = self.entries.get(id).copied().unwrap_or(0);
                }
            }
            (63..67, _, Some(id)) => {
                let claimed = client.call(format!("XCLAIM s g d 0 {id}"));
                let is_first = self.is_first(id, self.pending[&id]);
                assert_eq!(claimed.items().len(), usize::from(is_first), "{id}");
            }
            (67, _, Some(id)) if !self.is_lifted => {
                client.check(format!("XNACK s g FATAL IDS 1 {id}"), ":1");
                self.pending.remove(&id);
                self.letters.insert(id);
                let len = self.letters.len() as i64;
                wait_until("the letter", || client.call("XLEN dead").integer() == len);
            }
            (68..70, ..) if !self.is_lifted => {
                client.check("XREDRIVE dead", &format!(":{}", self.letters.len()));
                self.unread.append(&mut self.letters);
            }
            (70, ..) if self.letters.is_empty() => {
                client.call("XTRIM s MAXLEN 0 ACKED");
                let kept = client.call("XRANGE s - +");
                let kept = BTreeSet::from_iter(kept.items().iter().map(|it| number(&it[0])));
                let is_needed =
                    |id: &u64| self.unread.contains(id) || self.pending.contains_key(id);
                let needed = self.entries.keys().copied().filter(is_needed).collect();
                let is_cold = client.info("persistence", "cold_blocks") > 0;
                assert!(kept == needed || (is_cold && kept.is_superset(&needed)));
                self.remove(|id| !kept.contains(&id));
            }
            _ => {
                let (count, is_tracked) = (random.usize(1..7), random.u8(..5) > 0);
                let options = format!("COUNT {count} {}", if is_tracked { "" } else { "NOACK" });
                assert_eq!(read(client, "s", &options), self.read(count, is_tracked));
            }
        }
    }
}

/// Lines overflow from two or four entries on.
fn launch(random: &mut Rng) -> Launch {
    let block_len = ["1", "2"][random.usize(..2)];
    Launch::ringtide(random.usize(1..4)).flags(&[
        "--stream-node-max-entries",
        block_len,
        "--appendfsync",
        "no",
    ])
}

fn run(server: &Server, model: &mut Model, random: &mut Rng, is_exact: bool) {
    let client = &mut server.client();
    for _ in 0..250 {
        model.step(client, random);
        let lag = lag(client, "s");
        let is_unknown = lag.is_null() && (!is_exact || model.is_lifted);
        assert!(
            is_unknown || lag.integer() == model.unread.len() as i64,
            "{lag}"
        );
    }
}

#[test]
fn an_ordered_group_hands_out_exactly_what_a_model_does() {
    let random = &mut Rng::with_seed(seed());
    let (mut server, model) = (launch(random).start(), &mut Model::default());
    ordered(&mut server.client(), "s", "");
    server.client().check(POLICY, "+OK");
    for round in 0..6 {
        let is_warm = round < 4;
        if round % 3 == 1 {
            server.client().check("SAVE", "+OK");
        }
        run(&server, model, random, is_warm);
        server.restart_as(launch(random));
        if round == 3 || round == 5 {
            freeze(&server);
        }
    }
    run(&server, model, random, false);
    assert!(server.client().info("persistence", "cold_reads") > 0);
}

#[test]
fn acked_retention_removes_cold_entries_behind_a_stuck_value() {
    let server = launch(&mut Rng::with_seed(1)).start();
    let client = &mut server.client();
    ordered(client, "s", &"ab".repeat(20));
    freeze(&server);
    client.check("XRETAIN s ACKED", "+OK");
    assert_eq!(read(client, "s", "COUNT 1"), [1]);
    for id in (2..=40).step_by(2) {
        assert_eq!(read(client, "s", ""), [id]);
        client.check(format!("XACK s g {id}"), ":1");
    }
    wait_until("they have gone", || client.call("XLEN s").integer() == 20);
    client.check("XACK s g 1", ":1");
    assert!(
        read(client, "s", "NOACK")
            .into_iter()
            .eq((3..40).step_by(2))
    );
}

/// Each of its entries takes a block.
fn with_large_entries() -> (Server, impl Fn(&str) -> Command) {
    let mut padding = vec![0; 1 << 20];
    Rng::with_seed(1).fill(&mut padding);
    let launch = Launch::ringtide(2).flags(&["--appendfsync", "no"]);
    let add = move |start: &str| Command::from(format!("XADD {start} padding")).arg(&padding);
    (launch.start(), add)
}

#[test]
fn a_read_of_a_long_cold_run_stops_without_saying_that_nothing_is_free() {
    let (server, add) = with_large_entries();
    let client = &mut server.client();
    ordered(client, "s", "a");
    assert_eq!(read(client, "s", ""), [1]);
    (2..42).for_each(|id| drop(client.call(add(&format!("s {id} k a")))));
    client.call("XADD s 42 k b");
    client.check("XGROUP CREATE s h 0", "+OK");
    client.check("XORDER s h BY k", "+OK");
    client.call("XREADGROUP GROUP h c COUNT 1 STREAMS s >");
    freeze(&server);
    client.check("XREADGROUP GROUP g c STREAMS s >", "-TRYAGAIN ...");
    assert_eq!(read(client, "s", ""), [42]);
    assert!(read(client, "s", "").is_empty());
    let blocked = client.call("XREADGROUP GROUP h c BLOCK 0 STREAMS s >");
    assert_eq!(numbers(&blocked), [42]);
}

#[test]
fn a_cold_backlog_of_letters_is_sent_back_in_parts() {
    let (server, add) = with_large_entries();
    let client = &mut server.client();
    for id in 1..=40 {
        let origin = format!("source-stream s source-group g source-id {id}-0 deliveries 1");
        client.call(origin.split(' ').fold(add("dead *"), Command::arg));
    }
    freeze(&server);
    let first = client.call("XREDRIVE dead").integer();
    assert!((1..40).contains(&first), "{first}");
    client.check("XREDRIVE dead", &format!(":{}", 40 - first));
    client.check("XREDRIVE dead", ":0");
    client.check("XLEN s", ":40");
}
