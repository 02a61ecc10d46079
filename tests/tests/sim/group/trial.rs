//! One group and its workloads, through any number of faults.
//!
//! The workloads of a lone server run on whichever host leads, and audit what the next leader has.
//! Meanwhile a [`Witness`] compares what all hosts show at the same time.

use std::rc::Rc;

use ringtide_engine::{GroupChange, SyncPolicy};

use super::cluster::{Cluster, peer_address};
use super::faults::Fault;
use crate::disk::Disk;
use crate::dump::Dump;
use crate::story::{FEW_THREADS, boot, random_config, set_up};
use crate::workloads::{Operator, Witness, Workload};
use crate::world::{End, Fate, MILLISECOND, SECOND, Sim};

/// Those whose keys do not expire.
const DATABASES: [u8; 4] = [0, 7, 200, Witness::DATABASE];
/// The hosts beyond the founders, which can be added.
const SPARE_COUNT: usize = 2;

pub struct Trial {
    pub cluster: Rc<Cluster>,
    pub members: Vec<usize>,
    spares: Vec<usize>,
    workloads: Vec<Rc<dyn Workload>>,
    pub witness: Rc<Witness>,
    /// Where the workloads ran last. It has the latest stamp.
    sim: Sim,
}

impl Trial {
    /// Founds a group of three or five, whose hosts start in any order. One may have data already.
    pub fn begin(seed: u64, offer: impl FnOnce(&Sim) -> Vec<Rc<dyn Workload>>) -> Self {
        let size = if seed % 3 == 2 { 5 } else { 3 };
        let cluster = Cluster::new(seed, size + SPARE_COUNT);
        let mut random = cluster.clock.random().fork();
        let config = random_config(&mut random, FEW_THREADS, Some(SyncPolicy::Always));
        let lone = boot(&config, Disk::default(), &mut random).expect("an empty folder is fine");
        let mut workloads = offer(&lone);
        random.shuffle(&mut workloads);
        workloads.truncate(random.usize(1..=3));
        let mut commands: Vec<String> = workloads.iter().flat_map(|it| it.set_up()).collect();
        workloads.push(Rc::new(Operator {
            has_log: true,
            ..Operator::default()
        }));
        let mut trial = Self {
            cluster: cluster.clone(),
            members: (0..size).collect(),
            spares: (size..size + SPARE_COUNT).collect(),
            workloads,
            witness: Rc::new(Witness::new(&lone)),
            sim: lone.clone(),
        };
        random.shuffle(&mut trial.members);
        if random.bool() {
            set_up(&lone, std::mem::take(&mut commands));
            trial.start_workloads(lone.clone(), 3);
            lone.run();
            lone.world().die(End::Killed);
            cluster.files(0).tree().data = std::mem::take(&mut lone.world().disk);
        }
        for &host in &trial.members {
            cluster.set_peers(host, &trial.members);
            cluster.start(host);
            cluster.run_for(random.u64(..SECOND) >> random.u8(..12));
        }
        trial.mend();
        set_up(&trial.leader().1, commands);
        trial.audit();
        trial
    }

    pub fn pick<T: Copy>(&self, items: &[T]) -> T {
        items[self.cluster.clock.random().usize(..items.len())]
    }

    pub fn pause(&self) {
        (self.cluster).run_for(self.pick(&[0, 1, 20, 400]) * MILLISECOND);
    }

    pub fn one_in(&self, count: u8) -> bool {
        self.cluster.clock.random().u8(..count) == 0
    }

    pub fn leader(&self) -> (usize, Sim) {
        let cluster = &self.cluster;
        cluster.run_until("no host leads", || cluster.leader().is_some());
        let host = cluster.leader().expect("one leads");
        (host, cluster.sim(host).expect("a leader serves"))
    }

    fn start_workloads(&mut self, sim: Sim, rounds: usize) {
        let stamp = self.sim.stamp();
        sim.world().last_stamp = stamp;
        for workload in &self.workloads {
            workload.clone().start(&sim, rounds);
        }
        self.witness.clone().start(&sim, rounds);
        self.sim = sim;
    }

