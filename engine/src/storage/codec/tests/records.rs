use std::collections::BTreeSet;

use super::history::History;
use super::segment::Segment;
use super::{flipped, history, new_shard, observe, replay_all};
use crate::disk::wire::Input;
use crate::keyspace::journal::replay;
use crate::keyspace::{Content, Shard};

fn copy_of(shard: &Shard) -> Shard {
    let mut copy = new_shard();
    for (db, name, value, expires_at_ms) in history::keys(shard) {
        let content = Content::Copy {
            value: value.clone(),
            source_db: db,
            source_name: name,
        };
        copy.put(db, name, content, expires_at_ms);
    }
    copy
}

#[test]
fn a_replayed_log_builds_the_state_that_wrote_it() {
    let mut tags = BTreeSet::new();
    for seed in 0..12 {
        let (mut history, mut replayed) = (History::new(seed), new_shard());
        for _ in 0..8 {
            replay_all(&history.run(100), &mut replayed).unwrap();
            assert_eq!(
                observe::shard(&replayed),
                observe::shard(&history.shard),
                "seed {seed}"
            );
            tags.extend(history.records.iter().map(|record| record[0]));
        }
    }
    assert_eq!(tags.len(), 50, "every kind of record was tried");
}

#[test]
fn a_record_that_is_cut_short_is_refused_and_changes_nothing() {
    let (mut history, mut shard) = (History::new(20), new_shard());
    history.run(1000);
    for record in &history.records {
        for len in 0..record.len() {
            assert!(replay(&mut Input(&record[..len]), &mut shard).is_err());
        }
        replay_all(record, &mut shard).unwrap();
    }
    assert_eq!(observe::shard(&shard), observe::shard(&history.shard));
}

#[test]
fn a_record_with_a_flipped_bit_changes_nothing_or_leaves_a_sound_state() {
    let (mut refused, mut accepted) = (0, 0);
    for seed in 30..33 {
        let (mut history, mut shard) = (History::new(seed), new_shard());
        let mut segment = Segment::default();
        history.run(250);
        for record in &history.records {
            // The tag, or else the end, where the numbers are.
            let (rng, bits) = (&mut history.rng, record.len() * 8);
            let choices = [rng.usize(..8), rng.usize(bits.saturating_sub(200)..bits)];
            let damaged = flipped(record, rng.choice(choices).unwrap());
            let mut copy = copy_of(&shard);
            if replay(&mut Input(&damaged), &mut copy).is_err() {
                assert_eq!(observe::shard(&copy), observe::shard(&shard));
                refused += 1;
            } else {
                for (_, _, value, _) in history::keys(&copy) {
                    let loaded = segment.reload(value);
                    assert_eq!(observe::value(&loaded), observe::value(value));
                }
                accepted += 1;
            }
            replay_all(record, &mut shard).unwrap();
        }
    }
    assert!(refused > 100 && accepted > 100, "{refused} {accepted}");
}

#[test]
fn records_out_of_order_leave_a_state_that_can_be_saved_and_changed() {
    for seed in 40..46 {
        let (mut history, mut shard) = (History::new(seed), new_shard());
        history.run(600);
        history.rng.shuffle(&mut history.records);
        let results = history
            .records
            .iter()
            .map(|record| replay_all(record, &mut shard));
        assert!(results.filter(Result::is_err).count() > 0);
        history.shard = shard;
        history.run(100);
        for (_, _, value, _) in history::keys(&history.shard) {
            let loaded = Segment::default().reload(value);
            assert_eq!(
                observe::value(&loaded),
                observe::value(value),
                "seed {seed}"
            );
        }
    }
}
