use fastrand::Rng;

use super::entries::{BlockLimits, TrimRule};
use super::*;

const START: Position = Position {
    last_delivered: StreamId::MIN,
    entries_read: None,
};

fn id(ms: u64) -> StreamId {
    StreamId::new(ms, 0)
}

fn apply(stream: &mut Stream, effect: StreamEffect) {
    stream.apply(&effect, &mut LazyFree::default());
}

fn change(stream: &mut Stream, group: &[u8], change: GroupEffect) {
    apply(stream, StreamEffect::Group { group, change });
}

fn filled(len: u64) -> Stream {
    let mut stream = Stream::default();
    let limits = BlockLimits {
        max_entries: 4,
        max_bytes: 0,
    };
    for ms in 1..=len {
        apply(
            &mut stream,
            StreamEffect::Append {
                id: id(ms),
                fields: &[b"f", b"v"],
                limits,
            },
        );
    }
    stream
}

/// Adds a group whose one consumer has read through `last` at the time 1000.
fn add_group(stream: &mut Stream, group: &[u8], last: u64) {
    apply(
        stream,
        StreamEffect::CreateGroup {
            group,
            position: START,
        },
    );
    let position = stream.advance(START, id(last), last);
    change(
        stream,
        group,
        GroupEffect::Deliver {
            consumer: b"c",
            position,
            at_ms: 1000,
        },
    );
}

fn all_ids(stream: &Stream) -> Vec<StreamId> {
    stream.entries().ids(StreamId::MIN, StreamId::MAX).collect()
}

#[test]
fn a_sparing_trim_takes_the_oldest_entries_that_no_group_needs() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let mut stream = filled(30);
        for group in 0..rng.u8(..3) {
            add_group(&mut stream, &[group], rng.u64(1..=30));
            let ids: Vec<_> = (1..=30).filter(|_| rng.u8(..8) > 0).map(id).collect();
            change(
                &mut stream,
                &[group],
                GroupEffect::Acknowledge { ids: &ids },
            );
        }
        apply(
            &mut stream,
            StreamEffect::Delete {
                ids: &[id(rng.u64(1..=30))],
            },
        );
        let bound = rng.u64(..35);
        let rule = [TrimRule::MaxLen(bound), TrimRule::MinId(id(bound))][rng.usize(..2)];

        let mut expected = all_ids(&stream);
        let mut len = stream.entries().len();
        for block in stream.entries().blocks() {
            let is_last = rule == TrimRule::MaxLen(bound) && len - block.live() < bound;
            expected.retain(|entry| {
                let goes = (block.first()..=block.last()).contains(entry)
                    && !stream.is_needed(*entry)
                    && match rule {
                        TrimRule::MaxLen(most) => len > most,
                        TrimRule::MinId(least) => *entry < least,
                    };
                len -= u64::from(goes);
                !goes
            });
            if is_last {
                break;
            }
        }

        let plan = stream.plan_trim(rule, Spare::Needed, u64::MAX);
        assert_eq!(plan.count, stream.entries().len() - len);
        if let Some(through) = plan.through {
            apply(&mut stream, StreamEffect::Trim { through });
        }
        apply(
            &mut stream,
            StreamEffect::TrimEach {
                ids: &plan.scattered,
            },
        );
        assert_eq!(all_ids(&stream), expected);
    }
}

#[test]
fn a_clone_keeps_its_entries_and_groups_while_the_original_changes() {
    let mut stream = filled(300);
    add_group(&mut stream, b"g", 200);
    let snapshot = stream.clone();
    change(
        &mut stream,
        b"g",
        GroupEffect::DeleteConsumer { consumer: b"c" },
    );
    apply(&mut stream, StreamEffect::Trim { through: id(300) });

    let group = snapshot.group(b"g").unwrap();
    assert_eq!(all_ids(&snapshot).len(), 300);
    let pending = group
        .pending
        .by_id(group.consumers.find(b"c"), StreamId::MIN);
    assert_eq!(pending.flat_map(Stretch::entries).count(), 200);
    assert_eq!(stream.group(b"g").unwrap().pending.len(), 0);
}

#[test]
fn a_destroyed_group_gives_back_the_memory_that_it_was_counted_for() {
    let mut stream = filled(1000);
    let before = stream.memory_bytes();
    add_group(&mut stream, b"g", 1000);
    assert!(stream.memory_bytes() > before + 1000 * size_of::<StreamId>());
    apply(&mut stream, StreamEffect::DestroyGroup { group: b"g" });
    assert_eq!(stream.memory_bytes(), before);
}

#[test]
fn a_claiming_read_waits_only_for_pending_entries_that_still_exist() {
    let mut stream = filled(2);
    add_group(&mut stream, b"g", 2);
    let want = StreamWant::Group {
        name: b"g"[..].into(),
        claim_idle_ms: Some(500),
    };
    assert_eq!(want.met_at_ms(&stream, 0), Some(1500));
    assert!(!want.is_met(Some(&stream), 1499) && want.is_met(Some(&stream), 1500));

    apply(
        &mut stream,
        StreamEffect::Delete {
            ids: &[id(1), id(2)],
        },
    );
    assert_eq!(want.met_at_ms(&stream, 0), None);
    assert!(!want.is_met(Some(&stream), u64::MAX));
}

#[test]
fn retention_looks_only_at_the_entries_that_a_consumer_or_a_group_leaves_behind() {
    let (mut stream, mut sweep) = (filled(1000), Sweep::default());
    add_group(&mut stream, b"g", 1000);
    add_group(&mut stream, b"h", 5);
    let position = stream.group(b"g").unwrap().position;
    change(&mut stream, b"h", GroupEffect::SetPosition(position));
    let claim = GroupEffect::Claim {
        consumer: b"leaver",
        ids: &[id(3), id(500), id(900)],
        delivered_ms: 0,
        count: CountChange::Keep,
        at_ms: 0,
    };
    change(&mut stream, b"g", claim);
    let retention = Retention {
        spares_needed: true,
        ..Retention::default()
    };
    apply(&mut stream, StreamEffect::SetRetention(Some(retention)));
    while stream.plan_retention(0, &mut sweep).is_partial {}

    let departure = StreamEffect::Group {
        group: b"g",
        change: GroupEffect::DeleteConsumer {
            consumer: b"leaver",
        },
    };
    for (effect, steps, gone) in [
        (departure, 3, &[id(500), id(900)][..]),
        (StreamEffect::DestroyGroup { group: b"h" }, 5, &[id(3)]),
    ] {
        sweep.follow(&stream, &effect);
        apply(&mut stream, effect);
        let plan = stream.plan_retention(0, &mut sweep);
        assert_eq!((plan.steps, plan.is_partial), (steps, false));
        assert_eq!(plan.trim.scattered, gone);
        apply(&mut stream, StreamEffect::TrimEach { ids: gone });
    }
}
