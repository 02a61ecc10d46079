//! Cuts in the network. `scripts/partitions` runs these, with the tools and rights that they need.

use ringtide_tests::{Group, Network};

use super::faults::outlive;
use super::ledger::Ledger;

const SECRET: [&str; 2] = ["--peer-secret", "sixteen bytes or more"];

/// Cuts the leader off, in the directions from it and to it that are asked for.
fn depose(network: &Network, group: &mut Group, ledger: &Ledger, [out, back]: [bool; 2]) {
    let fault = |group: &mut Group, leader| {
        for other in group.others(leader) {
            let cuts = [(out, leader, other), (back, other, leader)];
            for (_, from, to) in cuts.into_iter().filter(|cut| cut.0) {
                network.cut(from, to);
            }
        }
    };
    outlive(group, ledger, fault, |_, _| network.heal());
}

#[test]
#[ignore = "needs network namespaces"]
fn a_leader_that_is_cut_off_in_either_direction_is_replaced() {
    let network = Network::new(3);
    Ledger::run(&mut Group::start_in(&network, &SECRET), |group, ledger| {
        for directions in [[true, true], [true, false], [false, true]] {
            depose(&network, group, ledger, directions);
        }
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn of_five_hosts_the_three_that_stay_together_go_on() {
    let network = Network::new(5);
    Ledger::run(&mut Group::start_in(&network, &SECRET), |group, ledger| {
        let split = |_: &mut Group, leader| {
            for (few, many) in (0..2).flat_map(|few| (2..5).map(move |many| (few, many))) {
                let [few, many] = [few, many].map(|it| (leader + it) % 5);
                network.cut(few, many);
                network.cut(many, few);
            }
        };
        outlive(group, ledger, split, |_, _| network.heal());
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn a_replica_that_cannot_hear_the_leader_starts_no_election() {
    let (network, flags) = (Network::new(3), super::steady(&SECRET));
    Ledger::run(&mut Group::start_in(&network, &flags), |group, ledger| {
        let (leader, mut client) = group.leader();
        let (term, replica) = (client.info("replication", "group_term"), (leader + 1) % 3);
        network.cut(leader, replica);
        ringtide_tests::wait_until("the replica has noticed", || {
            group
                .client(replica)
                .info("replication", "group_has_majority")
                == 0
        });
        (0..100).for_each(|_| ledger.wait_for_progress());
        network.heal();
        assert_eq!(group.settle(), leader);
        assert_eq!(client.info("replication", "group_term"), term);
    });
}
