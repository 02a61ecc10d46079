//! Streams with producers, readers that follow them, and a consumer group.
//!
//! IDs rise whatever the clock does. A reader misses no entry. A group hands each out once, and it
//! is pending until it is acknowledged.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use ringtide_tests::Reply;

use super::{Workload, depth, number_of, padded, repeat};
use crate::client::{Connection, Cut, Outcome};
use crate::dump::{Dump, GROUP};
use crate::world::{MILLISECOND, Sim, TaskId};

type Id = (u64, u64);

fn id_of(reply: &Reply) -> Id {
    let (time, sequence) = reply.text().split_once('-').expect("an ID has two parts");
    (time.parse().unwrap(), sequence.parse().unwrap())
}

#[derive(Default)]
struct Ledger {
    /// The value of each entry, and when it was first seen.
    entries: BTreeMap<Id, (String, u64)>,
    /// Pairs of entries that a reader got one after the other.
    neighbours: BTreeSet<(Id, Id)>,
    delivered: BTreeMap<Id, u64>,
    /// Those for which `XACK` was sent, and when it was answered.
    acknowledged: BTreeMap<Id, Option<u64>>,
}

struct Stream {
    key: String,
    ledger: RefCell<Ledger>,
}

impl Stream {
    fn last_id(&self) -> Id {
        self.ledger
            .borrow()
            .entries
            .keys()
            .next_back()
            .copied()
            .unwrap_or_default()
    }

    fn see(&self, sim: &Sim, id: Id, value: &str) {
        let entries = &mut self.ledger.borrow_mut().entries;
        let (known, _) = entries
            .entry(id)
            .or_insert_with(|| (value.to_owned(), sim.stamp()));
        assert!(known == value, "{id:?} of {} names two entries", self.key);
    }

    /// Takes in entries that follow `last` without a gap, and returns the last of them.
    fn see_run(&self, sim: &Sim, mut last: Id, entries: &Reply) -> Id {
        for entry in entries.items() {
            let id = id_of(&entry[0]);
            assert!(id > last, "{} gave {id:?} after {last:?}", self.key);
            self.see(sim, id, entry[1][1].text());
            self.ledger.borrow_mut().neighbours.insert((last, id));
            last = id;
        }
        last
    }

    async fn append(&self, sim: &Sim, connection: &mut Connection, values: &[String]) -> Outcome {
        let (key, mut floor) = (&self.key, self.last_id());
        values
            .iter()
            .for_each(|value| connection.send(format!("XADD {key} * value {value}")));
        for value in values {
            let id = id_of(&connection.read().await?);
            assert!(id > floor, "IDs fell: {key} gave {id:?} after {floor:?}");
            self.see(sim, id, value);
            floor = id;
        }
        Ok(())
    }

    fn audit(&self, data: &Dump, horizon: u64) {
        let (ledger, key) = (self.ledger.take(), &self.key);
        let mut fresh = self.ledger.borrow_mut();
        let mut numbers = BTreeSet::new();
        for entry in data.items(key) {
            let (id, value) = (id_of(&entry[0]), entry[1][1].text());
            assert!(
                numbers.insert(number_of(value)),
                "{key} has {value:.20} twice"
            );
            fresh.entries.insert(id, (value.to_owned(), 0));
        }
        for (id, (value, seen)) in &ledger.entries {
            match fresh.entries.get(id) {
                Some((found, _)) => assert!(found == value, "{id:?} of {key} has changed"),
                None => {
                    assert!(*seen >= horizon, "a lost write: {key} lacks {id:?}");
                    assert!(
                        fresh.entries.range(id..).next().is_none(),
                        "{key} has a gap at {id:?}"
                    );
                }
            }
        }
        for &(before, after) in &ledger.neighbours {
            let missed = fresh
                .entries
                .range(before..after)
                .find(|(id, _)| **id != before);
            assert!(
                missed.is_none(),
                "a reader of {key} missed an entry before {after:?}"
            );
        }
        let (last_delivered, pending) = data.group(key);
        let pending: BTreeSet<Id> = pending.iter().map(|entry| id_of(&entry[0])).collect();
        let handed_out: Vec<Id> = fresh
            .entries
            .range(..=id_of(last_delivered))
            .map(|(id, _)| *id)
            .collect();
        for id in handed_out {
            fresh.delivered.insert(id, 0);
            if !pending.contains(&id) {
                assert!(
                    ledger.acknowledged.contains_key(&id),
                    "{id:?} of {key} is not pending"
                );
                fresh.acknowledged.insert(id, Some(0));
            }
        }
        for (id, _) in ledger.delivered.iter().filter(|(_, seen)| **seen < horizon) {
            assert!(
                fresh.delivered.contains_key(id),
                "a lost write: the delivery of {id:?}"
            );
        }
        for (id, answered) in &ledger.acknowledged {
            let is_lost =
                answered.is_some_and(|answered| answered < horizon) && pending.contains(id);
            assert!(
                !is_lost,
                "a lost write: {id:?} of {key} is pending after XACK"
            );
        }
    }
}