    /// Returns once the witness has its answers, or is cut off.
    pub fn write_to_leader(&self) {
        let sim = self.leader().1;
        let writer = self.witness.clone().start(&sim, 3)[0];
        (self.cluster).run_until("a leader takes no write", || sim.is_done(writer));
    }

    fn visit_all(&self) {
        for sim in self.members.iter().filter_map(|&it| self.cluster.sim(it)) {
            self.witness.clone().visit(&sim, 4);
        }
    }

    /// Runs clients, lets `upset` loose among them, and then mends all and audits the data.
    pub fn work(&mut self, rounds: usize, upset: impl FnOnce(&mut Self, usize)) {
        let (cluster, (leader, sim)) = (self.cluster.clone(), self.leader());
        cluster.clock.is_stormy.set(self.one_in(4));
        self.start_workloads(sim.clone(), rounds);
        self.witness
            .clone()
            .read_leader(&sim, 12, 200 * MILLISECOND);
        self.visit_all();
        let step = cluster.steps.get() + cluster.clock.random().u64(..600 * rounds as u64);
        cluster.run_at_most(SECOND, || cluster.steps.get() >= step);
        upset(self, leader);
        // A leader that has yet to learn of its successor gets readers who know what that one wrote.
        let wait_ns = self.pick(&[5, 100, 1500, 1500]) * MILLISECOND;
        if cluster.run_at_most(wait_ns, || cluster.leader().is_some_and(|it| it != leader)) {
            self.witness.clone().start(&self.leader().1, 3);
            cluster.run_for(self.pick(&[2, 30]) * MILLISECOND);
            self.witness.clone().read_leader(&sim, 2, MILLISECOND);
            self.visit_all();
            cluster.run_for(self.pick(&[2, 30]) * MILLISECOND);
        }
        self.mend();
        self.workloads.iter().for_each(|it| it.review());
        self.audit();
    }

    /// Strikes the leader, or as often any host.
    pub fn strike(&self, faults: &[Fault], leader: usize) {
        let host = self.pick(&[leader, self.pick(&self.members)]);
        self.pick(faults).strike(&self.cluster, host, &self.members);
    }

    /// Has the leader add, remove or replace a host. `meanwhile` may keep that from happening.
    pub fn change_members(&mut self, leader: usize, meanwhile: impl FnOnce(&Self)) {
        let cluster = self.cluster.clone();
        let old = self.pick(&self.members);
        let (may_grow, may_shrink) = (!self.spares.is_empty(), self.members.len() > 3);
        let new = (may_grow && !(may_shrink && self.one_in(2))).then(|| self.spares.remove(0));
        let old = (new.is_none() || self.one_in(2)).then_some(old);
        let change = match (old.map(peer_address), new.map(peer_address)) {
            (Some(old), Some(new)) => GroupChange::Replace { old, new },
            (_, Some(new)) => GroupChange::Add(new),
            (old, None) => GroupChange::Remove(old.expect("one of them is there")),
        };
        cluster.clock.trace(format_args!("asking for {change:?}"));
        if let Some(new) = new {
            self.members.push(new);
            cluster.set_peers(new, &self.members);
            cluster.start(new);
        }
        let ask = |host| Some(cluster.process(host)?.view.request(change.clone()));
        let mut outcome = ask(leader);
        self.pause();
        meanwhile(self);
        self.pause();
        let mut wanted = self.members.clone();
        wanted.retain(|&host| Some(host) != old);
        wanted.sort_unstable();
        // As an operator does, it looks at the members and asks again.
        for attempt in 0.. {
            self.repair();
            cluster.run_at_most(5 * SECOND, || {
                outcome.as_ref().is_none_or(|it| it.get().is_some())
            });
            let leader = self.leader().0;
            if cluster.run_at_most(SECOND / 2, || cluster.has_members(leader, &wanted)) {
                break;
            }
            let answer = outcome.as_ref().map(|it| it.get());
            assert!(attempt < 6, "{change:?} does not happen: {answer:?}");
            outcome = ask(leader);
        }
        self.members = wanted;
        for &host in &self.members {
            cluster.set_peers(host, &self.members);
        }
        if let Some(old) = old {
            // A host that has been removed goes on for a while, and must disturb nobody.
            cluster.run_for(self.pick(&[0, 700]) * MILLISECOND);
            cluster.cut_power(old);
            *cluster.files(old).tree() = Default::default();
            self.spares.push(old);
        }
    }

