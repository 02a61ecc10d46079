//! One data folder and its workloads, through any number of runs of the server.

use std::rc::Rc;

use fastrand::Rng;
use ringtide_engine::{Config, Setting, StorageError, SyncPolicy};

use crate::client::{Connection, Outcome};
use crate::disk::{Disk, Startup};
use crate::dump::Dump;
use crate::workloads::{Operator, Workload};
use crate::world::{End, Fate, Faults, SECOND, Sim, World};

pub const FEW_THREADS: &[usize] = &[1, 2, 2, 3, 3, 4, 5];

/// Settings that make rare paths common. Without a policy there is no log.
pub fn random_config(
    random: &mut Rng,
    thread_counts: &[usize],
    policy: Option<SyncPolicy>,
) -> Config {
    let mut config = Config::default();
    let mut pick = |values: &[usize]| values[random.usize(..values.len())];
    config.databases = 1025;
    config.threads = pick(thread_counts);
    config.ring_capacity = pick(&[1, 1, 2, 3, 64]);
    config.checkpoint_slice_bytes = pick(&[1, 200, 64 << 10]);
    config.stream_node_max_entries = pick(&[2, 5, 100]) as u64;
    config.auto_aof_rewrite_min_size = pick(&[1 << 10, 16 << 10, 32 << 20]) as u64;
    config.auto_aof_rewrite_percentage = pick(&[0, 1, 400]) as u64;
    config.slowlog_log_slower_than = pick(&[0, 10_000, 10_000]) as i64;
    if pick(&[0, 0, 1]) == 1 {
        let events = Setting::find(b"notify-keyspace-events").expect("the setting exists");
        events
            .parse(&mut config, b"KEA")
            .expect("the value is valid");
    }
    if policy.is_some() {
        config.maxmemory = pick(&[0, 0, 256, 16 << 10]) as u64;
    }
    config.appendonly = policy.is_some();
    config.appendfsync = policy.unwrap_or(config.appendfsync);
    config
}

pub fn boot(config: &Config, disk: Disk, random: &mut Rng) -> Result<Sim, StorageError> {
    World::boot(
        config.clone(),
        &Startup::new(disk, u64::MAX),
        random.u64(..),
    )
    .map(Sim::new)
}

/// The disk after a start that is killed before its step `steps`. `None` if it has fewer.
pub fn kill_start(config: &Config, disk: Disk, steps: u64) -> Option<Disk> {
    let startup = Startup::new(disk, steps);
    let error = World::boot(config.clone(), &startup, steps).err()?;
    assert!(startup.is_killed(), "the server does not start: {error}");
    Some(startup.take_disk())
}

/// Runs commands that must all succeed.
pub fn set_up(sim: &Sim, commands: Vec<String>) {
    let own = sim.clone();
    sim.spawn("set-up", async move {
        let mut connection = Connection::open(&own)?;
        commands.iter().for_each(|command| connection.send(command));
        for command in commands {
            let reply = connection.next().await;
            assert!(reply.is_some_and(|it| !it.is_error()), "{command} failed");
        }
        Ok(())
    });
    sim.run();
}

/// Runs one client of a new server.
pub fn play(
    seed: u64,
    policy: Option<SyncPolicy>,
    client: impl AsyncFn(&Sim) -> Outcome + 'static,
) {
    play_among(FEW_THREADS, seed, policy, client);
}

pub fn play_among(
    thread_counts: &[usize],
    seed: u64,
    policy: Option<SyncPolicy>,
    client: impl AsyncFn(&Sim) -> Outcome + 'static,
) {
    let mut random = Rng::with_seed(seed);
    let config = random_config(&mut random, thread_counts, policy);
    let sim = boot(&config, Disk::default(), &mut random).expect("an empty folder is fine");
    let own = sim.clone();
    sim.spawn("client", async move {
        assert!(client(&own).await.is_ok(), "the client was cut off");
        Ok(())
    });
    sim.run();
}

pub struct Story {
    pub random: Rng,
    pub config: Config,
    pub sim: Sim,
    workloads: Vec<Rc<dyn Workload>>,
    operator: Rc<Operator>,
    thread_counts: &'static [usize],
    /// All that was seen before this stamp is synced.
    synced: u64,
}

impl Story {
    /// Starts a server on an empty disk, with a random few of the workloads on offer.
    pub fn begin(
        seed: u64,
        policy: Option<SyncPolicy>,
        offer: fn(&Sim) -> Vec<Rc<dyn Workload>>,
    ) -> Self {
        Self::among(FEW_THREADS, seed, policy, offer)
    }