pub struct Streams([Stream; 2]);

impl Streams {
    pub fn new(sim: &Sim) -> Self {
        Self([(); 2].map(|()| Stream {
            key: sim.new_key("stream"),
            ledger: RefCell::default(),
        }))
    }

    fn find(&self, key: &Reply) -> usize {
        self.0
            .iter()
            .position(|stream| stream.key == key.text())
            .expect("the key was asked for")
    }

    async fn produce(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let values: Vec<_> = (0..depth(sim)).map(|_| padded(sim, sim.stamp())).collect();
        sim.choose(&self.0).append(sim, connection, &values).await
    }

    async fn consume(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let streams = match sim.one_in(2) {
            true => format!("{} >", sim.choose(&self.0).key),
            false => format!("{} {} > >", self.0[0].key, self.0[1].key),
        };
        let (name, count, timeout_ms) = (sim.pick(..3), sim.pick(1..4), sim.pick(1..4));
        let read = format!(
            "XREADGROUP GROUP {GROUP} c{name} COUNT {count} BLOCK {timeout_ms} STREAMS {streams}"
        );
        let Reply::Array(parts) = connection.call(read).await? else {
            return Ok(());
        };
        let mut deliveries = Vec::new();
        for part in parts {
            let stream = &self.0[self.find(&part[0])];
            for entry in part[1].items() {
                let id = id_of(&entry[0]);
                stream.see(sim, id, entry[1][1].text());
                let earlier = stream.ledger.borrow_mut().delivered.insert(id, sim.stamp());
                assert!(
                    earlier.is_none(),
                    "{id:?} of {} was delivered twice",
                    stream.key
                );
                deliveries.push((stream, id));
            }
        }
        for (stream, id) in deliveries.into_iter().filter(|_| !sim.one_in(4)) {
            stream.ledger.borrow_mut().acknowledged.insert(id, None);
            connection.send(format!("XACK {} {GROUP} {}-{}", stream.key, id.0, id.1));
            connection.expect(":1").await?;
            stream
                .ledger
                .borrow_mut()
                .acknowledged
                .insert(id, Some(sim.stamp()));
        }
        Ok(())
    }

    async fn read_range(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let stream = sim.choose(&self.0);
        let floor = stream.last_id();
        let entries = connection
            .call(format!("XRANGE {} - +", stream.key))
            .await?;
        let last = stream.see_run(sim, Id::default(), &entries);
        assert!(
            last >= floor,
            "a stale reply: {} ends before {floor:?}",
            stream.key
        );
        Ok(())
    }

    /// Waits without a timeout, and ends when it has read `ending` from both streams.
    async fn follow(self: Rc<Self>, sim: Sim, ending: String) -> Outcome {
        let mut connection = Connection::open(&sim)?;
        let (mut lasts, mut endings) = ([Id::default(); 2], 0);
        while endings < 2 {
            let [one, other] = lasts.map(|id| format!("{}-{}", id.0, id.1));
            let (keys, count) = (
                format!("{} {}", self.0[0].key, self.0[1].key),
                sim.pick(1..40),
            );
            let read = format!("XREAD COUNT {count} BLOCK 0 STREAMS {keys} {one} {other}");
            for part in connection.call(read).await?.items() {
                let index = self.find(&part[0]);
                lasts[index] = self.0[index].see_run(&sim, lasts[index], &part[1]);
                endings += part[1]
                    .items()
                    .iter()
                    .filter(|entry| entry[1][1].text() == ending)
                    .count();
            }
        }
        Ok(())
    }

    async fn end(self: Rc<Self>, sim: Sim, producers: Vec<TaskId>, ending: String) -> Outcome {
        for producer in producers {
            sim.join(producer).await;
        }
        for stream in &self.0 {
            let values = std::slice::from_ref(&ending);
            while let Err(Cut) = stream
                .append(&sim, &mut Connection::open(&sim)?, values)
                .await
            {
                sim.sleep(50 * MILLISECOND).await;
            }
        }
        Ok(())
    }
}

impl Workload for Streams {
    fn set_up(&self) -> Vec<String> {
        let create = |stream: &Stream| format!("XGROUP CREATE {} {GROUP} 0 MKSTREAM", stream.key);
        self.0.iter().map(create).collect()
    }

    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let ending = format!("{}.end", sim.stamp());
        let producer = |_| repeat(sim, "stream producer", &self, rounds, Self::produce);
        let producers = (0..sim.pick(1..4)).map(producer).collect();
        let mut clients = vec![
            sim.spawn(
                "last producer",
                self.clone().end(sim.clone(), producers, ending.clone()),
            ),
            sim.spawn("reader", self.clone().follow(sim.clone(), ending)),
            repeat(sim, "range reader", &self, rounds / 4, Self::read_range),
        ];
        clients.extend(
            (0..sim.pick(1..4)).map(|_| repeat(sim, "consumer", &self, rounds, Self::consume)),
        );
        clients
    }

    fn audit(&self, data: &Dump, horizon: u64) {
        self.0.iter().for_each(|stream| stream.audit(data, horizon));
    }
}
