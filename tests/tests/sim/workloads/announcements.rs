//! Appends that are announced, by a message or by a keyspace notification.
//!
//! Whoever hears of an entry can read it at once, and after a crash.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Workload;
use crate::client::{Connection, Outcome};
use crate::dump::Dump;
use crate::world::{MILLISECOND, Sim, TaskId};

const END: &str = "end";

/// A stream with one writer, and its channel.
struct Topic {
    key: String,
    /// Its length when this run began.
    start_len: Cell<usize>,
    /// When a listener heard of each length.
    heard: RefCell<Vec<(u64, usize)>>,
}

pub struct Announcements(Vec<Topic>);

impl Announcements {
    pub fn new(sim: &Sim) -> Self {
        let topic = |_| Topic {
            key: sim.new_key("announced"),
            start_len: Cell::new(0),
            heard: RefCell::default(),
        };
        Self((0..sim.pick(1..=3)).map(topic).collect())
    }

    async fn write(&self, sim: &Sim, rounds: usize) -> Outcome {
        let mut connection = Connection::open(sim)?;
        let mut lens: Vec<usize> = self.0.iter().map(|it| it.start_len.get()).collect();
        for _ in 0..rounds {
            let mut lines = Vec::new();
            for _ in 0..super::depth(sim) {
                let index = sim.pick(..lens.len());
                lens[index] += 1;
                let (key, len) = (&self.0[index].key, lens[index]);
                let (append, publish) = (
                    format!("XADD {key} * n {len}"),
                    format!("PUBLISH {key} {len}"),
                );
                match sim.pick(..5) {
                    0 => lines.extend(["MULTI".into(), append, publish, "EXEC".into()]),
                    1 => lines.extend(["MULTI".into(), publish, append, "EXEC".into()]),
                    2 => lines.extend([append, "MULTI".into(), publish, "EXEC".into()]),
                    _ => lines.extend([append, publish]),
                }
            }
            if sim.one_in(3) {
                sim.world().stall_a_core(MILLISECOND);
            }
            lines.iter().for_each(|line| connection.send(line));
            for line in lines {
                assert!(!connection.read().await?.is_error(), "{line} failed");
            }
        }
        connection.call(format!("PUBLISH {END} 0")).await.map(drop)
    }

    /// Notes each announcement as it arrives, and has another client look for its entry.
    async fn listen(self: Rc<Self>, sim: &Sim, mut connection: Connection) -> Outcome {
        let mut notified: Vec<usize> = self.0.iter().map(|it| it.start_len.get()).collect();
        loop {
            let message = connection.read().await?;
            let key = message[1].text().trim_start_matches("__keyspace@0__:");
            let Some(index) = self.0.iter().position(|topic| topic.key == key) else {
                return Ok(());
            };
            let len = message[2].text().parse().unwrap_or_else(|_| {
                notified[index] += 1;
                notified[index]
            });
            self.0[index].heard.borrow_mut().push((sim.stamp(), len));
            let (own, key) = (sim.clone(), key.to_owned());
            sim.spawn("reader", async move {
                let found = Connection::open(&own)?
                    .call(format!("XLEN {key}"))
                    .await?
                    .integer();
                assert!(
                    found >= len as i64,
                    "entry {len} of {key} was announced, and it has {found}"
                );
                Ok(())
            });
        }
    }

    async fn direct(self: Rc<Self>, sim: Sim, rounds: usize) -> Outcome {
        let prefix = *sim.choose(&["", "__keyspace@0__:"]);
        if !prefix.is_empty() {
            Connection::open(&sim)?
                .call("CONFIG SET notify-keyspace-events Kt")
                .await?;
        }
        for _ in 0..sim.pick(1..=2) {
            let mut connection = Connection::open(&sim)?;
            for topic in &self.0 {
                connection
                    .call(format!("SUBSCRIBE {prefix}{}", topic.key))
                    .await?;
            }
            connection.call(format!("SUBSCRIBE {END}")).await?;
            let (this, own) = (self.clone(), sim.clone());
            sim.spawn(
                "listener",
                async move { this.listen(&own, connection).await },
            );
        }
        self.write(&sim, rounds).await
    }
}

impl Workload for Announcements {
    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        vec![sim.spawn("announcer", self.direct(sim.clone(), rounds))]
    }

    fn audit(&self, data: &Dump, horizon: u64) {
        for Topic {
            key,
            start_len,
            heard,
        } in &self.0
        {
            let len = data.items(key).len();
            for (_, heard) in heard.take().into_iter().filter(|it| it.0 < horizon) {
                assert!(
                    heard <= len,
                    "entry {heard} of {key} was announced, and is lost"
                );
            }
            start_len.set(len);
        }
    }
}
