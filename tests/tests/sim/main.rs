//! The simulator: one thread and one seed drive the engine's cores, their clients and a disk.

mod client;
mod disk;
mod dump;
mod group;
mod guards;
mod inode;
mod order;
mod seeds;
mod story;
mod workloads;
mod world;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use std::rc::Rc;

use fastrand::Rng;
use ringtide_engine::{StorageError, SyncPolicy};

use crate::dump::Dump;
use crate::seeds::for_each_seed;
use crate::story::{Story, boot, kill_start};
use crate::workloads::{Following, LastValues, Precedence};
use crate::world::{Fate, Faults, MILLISECOND, SECOND};

const POLICIES: [SyncPolicy; 3] = [SyncPolicy::Always, SyncPolicy::EverySecond, SyncPolicy::No];

fn policy_of(seed: u64) -> SyncPolicy {
    POLICIES[seed as usize % POLICIES.len()]
}

#[test]
fn every_interleaving_keeps_the_promises() {
    for_each_seed(100, |seed| {
        let mut story = Story::begin(seed, None, workloads::all);
        story.work(16, Fate::None, seed % 8 == 0);
        let data = story.rest().expect("the server runs");
        story.audit(&data, u64::MAX);
    });
}

#[test]
fn what_must_wait_for_an_earlier_write_waits_for_a_stalled_core() {
    for_each_seed(40, |seed| {
        let mut story = Story::begin(seed, None, |_| vec![Rc::new(Precedence)]);
        story.work(16, Fate::None, false);
    });
}

fn random_faults(random: &mut Rng, now_ns: u64) -> Faults {
    let mut faults = Faults::default();
    match random.u8(..6) {
        0 | 1 => {
            let start_ns = now_ns + (random.u64(..100 * MILLISECOND) >> random.u8(..10));
            faults.full_ns = start_ns..start_ns + (random.u64(..SECOND) >> random.u8(..8));
            faults.ignores_reserves = random.bool();
        }
        2 => faults.broken_step = Some(random.u64(..200)),
        3 => faults.may_exceed_memory = true,
        _ => {}
    }
    faults
}

/// One run under load, its end, and the start of the next.
fn live_and_restart(story: &mut Story) {
    let random = &mut story.random;
    let fate = match random.u8(..6) {
        0 | 1 => Fate::KillAtStep(random.u64(1..8000)),
        2 => Fate::KillAtDiskStep(random.u64(..200)),
        3 => Fate::ShutDownAtStep(random.u64(1..8000)),
        _ => Fate::None,
    };
    let now_ns = story.sim.world().now_ns;
    story.sim.world().faults = random_faults(random, now_ns);
    let has_flood = random.u8(..12) == 0;
    story.work(8, fate, has_flood);
    let mut wanted = None;
    match fate {
        Fate::None => wanted = story.rest(),
        Fate::ShutDownAtStep(_) => story.shut_down(),
        _ => {}
    }
    let (mut disk, mut had_power_cut) = (story.stop(), false);
    let policy = policy_of(story.random.u64(..));
    let config = loop {
        if story.random.bool() {
            disk.cut_power(&mut story.random);
            had_power_cut = true;
        }
        let (config, steps) = (story.next_config(policy), story.random.u64(..60));
        match story
            .random
            .bool()
            .then(|| kill_start(&config, disk.clone(), steps))
            .flatten()
        {
            Some(left) => disk = left,
            None => break config,
        }
    };
    let may_lose = had_power_cut && story.config.appendfsync == SyncPolicy::No;
    let data = story.restart(disk, config, had_power_cut);
    if let Some(wanted) = wanted.filter(|_| !may_lose) {
        data.assert_same(&wanted, "after a restart");
    }
}

#[test]
fn crashes_and_a_failing_disk_lose_nothing_that_was_promised() {
    for_each_seed(40, |seed| {
        let mut story = Story::begin(seed, Some(policy_of(seed)), workloads::all);
        (0..4).for_each(|_| live_and_restart(&mut story));
    });
}

#[test]
fn a_follower_neither_skips_nor_repeats_a_command_of_its_master() {
    for_each_seed(12, |seed| {
        let policy = Some(policy_of(seed));
        let mut story = Story::begin(seed, policy, |sim| vec![Rc::new(Following::new(sim))]);
        (0..4).for_each(|_| live_and_restart(&mut story));
    });
}

#[test]
fn streams_on_disk_keep_the_promises() {
    let read_count = AtomicUsize::new(0);
    for_each_seed(12, |seed| {
        let mut story = Story::begin(seed, Some(policy_of(seed)), workloads::of_streams);
        for _ in 0..4 {
            let mut config = story.next_config(policy_of(seed));
            (config.maxmemory, config.stream_node_max_entries) = (256, 2);
            let disk = story.stop();
            story.restart(disk, config, false);
            story.sim.world().faults.may_exceed_memory = story.random.bool();
            story.work(8, Fate::None, false);
            read_count.fetch_add(story.sim.world().read_count(), Relaxed);
        }
    });
    assert!(read_count.into_inner() > 0, "no block was read back");
}

