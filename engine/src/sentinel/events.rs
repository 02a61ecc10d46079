//! The messages that tell subscribers how the group has changed, in the words of Redis Sentinel.

use super::Topology;
use crate::group::Address;

/// A channel and a message.
pub type Event = (&'static str, String);

fn words(address: &Address) -> String {
    format!("{} {}", address.host, address.port)
}

pub fn between(old: &Topology, new: &Topology, name: &str) -> Vec<Event> {
    let mut events = Vec::new();
    let Some((_, leader)) = &new.leader else {
        return events;
    };
    let master = format!("{name} {}", words(leader));
    let former = old.leader.as_ref().map(|(_, address)| address);
    let has_switched = former != Some(leader);
    if has_switched {
        events.push(("+new-epoch", new.status.term.to_string()));
        let from = words(former.unwrap_or(leader));
        events.push(("+switch-master", format!("{name} {from} {}", words(leader))));
    }
    if (has_switched || old.is_led()) != new.is_led() {
        let channels = match new.is_led() {
            true => ["-sdown", "-odown"],
            false => ["+sdown", "+odown"],
        };
        events.extend(channels.map(|channel| (channel, format!("master {master}"))));
    }
    for (replica, at) in new.replicas() {
        let subject = format!("slave {at} {} @ {master}", words(at));
        let before = old.replicas().find(|it| it.1 == at && !has_switched);
        let was_up = before.map(|(it, _)| it.is_serving());
        events.extend(
            changes("+slave", was_up, replica.is_serving()).map(|it| (it, subject.clone())),
        );
    }
    for (_, at) in old.replicas() {
        let is_gone = |it: &crate::group::Member| it.client.as_ref() != Some(at);
        if new.status.members.iter().all(is_gone) {
            events.push(("+sdown", format!("slave {at} {} @ {master}", words(at))));
        }
    }
    for (host, at) in new.sentinels() {
        let subject = format!("sentinel {} {} @ {master}", host.id, words(at));
        let before = old.sentinels().find(|it| it.1 == at);
        let was_up = before.map(|(it, _)| it.is_healthy);
        events
            .extend(changes("+sentinel", was_up, host.is_healthy).map(|it| (it, subject.clone())));
    }
    events
}

/// The channels for one replica or sentinel. `was_up` is `None` if it is new.
fn changes(
    arrival: &'static str,
    was_up: Option<bool>,
    is_up: bool,
) -> impl Iterator<Item = &'static str> {
    let turn = if is_up { "-sdown" } else { "+sdown" };
    let turn = (was_up.unwrap_or(true) != is_up).then_some(turn);
    was_up.is_none().then_some(arrival).into_iter().chain(turn)
}
