//! Publishers, and subscribers that keep changing their subscriptions.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use ringtide_tests::Reply;

use super::{Workload, depth, number_of, padded, repeat};
use crate::client::{Connection, Outcome};
use crate::world::{Sim, TaskId};

const CHANNELS: [&str; 3] = ["rough", "news.a", "news.b"];
/// Each with the channels that it matches. Only the first has subscribers that just walk away, so
/// the counts of the others are known exactly.
const TOPICS: [(&str, &[usize]); 5] = [
    ("rough", &[0]),
    ("news.a", &[1]),
    ("news.b", &[2]),
    ("news.*", &[1, 2]),
    ("*.a", &[1]),
];
const NEVER: u64 = u64::MAX;

/// Known by the stamp at which it was sent.
struct Message {
    channel: usize,
    /// Messages of one pipeline share this.
    pipeline: u64,
    /// A key that its publisher set just before, without waiting for the reply.
    mark: Option<String>,
    answered: u64,
    count: usize,
}

struct Subscription {
    topic: usize,
    asked: u64,
    confirmed: u64,
    /// When the unsubscribe was sent, and confirmed.
    leaving: u64,
    left: u64,
    received: BTreeSet<u64>,
}

#[derive(Default)]
pub struct PubSub {
    messages: RefCell<BTreeMap<u64, Message>>,
    subscriptions: RefCell<Vec<Subscription>>,
}

struct Subscriber {
    sim: Sim,
    ledger: Rc<PubSub>,
    connection: Connection,
    /// By topic, the subscriptions that it has asked for, and those that are confirmed.
    wanted: BTreeMap<usize, usize>,
    active: BTreeMap<usize, usize>,
    unconfirmed: VecDeque<usize>,
    arrivals: Vec<u64>,
}

impl Subscriber {
    fn new(ledger: &Rc<PubSub>, sim: &Sim) -> Outcome<Self> {
        Ok(Self {
            sim: sim.clone(),
            ledger: ledger.clone(),
            connection: Connection::open(sim)?,
            wanted: BTreeMap::new(),
            active: BTreeMap::new(),
            unconfirmed: VecDeque::new(),
            arrivals: Vec::new(),
        })
    }

    fn toggle(&mut self, topic: usize) {
        let (name, now) = (TOPICS[topic].0, self.sim.stamp());
        let prefix = if name.contains('*') { "P" } else { "" };
        let mut all = self.ledger.subscriptions.borrow_mut();
        if let Some(number) = self.wanted.remove(&topic) {
            all[number].leaving = now;
            self.connection.send(format!("{prefix}UNSUBSCRIBE {name}"));
            return self.unconfirmed.push_back(number);
        }
        self.wanted.insert(topic, all.len());
        self.unconfirmed.push_back(all.len());
        all.push(Subscription {
            topic,
            asked: now,
            confirmed: NEVER,
            leaving: NEVER,
            left: NEVER,
            received: BTreeSet::new(),
        });
        self.connection.send(format!("{prefix}SUBSCRIBE {name}"));
    }

    fn confirm(&mut self, push: &Reply) {
        let number = self
            .unconfirmed
            .pop_front()
            .expect("a confirmation was asked for");
        let subscription = &mut self.ledger.subscriptions.borrow_mut()[number];
        let is_leaving = self.active.remove(&subscription.topic).is_some();
        if is_leaving {
            subscription.left = self.sim.stamp();
        } else {
            subscription.confirmed = self.sim.stamp();
            self.active.insert(subscription.topic, number);
        }
        let found = (
            push[0].text().contains("unsub"),
            push[1].text(),
            push[2].integer(),
        );
        let wanted = (
            is_leaving,
            TOPICS[subscription.topic].0,
            self.active.len() as i64,
        );
        assert_eq!(found, wanted, "a wrong confirmation");
    }

    /// Returns the message's mark.
    fn receive(&mut self, push: &Reply) -> Option<String> {
        let [.., channel, payload] = push.items() else {
            panic!("{push} is no message")
        };
        let (sent, messages) = (number_of(payload.text()), self.ledger.messages.borrow());
        let (message, name) = (&messages[&sent], push[1].text());
        assert_eq!(channel.text(), CHANNELS[message.channel]);
        let topic = TOPICS
            .iter()
            .position(|topic| topic.0 == name)
            .expect("the topic exists");
        let Some(&number) = self.active.get(&topic) else {
            panic!("message {sent} came through {name} outside a confirmed subscription")
        };
        let is_new = self.ledger.subscriptions.borrow_mut()[number]
            .received
            .insert(sent);
        assert!(is_new, "message {sent} came twice through {name}");
        for &earlier in self.arrivals.iter().filter(|&&earlier| earlier > sent) {
            let is_sibling = messages[&earlier].pipeline == message.pipeline;
            assert!(
                !is_sibling,
                "message {earlier} overtook {sent}, of the same publisher"
            );
            assert!(
                earlier < message.answered,
                "message {earlier} overtook {sent}, which was answered before it began"
            );
        }
        self.arrivals.push(sent);
        message.mark.clone()
    }

    async fn await_confirmations(&mut self) -> Outcome {
        while !self.unconfirmed.is_empty() {
            self.read().await?;
        }
        Ok(())
    }

    async fn read(&mut self) -> Outcome {
        let push = self.connection.read().await?;
        if !push[0].text().ends_with("message") {
            self.confirm(&push);
        } else if let Some(mark) = self.receive(&push) {
            let sim = self.sim.clone();
            self.sim.spawn("mark reader", async move {
                let value = Connection::open(&sim)?.call(format!("GET {mark}")).await?;
                let has_struck = sim.world().faults.has_struck;
                let is_refused = has_struck || sim.world().faults.may_exceed_memory;
                assert!(
                    !value.is_null() || is_refused,
                    "PUBLISH overtook the write to {mark}"
                );
                Ok(())
            });
        }
        Ok(())
    }