    fn repair(&self) {
        let cluster = &self.cluster;
        cluster.clock.trace(format_args!("all is repaired"));
        cluster.clock.is_stormy.set(false);
        cluster.network.heal();
        for &host in &self.members {
            let mut tree = cluster.files(host).tree();
            tree.steps_left = tree.steps_left.filter(|&left| left == 0);
            drop(tree);
            if let Some(process) = cluster.process(host) {
                let mut world = process.sim.world();
                world.set_fate(Fate::None);
                world.faults.broken_step = None;
            }
            if cluster.files(host).tree().steps_left.is_some() {
                cluster.kill(host);
            }
            cluster.start(host);
        }
    }

    /// Returns once no client is left, and every member runs, votes and has all that is committed.
    pub fn mend(&self) {
        let cluster = &self.cluster;
        self.repair();
        let mut next_look_ns = 0;
        cluster.run_until("the group does not recover", || {
            if cluster.clock.now_ns() < next_look_ns {
                return false;
            }
            next_look_ns = cluster.clock.now_ns() + 5 * MILLISECOND;
            self.members.iter().for_each(|&host| cluster.start(host));
            !cluster.has_clients() && self.is_level()
        });
    }

    fn is_level(&self) -> bool {
        let cluster = &self.cluster;
        let Some(leading) = cluster.leader().and_then(|host| cluster.status(host)) else {
            return false;
        };
        let has_all = |&host: &usize| {
            let status = cluster.sim(host).and(cluster.status(host));
            status.is_some_and(|it| {
                let is_voter = leading.member(it.id).is_some_and(|member| member.is_voter);
                is_voter && it.term == leading.term && it.applied_index == leading.commit_index
            })
        };
        leading.members.len() == self.members.len() && self.members.iter().all(has_all)
    }

    /// Every host must hold the same data, and the workloads must find all that they were promised.
    pub fn audit(&self) {
        let dumps = (0..5).find_map(|_| self.take_equal_dumps());
        let dumps = dumps.expect("a mended group comes to rest");
        self.workloads
            .iter()
            .for_each(|it| it.audit(&dumps[0], u64::MAX));
        self.witness.audit(&dumps[DATABASES.len() - 1], u64::MAX);
    }

    /// `None` if the group has moved on meanwhile.
    fn take_equal_dumps(&self) -> Option<Vec<Dump>> {
        let cluster = &self.cluster;
        let dumps_of = |host| -> Option<Vec<Dump>> {
            let sim = cluster.sim(host)?;
            DATABASES
                .iter()
                .map(|&db| Dump::of_database(&sim, db))
                .collect()
        };
        // What clients that walked away have left in the sockets is done by then.
        self.leader().1.settle();
        self.mend();
        let (leader, sim) = self.leader();
        sim.settle();
        let progress = || cluster.status(leader).map(|it| (it.term, it.commit_index));
        let before = progress();
        let wanted = dumps_of(leader)?;
        let replicas = self.members.iter().filter(|&&host| host != leader);
        let found: Vec<_> = replicas
            .map(|&host| Some((host, dumps_of(host)?)))
            .collect::<Option<_>>()?;
        if dumps_of(leader)? != wanted || progress() != before {
            return None;
        }
        for (host, dumps) in found {
            for (dump, wanted) in dumps.iter().zip(&wanted) {
                dump.assert_same(wanted, &format!("on host {host}, a replica"));
            }
        }
        Some(wanted)
    }
}
