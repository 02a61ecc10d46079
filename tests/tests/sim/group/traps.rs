//! Sequences of faults that chance seldom brings, and at which replicated stores are known to fail.

use super::faults::{Fault, OF_FILES};
use super::trial::Trial;
use crate::seeds::for_each_seed;
use crate::world::{MILLISECOND, SECOND};

/// Its reads wait behind no write of its own, so only their confirmation holds them back.
#[test]
fn an_idle_leader_that_has_been_replaced_answers_no_read() {
    for_each_seed(1, |seed| {
        let trial = Trial::begin(seed, |_| Vec::new());
        let cluster = &trial.cluster;
        for fault in [Fault::Isolation, Fault::Deafness, Fault::Freeze] {
            let (old, sim) = trial.leader();
            fault.strike(cluster, old, &trial.members);
            let is_replaced = || cluster.leader().is_some_and(|it| it != old);
            if cluster.run_at_most(4 * SECOND, is_replaced) {
                trial.write_to_leader();
                trial.witness.clone().read_leader(&sim, 2, MILLISECOND);
                cluster.run_for(100 * MILLISECOND);
            }
            trial.mend();
        }
        trial.audit();
    });
}

/// A bare majority acknowledges writes. One of them then loses files, and the others are cut off.
#[test]
fn a_host_that_has_forgotten_writes_helps_to_elect_nobody() {
    for_each_seed(1, |seed| {
        let trial = Trial::begin(seed, |_| Vec::new());
        let (cluster, members) = (&trial.cluster, &trial.members[..]);
        for &damage in OF_FILES {
            let leader = trial.leader().0;
            let replicas = Vec::from_iter(members.iter().copied().filter(|&it| it != leader));
            let (behind, ahead) = replicas.split_at(replicas.len() / 2);
            let isolate = |&host: &usize| Fault::Isolation.strike(cluster, host, members);
            behind.iter().for_each(isolate);
            (0..4).for_each(|_| trial.write_to_leader());
            damage.strike(cluster, ahead[0], members);
            cluster.network.heal();
            ahead[1..].iter().chain([&leader]).for_each(isolate);
            cluster.start(ahead[0]);
            let is_replaced = || cluster.leader().is_some_and(|it| it != leader);
            if cluster.run_at_most(2 * SECOND, is_replaced) {
                trial.write_to_leader();
            }
            trial.mend();
        }
        trial.audit();
    });
}