    async fn churn(mut self, rounds: usize) -> Outcome {
        if self.sim.one_in(2) {
            self.connection.call("HELLO 3").await?;
        }
        for _ in 0..rounds {
            (0..self.sim.pick(1..4)).for_each(|_| self.toggle(self.sim.pick(..TOPICS.len())));
            self.await_confirmations().await?;
            self.sim.pause(150_000).await;
        }
        let topics: Vec<usize> = self.wanted.keys().copied().collect();
        topics.into_iter().for_each(|topic| self.toggle(topic));
        self.await_confirmations().await?;
        self.sim.pause(150_000).await;
        self.connection.send("PING");
        self.connection.expect("+PONG").await
    }

    /// Subscribes, reads nothing while the publishers work, and walks away.
    async fn stall(mut self, publishers: Vec<TaskId>) -> Outcome {
        self.toggle(0);
        self.await_confirmations().await?;
        for publisher in publishers {
            self.sim.join(publisher).await;
        }
        Ok(())
    }

    async fn walk_away(mut self) -> Outcome {
        self.sim.pause(500_000).await;
        self.toggle(0);
        if self.sim.one_in(2) {
            self.toggle(0);
        }
        self.sim.pause(100_000).await;
        Ok(())
    }
}

impl PubSub {
    fn send_publish(&self, sim: &Sim, connection: &mut Connection, pipeline: u64) -> (u64, bool) {
        let (sent, channel) = (sim.stamp(), sim.pick(..CHANNELS.len()));
        let publish = format!("PUBLISH {} {}", CHANNELS[channel], padded(sim, sent));
        let mark = sim.one_in(6).then(|| sim.new_key("mark"));
        let is_queued = mark.is_some() && sim.one_in(2);
        let commands: Vec<_> = mark
            .iter()
            .map(|mark| format!("SET {mark} 1"))
            .chain([publish])
            .collect();
        match is_queued {
            true => connection.send_transaction(&commands),
            false => commands.iter().for_each(|command| connection.send(command)),
        }
        let message = Message {
            channel,
            pipeline,
            mark,
            answered: NEVER,
            count: 0,
        };
        self.messages.borrow_mut().insert(sent, message);
        (sent, is_queued)
    }

    async fn publish(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let pipeline = sim.stamp();
        let sends: Vec<_> = (0..depth(sim))
            .map(|_| self.send_publish(sim, connection, pipeline))
            .collect();
        for (sent, is_queued) in sends {
            let count = if is_queued {
                connection.read_transaction(2).await?[1].integer()
            } else {
                if self.messages.borrow()[&sent].mark.is_some() {
                    connection.expect("+OK").await?;
                }
                connection.read().await?.integer()
            };
            self.messages
                .borrow_mut()
                .entry(sent)
                .and_modify(|message| {
                    (message.answered, message.count) = (sim.stamp(), count as usize);
                });
        }
        Ok(())
    }

    async fn count(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let (topic, sent) = (sim.pick(..CHANNELS.len()), sim.stamp());
        let (verb, cap) = *sim.choose(&[("NUMSUB", usize::MAX), ("CHANNELS", 1)]);
        let reply = connection
            .call(format!("PUBSUB {verb} {}", CHANNELS[topic]))
            .await?;
        let count = match reply.items() {
            [_, subscribers] => subscribers.integer() as usize,
            channels => channels.len(),
        };
        let all = self.subscriptions.borrow();
        let possible = || all.iter().filter(|it| it.topic == topic && it.left > sent);
        let is_sure = |it: &&Subscription| topic > 0 && it.confirmed < sent && it.leaving == NEVER;
        let range = possible().filter(is_sure).take(cap).count()..=possible().take(cap).count();
        assert!(range.contains(&count), "PUBSUB gave {reply}, not {range:?}");
        Ok(())
    }
}

impl Workload for PubSub {
    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let publisher = |_| repeat(sim, "publisher", &self, 2 * rounds, Self::publish);
        let publishers: Vec<_> = (0..sim.pick(2..5)).map(publisher).collect();
        let mut clients = vec![repeat(sim, "subscriber count", &self, rounds, Self::count)];
        for index in 0..sim.pick(3..8) {
            let (ledger, own, publishers) = (self.clone(), sim.clone(), publishers.clone());
            clients.push(sim.spawn("subscriber", async move {
                let subscriber = Subscriber::new(&ledger, &own)?;
                match index {
                    0 => subscriber.stall(publishers).await,
                    4 => subscriber.walk_away().await,
                    _ => subscriber.churn(rounds).await,
                }
            }));
        }
        clients
    }

    fn review(&self) {
        let subscriptions = self.subscriptions.take();
        for (sent, message) in self.messages.take() {
            let (mut deliveries, mut doubts) = (0, 0);
            for it in subscriptions
                .iter()
                .filter(|it| TOPICS[it.topic].1.contains(&message.channel))
            {
                if it.received.contains(&sent) {
                    deliveries += 1;
                } else if it.left == NEVER {
                    doubts += usize::from(it.asked < message.answered);
                } else {
                    let is_due = it.confirmed < sent && message.answered < it.leaving;
                    assert!(
                        !is_due,
                        "a subscriber of {} missed message {sent}",
                        TOPICS[it.topic].0
                    );
                }
            }
            assert!(
                message.answered == NEVER
                    || (deliveries..=deliveries + doubts).contains(&message.count),
                "PUBLISH counted {} for message {sent}, which came {deliveries} times",
                message.count
            );
        }
    }
}