    /// The same, where each run has one of these numbers of threads.
    pub fn among(
        thread_counts: &'static [usize],
        seed: u64,
        policy: Option<SyncPolicy>,
        offer: impl FnOnce(&Sim) -> Vec<Rc<dyn Workload>>,
    ) -> Self {
        let mut random = Rng::with_seed(seed);
        let config = random_config(&mut random, thread_counts, policy);
        let sim = boot(&config, Disk::default(), &mut random).expect("an empty folder is fine");
        let mut workloads = offer(&sim);
        random.shuffle(&mut workloads);
        workloads.truncate(random.usize(1..=3));
        let mut commands: Vec<String> = workloads.iter().flat_map(|it| it.set_up()).collect();
        commands.extend(policy.map(|_| "SAVE".to_owned()));
        set_up(&sim, commands);
        let operator = Rc::new(Operator {
            has_log: policy.is_some(),
            ..Operator::default()
        });
        Self {
            random,
            config,
            synced: sim.stamp(),
            sim,
            workloads,
            operator,
            thread_counts,
        }
    }

    /// Runs the clients until they are done or the process has ended.
    pub fn work(&mut self, rounds: usize, fate: Fate, has_flood: bool) {
        let sim = &self.sim;
        sim.world().set_fate(fate);
        let mut clients = self.operator.clone().start(sim, rounds);
        for workload in &self.workloads {
            clients.extend(workload.clone().start(sim, rounds));
        }
        if has_flood {
            sim.spawn("flood", Operator::flood(sim.clone(), clients));
        }
        sim.run();
        self.workloads.iter().for_each(|workload| workload.review());
    }

    /// Mends the disk and lets the server come to rest. Returns its data, if it still runs.
    pub fn rest(&mut self) -> Option<Dump> {
        let (sim, began) = (&self.sim, self.sim.stamp());
        sim.world().set_fate(Fate::None);
        let has_struck = sim.world().faults.has_struck;
        sim.world().faults = Faults {
            has_struck,
            ..Faults::default()
        };
        sim.world().relieve_memory();
        // The first pause ends the waits for room, and the second that for a sync.
        for _ in 0..2 {
            sim.settle();
            let own = sim.clone();
            sim.spawn("pause", async move {
                own.sleep(SECOND).await;
                Ok(())
            });
            sim.run();
        }
        sim.settle();
        if sim.is_down() {
            return None;
        }
        assert_eq!(
            sim.world().leaked_socket(),
            None,
            "the server keeps a dead socket open"
        );
        if self.config.appendfsync == SyncPolicy::EverySecond {
            self.synced = began;
        }
        Some(Dump::take(sim))
    }

    pub fn audit(&self, data: &Dump, horizon: u64) {
        self.workloads
            .iter()
            .for_each(|workload| workload.audit(data, horizon));
    }

    /// Has a checkpoint run beside the next clients.
    pub fn save_soon(&self) {
        let (operator, sim) = (self.operator.clone(), self.sim.clone());
        self.sim.spawn("save", async move {
            operator.save(&sim, &mut Connection::open(&sim)?).await
        });
    }

    pub fn shut_down(&self) {
        self.sim.world().request_shutdown();
        self.sim.run_out();
    }

    /// Kills the process if it still runs, and returns what it leaves.
    pub fn stop(&mut self) -> Disk {
        let mut world = self.sim.world();
        world.die(End::Killed);
        std::mem::take(&mut world.disk)
    }

    /// The stamp before which nothing may be lost when the power fails.
    fn horizon_without_power(&self) -> u64 {
        let is_clean = self.sim.world().end == Some(End::ShutDown);
        if is_clean || self.config.appendfsync == SyncPolicy::Always {
            return u64::MAX;
        }
        self.synced.max(self.operator.saved.get())
    }

    /// Starts the server on `disk` with other settings, and audits what it finds.
    pub fn restart(&mut self, disk: Disk, config: Config, had_power_cut: bool) -> Dump {
        let horizon = if had_power_cut {
            self.horizon_without_power()
        } else {
            u64::MAX
        };
        let last_stamp = self.sim.stamp();
        self.sim = boot(&config, disk, &mut self.random)
            .unwrap_or_else(|error| panic!("the server does not start again: {error}"));
        self.sim.world().last_stamp = last_stamp;
        (self.config, self.synced) = (config, last_stamp);
        let data = Dump::take(&self.sim);
        self.audit(&data, horizon);
        data
    }

    /// Settings for the next run. Half of the time it has as many shards as this one.
    pub fn next_config(&mut self, policy: SyncPolicy) -> Config {
        let mut config = random_config(&mut self.random, self.thread_counts, Some(policy));
        if self.random.bool() {
            config.threads = self.config.threads;
        }
        config
    }
}
