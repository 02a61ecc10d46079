//! What can befall a group. Each fault lasts until the group is mended.

use ringtide_engine::{FileName, GroupChange};

use super::cluster::Cluster;
use crate::world::{Fate, MILLISECOND, SECOND};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill,
    /// The cores are killed as they send a reply, which is the worst time for one that came too soon.
    KillAfterReply,
    PowerCut,
    PowerCutEverywhere,
    /// The disk of the group's log fails within its next few calls.
    BrokenDisk,
    /// It answers no call for a while.
    StuckDisk,
    /// The disk of the checkpoints fails once, or is full for a while.
    FailingCheckpoints,
    Freeze,
    Isolation,
    /// It hears the others, and they do not hear it.
    Muteness,
    Deafness,
    /// Each direction between any two hosts is cut or not.
    Partition,
    ConnectionReset,
    ClockJump,
    Failover,
    Shutdown,
    DamagedLog,
    DamagedData,
    EmptyDisk,
}

use Fault::*;

pub const OF_NETWORKS: &[Fault] = &[
    Freeze,
    Isolation,
    Muteness,
    Deafness,
    Partition,
    ConnectionReset,
    ClockJump,
    Failover,
];
pub const OF_PROCESSES: &[Fault] = &[
    Kill,
    KillAfterReply,
    PowerCut,
    PowerCutEverywhere,
    BrokenDisk,
    StuckDisk,
    FailingCheckpoints,
    Shutdown,
];
/// A group outlives these only on a minority.
pub const OF_FILES: &[Fault] = &[DamagedLog, DamagedData, EmptyDisk];

impl Fault {
    pub fn strike(self, cluster: &Cluster, host: usize, members: &[usize]) {
        let (clock, network) = (&cluster.clock, &cluster.network);
        clock.trace(format_args!("{self:?} strikes host {host}"));
        let others = members.iter().copied().filter(|&other| other != host);
        match self {
            Kill => cluster.kill(host),
            PowerCut => cluster.cut_power(host),
            PowerCutEverywhere => members.iter().for_each(|&it| cluster.cut_power(it)),
            BrokenDisk => cluster.files(host).tree().steps_left = Some(clock.random().u64(..12)),
            Isolation => others.for_each(|other| {
                network.block(host, other);
                network.block(other, host);
            }),
            Muteness => others.for_each(|other| network.block(host, other)),
            Deafness => others.for_each(|other| network.block(other, host)),
            Partition => {
                let pairs = members
                    .iter()
                    .flat_map(|&it| members.iter().map(move |&to| (it, to)));
                let cut = pairs.filter(|_| clock.random().u8(..3) == 0);
                cut.for_each(|(from, to)| network.block(from, to));
            }
            ConnectionReset => network.reset(host),
            DamagedLog | DamagedData | EmptyDisk => self.damage(cluster, host),
            _ => self.disturb(cluster, host),
        }
    }

    /// For the faults that need a process.
    fn disturb(self, cluster: &Cluster, host: usize) {
        let Some(mut process) = cluster.process_mut(host) else {
            return;
        };
        let (now_ns, mut random) = (cluster.clock.now_ns(), cluster.clock.random());
        let span_ns = random.u64(MILLISECOND..2 * SECOND) >> random.u8(..3);
        match self {
            KillAfterReply => (process.sim.world()).set_fate(Fate::KillAfterSend(random.u64(1..8))),
            StuckDisk => {
                process.machine.stuck_until_ns.set(now_ns + 2 * span_ns);
                process.sim.world().faults.stuck_until_ns = now_ns + 2 * span_ns;
            }
            FailingCheckpoints => {
                let mut world = process.sim.world();
                match random.bool() {
                    true => world.faults.full_ns = now_ns..now_ns + span_ns,
                    false => world.faults.broken_step = Some(world.disk_steps + random.u64(..20)),
                }
            }
            Freeze => process.freeze(now_ns + span_ns),
            ClockJump => process.machine.lead_ns.update(|it| it + 10 * span_ns),
            Failover => drop(process.view.request(GroupChange::Failover(None))),
            _ => process.handle.stop(),
        }
    }

    fn damage(self, cluster: &Cluster, host: usize) {
        cluster.cut_power(host);
        let (mut tree, mut random) = (cluster.files(host).tree(), cluster.clock.random());
        let what = match self {
            DamagedLog => tree.damage_log(&mut random),
            DamagedData => {
                let files = tree.data.files().filter(|it| !it.1.is_empty());
                let lens: Vec<(FileName, usize)> = files.map(|it| (it.0, it.1.len())).collect();
                random
                    .choice(lens)
                    .map_or("nothing".to_owned(), |(file, len)| {
                        let offset = random.usize(..len);
                        tree.data.flip(file, offset, random.u8(..8));
                        format!("a flipped bit at {offset} of {file}")
                    })
            }
            _ => {
                *tree = Default::default();
                "everything".to_owned()
            }
        };
        tree.is_damaged = true;
        cluster.clock.trace(format_args!("the damage is {what}"));
    }
}
