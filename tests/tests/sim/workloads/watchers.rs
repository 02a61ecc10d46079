//! A subscriber that conflates, and a monitor, beside whatever else goes on.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Workload, number_of, repeat};
use crate::client::{Connection, Outcome};
use crate::world::{Sim, TaskId};

pub struct Watchers;

impl Watchers {
    /// Each message comes in order or is counted as skipped, and none that is the newest is.
    async fn conflate(&self, sim: &Sim, publisher: &mut Connection) -> Outcome {
        let (mut stem, mut subscriber) = (sim.stamp().to_string(), Connection::open(sim)?);
        if sim.one_in(2) {
            subscriber.call("CLIENT CONFLATE ON").await?;
        } else {
            stem.insert_str(0, "conflated:");
        }
        subscriber.call(format!("PSUBSCRIBE {stem}.*")).await?;
        let (count, is_flood) = (sim.pick(1..32) as u64, sim.one_in(4));
        let body = "x".repeat(if is_flood { 80_000 } else { 10 });
        let (mut wanted, mut newest) = (BTreeMap::new(), BTreeMap::new());
        for number in 1..=count {
            let channel = format!("{stem}.{}", sim.pick(..3));
            publisher.send(format!("PUBLISH {channel} {number}.{body}"));
            publisher.expect(":1").await?;
            wanted.insert(channel, number);
        }
        let leaves_early = sim.one_in(2);
        if leaves_early {
            subscriber.send("PUNSUBSCRIBE");
        }
        let (mut last, mut received) = (0, 0);
        while newest != wanted {
            let frame = subscriber.read().await?;
            let number = number_of(frame[3].text());
            assert!(number > last, "message {number} came after {last}");
            newest.insert(frame[2].text().to_owned(), number);
            (last, received) = (number, received + 1);
        }
        assert!(is_flood || received == count, "skipped without need");
        if !leaves_early {
            subscriber.send("PUNSUBSCRIBE");
        }
        assert_eq!(subscriber.read().await?[0].text(), "punsubscribe");
        let info = subscriber.call("CLIENT INFO").await?;
        let skipped = format!("conflate-skipped={}", count - received);
        let mut fields = info.text().split_whitespace();
        assert!(fields.any(|it| it == skipped), "no {skipped} in {info}");
        Ok(())
    }

    /// Commands that follow each other are shown once and in order, whatever their cores.
    async fn monitor(&self, sim: &Sim, monitor: &mut Connection) -> Outcome {
        monitor.send("MONITOR");
        monitor.expect("+OK").await?;
        let (mark, count) = (format!("mark{}:", sim.stamp()), sim.pick(1..6));
        for number in 0..count {
            let (mut client, command) = (Connection::open(sim)?, format!("GET {mark}{number}"));
            match sim.one_in(3) {
                true => client.transact(&[command]).await?,
                false => client.call(command).await?,
            };
        }
        let mut next = 0;
        while next < count {
            let line = monitor.read().await?.to_string();
            if let Some((_, number)) = line.split_once(&mark) {
                assert_eq!(number, format!("{next}\""), "a line is out of turn");
                next += 1;
            }
        }
        let mut line = monitor.call("RESET").await?.to_string();
        while line != "+RESET" {
            assert!(!line.contains(&mark), "{line} came twice");
            line = monitor.read().await?.to_string();
        }
        Ok(())
    }
}

impl Workload for Watchers {
    fn set_up(&self) -> Vec<String> {
        vec!["PUBSUB POLICY conflated:* CONFLATE".to_owned()]
    }

    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let few = rounds.div_ceil(4);
        vec![
            repeat(sim, "conflation", &self, few, Self::conflate),
            repeat(sim, "monitor", &self, few, Self::monitor),
            repeat(sim, "monitor", &self, few, Self::monitor),
        ]
    }
}