#[test]
fn a_crash_at_any_step_of_the_log_or_a_checkpoint_is_recovered() {
    for_each_seed(3, |seed| {
        for step in 0.. {
            let mut is_over = false;
            for has_power_cut in [false, true] {
                let mut story = Story::begin(seed, Some(policy_of(seed)), workloads::durable);
                story.save_soon();
                story.work(2, Fate::KillAtDiskStep(step), false);
                is_over = !story.sim.is_down();
                story.random = Rng::with_seed(story.random.u64(..) ^ step);
                let (mut disk, config) = (story.stop(), story.next_config(policy_of(seed)));
                if has_power_cut {
                    disk.cut_power(&mut story.random);
                }
                story.restart(disk, config, has_power_cut);
            }
            if is_over {
                break;
            }
        }
    });
}

#[test]
fn a_kill_right_after_a_reply_loses_nothing_that_it_showed() {
    for_each_seed(30, |seed| {
        let mut story = Story::begin(seed, Some(policy_of(seed)), workloads::durable);
        for _ in 0..6 {
            let fate = Fate::KillAfterSend(story.random.u64(1..40));
            story.work(4, fate, false);
            let (mut disk, config) = (story.stop(), story.next_config(policy_of(seed)));
            let has_power_cut = policy_of(seed) == SyncPolicy::Always;
            if has_power_cut {
                disk.cut_power(&mut story.random);
            }
            story.restart(disk, config, has_power_cut);
        }
    });
}

#[test]
fn a_last_value_is_shown_only_when_the_write_before_it_is_safe() {
    for_each_seed(20, |seed| {
        let policy = SyncPolicy::Always;
        let mut story = Story::begin(seed, Some(policy), |sim| {
            vec![Rc::new(LastValues::new(sim))]
        });
        for _ in 0..4 {
            let fate = Fate::KillAfterSend(story.random.u64(1..60));
            story.work(6, fate, false);
            let (mut disk, config) = (story.stop(), story.next_config(policy));
            disk.cut_power(&mut story.random);
            story.restart(disk, config, true);
        }
    });
}

#[test]
fn a_start_can_be_killed_at_any_step() {
    for_each_seed(6, |seed| {
        let mut story = Story::begin(seed, Some(policy_of(seed)), workloads::durable);
        let fate = Fate::KillAtDiskStep(story.random.u64(..80));
        story.work(4, fate, false);
        let (mut disk, config) = (story.stop(), story.next_config(policy_of(seed)));
        // From here on all is synced, so that no later power cut may change the data.
        disk.cut_power(&mut story.random);
        let wanted = story.restart(disk.clone(), config.clone(), true);
        for (step, mut left) in
            (0..).map_while(|step| Some((step, kill_start(&config, disk.clone(), step)?)))
        {
            for when in ["a kill", "a power cut"] {
                let next = story.next_config(policy_of(seed));
                let sim = boot(&next, left.clone(), &mut story.random);
                let when = format!("after {when} at step {step} of a start");
                let sim = sim.unwrap_or_else(|error| panic!("{when}: {error}"));
                Dump::take(&sim).assert_same(&wanted, &when);
                left.cut_power(&mut story.random);
            }
        }
    });
}

#[test]
fn a_flipped_bit_is_refused_by_file_and_offset_or_changes_nothing() {
    for_each_seed(6, |seed| {
        let mut story = Story::begin(seed, Some(policy_of(seed)), workloads::durable);
        story.work(6, Fate::None, false);
        let wanted = story.rest().expect("the server runs");
        if story.config.appendfsync == SyncPolicy::No || story.random.bool() {
            story.shut_down();
        }
        let (disk, mut refusals) = (story.stop(), 0);
        for (file, bytes) in disk.files() {
            // A log ends in its reserve of zeros.
            let used_len = bytes
                .iter()
                .rposition(|&byte| byte != 0)
                .map_or(0, |last| last + 1);
            for _ in 0..used_len.min(8) {
                let (mut damaged, offset) = (disk.clone(), story.random.usize(..used_len));
                damaged.flip(file, offset, story.random.u8(..8));
                let when = format!("with a flipped bit at {offset} of {file}");
                match boot(
                    &story.next_config(policy_of(seed)),
                    damaged,
                    &mut story.random,
                ) {
                    Ok(sim) => Dump::take(&sim).assert_same(&wanted, &when),
                    Err(StorageError::Damaged(damage)) => {
                        assert!(
                            damage.file == file && damage.offset <= offset as u64,
                            "{when}: {damage}"
                        );
                        refusals += 1;
                    }
                    Err(error) => panic!("{when}: {error}"),
                }
            }
        }
        assert!(refusals > 0, "no flipped bit was noticed");
    });
}

#[test]
fn a_seed_replays_step_for_step() {
    for_each_seed(4, |seed| {
        let play = || {
            let mut story = Story::begin(seed, Some(policy_of(seed)), workloads::all);
            (0..2).for_each(|_| live_and_restart(&mut story));
            story.work(8, Fate::None, false);
            let world = story.sim.world();
            (world.steps, world.now_ns, world.last_stamp)
        };
        assert_eq!(play(), play());
    });
}
