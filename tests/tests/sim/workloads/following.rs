//! A server that follows a Redis. Each of the master's transactions raises some counters by one, so
//! they are all equal, and say how far the bookmark must be.

use std::cell::{Cell, RefCell};
use std::io::Read;
use std::rc::Rc;
use std::sync::Arc;

use ringtide_engine::{Bookmark, Conduit, Config, Job, Phase, Refusal, StreamPlace, read_dump};
use ringtide_tests::{Command, Reply};

use super::{Workload, repeat};
use crate::client::{Connection, Cut, Outcome};
use crate::dump::Dump;
use crate::world::{Sim, TaskId};

pub struct Following {
    keys: Vec<String>,
    /// One transaction.
    unit: Vec<u8>,
    /// How many the master has run.
    master_count: Cell<u64>,
    /// Each count that a reader or the master has been told, after its stamp.
    shown: RefCell<Vec<(u64, u64)>>,
    /// When the latest dump was known to be loaded.
    loaded: Cell<Option<u64>>,
}

/// The follower's connection.
struct Cores(Sim, usize, Arc<Conduit>);

impl Cores {
    fn connect(sim: &Sim) -> Outcome<Self> {
        if sim.is_down() {
            return Err(Cut);
        }
        let conduit = Arc::<Conduit>::default();
        let socket = sim.world().connect_follower(conduit.clone());
        Ok(Self(sim.clone(), socket, conduit))
    }

    /// Returns the bookmark once the job is committed.
    async fn run(&self, job: Job) -> Outcome<Arc<Bookmark>> {
        let (Self(sim, socket, conduit), mut received) = (self, Vec::new());
        conduit.offer(job);
        sim.world().write(*socket, b"+");
        sim.describe(format!("awaits a job on socket {socket}"));
        let answer = sim.until(|| {
            let task = sim.current();
            let is_open = sim.world().read(*socket, &mut received, task);
            (!is_open || !received.is_empty()).then_some(())
        });
        answer.await;
        if received.is_empty() {
            assert!(sim.is_down(), "the server closed socket {socket}");
            return Err(Cut);
        }
        let report = conduit.take_report().expect("a byte announces a report");
        match report.refusal {
            None => Ok(report.bookmark.expect("the server follows")),
            Some(Refusal::NoRoom(_)) if sim.world().faults.has_struck => Err(Cut),
            Some(Refusal::Failed(why)) => panic!("a job has failed: {why}"),
            Some(_) => panic!("a sound server has refused a job"),
        }
    }
}

impl Drop for Cores {
    fn drop(&mut self) {
        self.0.world().abandon(self.1);
    }
}

impl Following {
    /// The server must have no keys.
    pub fn new(sim: &Sim) -> Self {
        let own = sim.clone();
        sim.spawn("REPLICAOF", async move {
            let follow = Job::Follow("master:1".parse().unwrap());
            Cores::connect(&own)?.run(follow).await.map(drop)
        });
        sim.run();
        let keys = Vec::from_iter((0..4).map(|_| sim.new_key("followed")));
        let mut lines = vec!["MULTI".to_owned()];
        lines.extend(keys.iter().map(|key| format!("INCR {key}")));
        lines.push("EXEC".to_owned());
        let unit = lines.iter().flat_map(|it| Command::from(&**it).encode());
        Self {
            unit: unit.collect(),
            keys,
            master_count: Cell::new(0),
            shown: RefCell::default(),
            loaded: Cell::new(None),
        }
    }

    fn least_before(&self, stamp: u64) -> u64 {
        let shown = self.shown.borrow();
        let earlier = shown.iter().filter(|it| it.0 < stamp);
        earlier.map(|it| it.1).max().unwrap_or(0)
    }

