use super::Topology;
use super::events::between;
use crate::group::{GroupStatus, Member, MemberId, Role};

/// Hosts 1 to 3 as host 3 sees them.
fn status(leader: Option<u64>, down: &[u64]) -> GroupStatus {
    let member = |number: u64| Member {
        id: MemberId(number),
        peer: format!("h{number}:1").parse().unwrap(),
        client: format!("h{number}:2").parse().ok(),
        sentinel: None,
        is_voter: true,
        is_healthy: !down.contains(&number),
        matched_index: 0,
        catch_up: None,
    };
    GroupStatus {
        id: MemberId(3),
        role: Role::Follower,
        term: 7,
        leader: leader.map(MemberId),
        has_majority: leader.is_some(),
        members: (1..=3).map(member).collect(),
        ..GroupStatus::default()
    }
}

fn events_of(steps: &[GroupStatus]) -> Vec<String> {
    let (mut topology, mut lines) = (Topology::default().after(steps[0].clone()), Vec::new());
    for step in &steps[1..] {
        let next = topology.after(step.clone());
        let events = between(&topology, &next, "m").into_iter();
        lines.extend(events.map(|(channel, message)| format!("{channel} {message}")));
        topology = next;
    }
    lines
}

#[test]
fn an_election_is_announced_as_a_failover() {
    let steps = [
        (Some(1), &[][..]),
        (None, &[1]),
        (Some(2), &[1]),
        (Some(2), &[]),
    ];
    assert_eq!(
        events_of(&steps.map(|(leader, down)| status(leader, down))),
        [
            "+sdown master m h1 2",
            "+odown master m h1 2",
            "+new-epoch 7",
            "+switch-master m h1 2 h2 2",
            "+slave slave h1:2 h1 2 @ m h2 2",
            "+sdown slave h1:2 h1 2 @ m h2 2",
            "+slave slave h3:2 h3 2 @ m h2 2",
            "-sdown slave h1:2 h1 2 @ m h2 2",
        ]
    );
}

#[test]
fn a_leader_that_comes_back_is_no_switch() {
    let steps = [Some(1), None, None, Some(1), Some(1)];
    let channels = ["+sdown", "+odown", "-sdown", "-odown"];
    assert_eq!(
        events_of(&steps.map(|leader| status(leader, &[]))),
        channels.map(|channel| format!("{channel} master m h1 2"))
    );
}

#[test]
fn a_removed_replica_is_announced_as_down() {
    let mut smaller = status(Some(1), &[]);
    smaller.members.remove(1);
    assert_eq!(
        events_of(&[status(Some(1), &[]), smaller]),
        ["+sdown slave h2:2 h2 2 @ m h1 2"]
    );
}
