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
    let mut stream = filled(1000);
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
    while stream.plan_retention(0).is_partial {}

    let departure = StreamEffect::Group {
        group: b"g",
        change: GroupEffect::DeleteConsumer {
            consumer: b"leaver",
        },
    };
    // A step for each entry, and one for each group that is asked about it.
    for (effect, steps, gone) in [
        (departure, 3 + 6, &[id(500), id(900)][..]),
        (StreamEffect::DestroyGroup { group: b"h" }, 5 + 5, &[id(3)]),
    ] {
        apply(&mut stream, effect);
        let plan = stream.plan_retention(0);
        assert_eq!((plan.steps, plan.is_partial), (steps, false));
        assert_eq!(plan.trim.scattered, gone);
        apply(&mut stream, StreamEffect::TrimEach { ids: gone });
    }
}

/// One random change to the entries or to one of three groups.
fn stir(stream: &mut Stream, rng: &mut Rng, now_ms: u64) {
    let (group, last) = (&[rng.u8(..3)][..], stream.counters().last_id.ms);
    let start = rng.u64(..=last);
    let ids: &Vec<_> = &(start..=last).take(rng.usize(1..6)).map(id).collect();
    let consumer = &[rng.u8(..2)][..];
    let Some(from) = stream.group(group).map(|it| it.position) else {
        let position = START;
        return apply(stream, StreamEffect::CreateGroup { group, position });
    };
    let to = |ms| Position {
        last_delivered: id(ms),
        ..START
    };
    let group_change = match rng.u8(..100) {
        0..30 => {
            let limits = BlockLimits {
                max_entries: 2,
                max_bytes: 0,
            };
            let (id, fields) = (id(last + 1), &[&b"f"[..], b"v"][..]);
            return apply(stream, StreamEffect::Append { id, fields, limits });
        }
        30..32 => return apply(stream, StreamEffect::Delete { ids }),
        32 => return apply(stream, StreamEffect::Trim { through: id(start) }),
        33 if rng.u8(..4) == 0 => return apply(stream, StreamEffect::DestroyGroup { group }),
        34 => {
            let counters = Counters {
                last_id: stream.entries().last_id().unwrap_or(id(start)),
                ..stream.counters()
            };
            return apply(stream, StreamEffect::SetCounters(counters));
        }
        35 => GroupEffect::DeleteConsumer { consumer },
        36 => GroupEffect::SetPosition(to(start)),
        37..39 => GroupEffect::SetRetry(rng.bool().then(|| Retry {
            after_ms: 20,
            backoff: rng.bool().then(|| Backoff {
                factor: Factor::new(3.0).unwrap(),
                max_ms: 100,
            }),
            max_deliveries: Some(rng.u64(1..6)),
            dead_letter: None,
        })),
        39..60 if from.last_delivered < id(last) => GroupEffect::Deliver {
            consumer,
            position: to(last),
            at_ms: now_ms,
        },
        60..64 => GroupEffect::Release {
            ids,
            count: CountChange::Keep,
        },
        64..70 => GroupEffect::Claim {
            consumer,
            ids,
            delivered_ms: rng.u64(..=now_ms),
            count: CountChange::Increment,
            at_ms: now_ms,
        },
        _ => GroupEffect::Acknowledge { ids },
    };
    change(stream, group, group_change);
}

fn carry_out(stream: &mut Stream, plan: &TrimPlan) {
    if let Some(through) = plan.through {
        apply(stream, StreamEffect::Trim { through });
    }
    let ids = &plan.scattered;
    apply(stream, StreamEffect::TrimEach { ids });
}

#[test]
fn what_searches_remember_never_changes_what_they_find() {
    for seed in 0..12 {
        let (mut rng, mut stream) = (Rng::with_seed(seed), Stream::default());
        let retention = Retention {
            spares_needed: true,
            ..Retention::default()
        };
        apply(&mut stream, StreamEffect::SetRetention(Some(retention)));
        for now_ms in 0..1200 {
            stir(&mut stream, &mut rng, now_ms);
            if rng.u8(..6) > 0 || stream.groups.is_empty() {
                continue;
            }
            for group in stream.groups.values() {
                let idle = |stretch: &Stretch| stretch.delivery.idle_at_ms(20) <= now_ms;
                let exists = |(id, _): &(StreamId, Delivery)| stream.entries().contains(*id);
                let all = group.pending.oldest_first().filter(idle);
                let all: Vec<_> = all.flat_map(Stretch::entries).filter(exists).collect();
                assert_eq!(Vec::from_iter(group.claim_order(&stream, 20, now_ms)), all);
                let limit = group.retry().map_or(0, |it| it.max_deliveries.unwrap());
                let backoff = group.retry().and_then(|it| it.backoff);
                let due_ms = |it: &Delivery| {
                    it.idle_at_ms(backoff.map_or(20, |backoff| backoff.wait_ms(20, it.count)))
                };
                let mut fresh = all;
                fresh.retain(|(_, it)| it.count < limit && due_ms(it) <= now_ms);
                let found: Vec<_> = group.redeliveries(&stream, now_ms).collect();
                assert!(found.is_sorted_by_key(|(_, it)| due_ms(it)));
                let turn = |id| found.iter().position(|it| it.0 == id);
                fresh.sort_by_key(|(id, _)| backoff.map(|_| turn(*id)));
                assert_eq!(found, fresh);
            }
            let mut needed = all_ids(&stream);
            needed.retain(|id| {
                let needs =
                    |it: &Group| *id > it.position.last_delivered || it.pending.get(*id).is_some();
                assert_eq!(stream.is_needed(*id), stream.groups.values().any(needs));
                stream.is_needed(*id)
            });
            let mut is_partial = rng.bool();
            if !is_partial {
                let plan = stream.plan_trim(TrimRule::MaxLen(0), Spare::Needed, u64::MAX);
                carry_out(&mut stream, &plan);
            }
            while is_partial {
                let plan = stream.plan_retention(now_ms);
                carry_out(&mut stream, &plan.trim);
                is_partial = plan.is_partial;
            }
            assert_eq!(all_ids(&stream), needed, "seed {seed} at {now_ms}");
        }
    }
}

#[test]
fn a_sparing_trim_finds_what_is_acknowledged_among_many_pending_blocks() {
    let mut stream = filled(2000);
    add_group(&mut stream, b"g", 2000);
    for ids in [&[][..], &[id(1500)], &[id(2), id(700), id(2000)], &[]] {
        change(&mut stream, b"g", GroupEffect::Acknowledge { ids });
        let plan = stream.plan_trim(TrimRule::MaxLen(0), Spare::Needed, u64::MAX);
        assert_eq!((plan.through, &plan.scattered[..]), (None, ids));
        carry_out(&mut stream, &plan);
    }
}

#[test]
fn many_consumers_or_groups_are_freed_in_many_steps() {
    let (mut stream, mut lazy_free) = (filled(1), LazyFree::default());
    for number in 0..3000_u32 {
        let name = &number.to_be_bytes();
        add_group(&mut stream, name, 1);
        let (consumer, at_ms) = (&name[..], 0);
        change(
            &mut stream,
            &[0; 4],
            GroupEffect::SeeConsumer { consumer, at_ms },
        );
    }
    stream.apply(
        &StreamEffect::DestroyGroup { group: &[0; 4] },
        &mut lazy_free,
    );
    assert!((0..).position(|_| lazy_free.free_some()) > Some(3));
    stream.discard(&mut lazy_free);
    assert!((0..).position(|_| lazy_free.free_some()) > Some(100));
}