    /// Each key is a job of its own.
    async fn load(&self, sim: &Sim, cores: &Cores) -> Outcome<Arc<Bookmark>> {
        self.loaded.set(None);
        cores.run(Job::Clear).await?;
        let (count, mut jobs) = (self.master_count.get(), Vec::new());
        for key in &self.keys {
            let string = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
            let record = [string(key), string(&count.to_string())].concat();
            let file = [&b"REDIS0004\0"[..], &record, b"\xff"].concat();
            let open = |_| Box::new(&file[..]) as Box<dyn Read>;
            let mut keep = |job| {
                jobs.push(job);
                Ok(())
            };
            read_dump(&open, &Config::default(), &mut keep).unwrap();
        }
        for job in jobs {
            cores.run(job).await?;
        }
        let place = StreamPlace {
            offset: count * self.unit.len() as u64,
            ..StreamPlace::default()
        };
        let bookmark = cores.run(Job::Resume(place)).await?;
        self.loaded.set(Some(sim.stamp()));
        Ok(bookmark)
    }

    async fn follow(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let (cores, len) = (Cores::connect(sim)?, self.unit.len());
        let mut bookmark = cores.run(Job::Attach).await?;
        if bookmark.phase != Phase::Current || sim.one_in(8) {
            bookmark = self.load(sim, &cores).await?;
        }
        let mut count = bookmark.place.offset / len as u64;
        let found = self.read(sim, connection).await?;
        assert_eq!(found, Some(count), "the keys and the bookmark have parted");
        for _ in 0..sim.pick(1..4) {
            // The last transaction may be cut short.
            let bytes = self.unit.repeat(4)[..sim.pick(1..=4 * len)].to_vec();
            count += (bytes.len() / len) as u64;
            self.master_count.update(|it| it.max(count));
            let offset = cores.run(Job::Apply(bytes)).await?.place.offset;
            assert_eq!(offset, count * len as u64);
            self.shown.borrow_mut().push((sim.stamp(), count));
        }
        Ok(())
    }

    fn count_in(values: &[Reply]) -> Option<u64> {
        let are_equal = values.iter().all(|it| *it == values[0]);
        assert!(are_equal, "not atomic: the counters are {values:?}");
        (values[0].to_string().trim_matches('"').parse()).ok()
    }

    async fn read(&self, sim: &Sim, connection: &mut Connection) -> Outcome<Option<u64>> {
        let least = self.least_before(u64::MAX);
        let reply = connection.call(format!("MGET {}", self.keys.join(" ")));
        let count = Self::count_in(reply.await?.items());
        assert!(count.unwrap_or(0) >= least, "{count:?} after {least}");
        (self.shown.borrow_mut()).extend(count.map(|count| (sim.stamp(), count)));
        Ok(count)
    }

    async fn visit(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        sim.pause(200_000).await;
        self.read(sim, connection).await?;
        if sim.one_in(4) {
            let reply = connection.call(format!("INCR {}", self.keys[0])).await?;
            panic!("a follower has taken a write: {reply}");
        }
        Ok(())
    }
}

impl Workload for Following {
    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        sim.world().is_following = true;
        let mut clients = vec![repeat(sim, "follower", &self, rounds, Self::follow)];
        clients.extend((0..2).map(|_| repeat(sim, "reader", &self, rounds, Self::visit)));
        clients
    }

    fn audit(&self, data: &Dump, horizon: u64) {
        let values = self.keys.iter().filter_map(|key| data.value(key).cloned());
        let values = Vec::from_iter(values);
        let least = self.least_before(horizon);
        self.shown.borrow_mut().clear();
        if values.is_empty() {
            let was_loaded = self.loaded.take().is_some_and(|stamp| stamp < horizon);
            return assert!(!was_loaded, "a dump that was loaded is lost");
        }
        assert_eq!(values.len(), self.keys.len(), "a part of a dump is served");
        let count = Self::count_in(&values).expect("they are numbers");
        assert!(count >= least, "{count} is left of {least}");
        self.shown.borrow_mut().push((0, count));
    }
}
