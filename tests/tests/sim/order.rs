//! One order across shards: whole histories, what a crash keeps of them, and what messages tell.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use ringtide_engine::SyncPolicy;
use ringtide_tests::cases::{self, Step};
use ringtide_tests::key_on;

use crate::client::{Connection, Outcome};
use crate::disk::Disk;
use crate::policy_of;
use crate::seeds::for_each_seed;
use crate::story::{Story, boot, play, play_among, random_config};
use crate::workloads::{Announcements, Histories};
use crate::world::{End, Fate, MILLISECOND, SECOND, Sim};

const THREAD_COUNTS: &[usize] = &[1, 2, 2, 2, 3, 3, 4, 4, 5, 8, 16, 32];

/// Counts the audits that found an order, and those that gave up.
#[derive(Default)]
pub struct Verdicts([AtomicUsize; 2]);

impl Verdicts {
    pub fn add(&self, histories: &Histories) {
        self.0[usize::from(histories.is_explained.get())].fetch_add(1, Relaxed);
    }

    pub fn assert_conclusive(self) {
        let [open, explained] = self.0.map(AtomicUsize::into_inner);
        assert!(
            open <= 1 + explained / 20,
            "{open} searches gave up, and {explained} did not"
        );
    }
}

/// Has the clients work until a kill at a bad moment, which may come with a power cut.
fn crash_and_restart(story: &mut Story, rounds: usize) {
    let (random, policy) = (&mut story.random, story.config.appendfsync);
    let fate = match random.u8(..3) {
        0 => Fate::KillAtStep(random.u64(1..300) * (4 + story.config.threads as u64)),
        1 => Fate::KillAtDiskStep(random.u64(..60)),
        _ => Fate::KillAfterSend(random.u64(1..40)),
    };
    story.work(rounds, fate, false);
    let (mut disk, config) = (story.stop(), story.next_config(policy));
    let has_power_cut = policy == SyncPolicy::Always && story.random.u8(..3) > 0;
    if has_power_cut {
        disk.cut_power(&mut story.random);
    }
    story.restart(disk, config, has_power_cut);
}

#[test]
fn one_order_explains_all_that_pipelining_clients_see() {
    let verdicts = Verdicts::default();
    for_each_seed(150, |seed| {
        let histories = Rc::new(Histories::new(seed));
        let policy = (seed % 3 == 0).then(|| policy_of(seed / 3));
        let mut story = Story::among(THREAD_COUNTS, seed, policy, |_| vec![histories.clone()]);
        story.work(10, Fate::None, false);
        let data = story.rest().expect("the server runs");
        story.audit(&data, u64::MAX);
        verdicts.add(&histories);
    });
    verdicts.assert_conclusive();
}

#[test]
fn a_crash_keeps_a_prefix_of_that_order_with_all_that_was_seen() {
    let verdicts = Verdicts::default();
    for_each_seed(40, |seed| {
        let histories = Rc::new(Histories::new(seed));
        let policy = Some(policy_of(seed % 5));
        let mut story = Story::among(THREAD_COUNTS, seed, policy, |_| vec![histories.clone()]);
        for _ in 0..4 {
            crash_and_restart(&mut story, 6);
            verdicts.add(&histories);
        }
    });
    verdicts.assert_conclusive();
}

#[test]
fn a_power_cut_keeps_a_prefix_of_answered_writes_that_were_not_synced() {
    const CORES: usize = 3;
    for_each_seed(24, |seed| {
        let mut random = Rng::with_seed(seed);
        let policy = [SyncPolicy::EverySecond, SyncPolicy::No][seed as usize % 2];
        let mut config = random_config(&mut random, &[CORES], Some(policy));
        config.maxmemory = 0;
        let keys = [0, 1, 2].map(|shard| key_on(shard, CORES, "count"));
        let sim = boot(&config, Disk::default(), &mut random).expect("an empty folder is fine");
        let (own, written) = (sim.clone(), keys.clone());
        sim.spawn("writer", async move {
            let mut connection = Connection::open(&own)?;
            for key in written.iter().cycle().take(60) {
                connection.call(format!("INCR {key}")).await?;
            }
            own.world().die(End::Killed);
            Ok(())
        });
        sim.run();
        let mut disk = std::mem::take(&mut sim.world().disk);
        disk.cut_power(&mut random);
        let sim = boot(&config, disk, &mut random).expect("it starts again");
        let own = sim.clone();
        sim.spawn("reader", async move {
            let (mut connection, mut counts) = (Connection::open(&own)?, Vec::new());
            for key in keys {
                counts.push(connection.call(format!("INCRBY {key} 0")).await?.integer());
            }
            let is_prefix = counts.is_sorted_by(|a, b| a >= b) && counts[0] <= counts[2] + 1;
            assert!(is_prefix, "the counts are {counts:?}");
            Ok(())
        });
        sim.run();
    });
}

#[test]
fn an_announced_entry_can_be_read_and_survives_a_crash() {
    for_each_seed(24, |seed| {
        let policy = Some(policy_of(seed % 5));
        let mut story = Story::among(THREAD_COUNTS, seed, policy, |sim| {
            vec![Rc::new(Announcements::new(sim))]
        });
        (0..4).for_each(|_| crash_and_restart(&mut story, 6));
    });
}

#[test]
fn a_stuck_disk_holds_back_only_the_messages_that_follow_a_write() {
    for_each_seed(30, |seed| {
        play(seed, Some(SyncPolicy::Always), async |sim| {
            let open = || Connection::open(sim);
            let (mut writer, mut other) = (open()?, open()?);
            let (mut of_orders, mut of_quotes) = (open()?, open()?);
            of_orders.call("SUBSCRIBE orders").await?;
            of_quotes.call("SUBSCRIBE quotes").await?;
            let end_ns = sim.world().now_ns + 30 * SECOND;
            sim.world().faults.stuck_until_ns = end_ns;
            writer.send(format!("SET {} 1", sim.new_key("written")));
            writer.send("PUBLISH orders written");
            sim.pause(MILLISECOND).await;
            other.send("PUBLISH quotes free");
            other.expect(":1").await?;
            of_quotes.expect(r#"["message" "quotes" "free"]"#).await?;
            assert!(
                sim.world().now_ns < end_ns,
                "a publisher waited for another's write"
            );
            of_orders
                .expect(r#"["message" "orders" "written"]"#)
                .await?;
            assert!(sim.world().now_ns >= end_ns, "a message overtook its write");
            Ok(())
        });
    });
}

#[test]
fn a_frozen_core_holds_back_only_the_clients_that_need_it() {
    const CORES: usize = 3;
    /// More than a ring holds.
    const BATCHES: usize = 80;
    for_each_seed(12, |seed| {
        play_among(&[CORES], seed, None, async |sim| {
            let [near, far, frozen] = [0, 1, 2].map(|shard| key_on(shard, CORES, "key"));
            let open = || Connection::open_on(sim, Some(0));
            let (mut needy, mut other) = (open()?, open()?);
            let end_ns = sim.world().now_ns + 50 * SECOND;
            sim.world().freeze(2, end_ns);
            for _ in 0..BATCHES {
                needy.send(format!("INCR {frozen}"));
                sim.sleep(MILLISECOND).await;
            }
            for command in [
                format!("SET {near} 1"),
                format!("SET {far} 1"),
                format!("MSET {near} 2 {far} 2"),
                format!("RENAME {near} {far}"),
                "SCAN 0".to_owned(),
            ] {
                assert!(!other.call(&command).await?.is_error());
                assert!(
                    sim.world().now_ns < end_ns,
                    "{command} waited for the frozen core"
                );
            }
            for count in 1..=BATCHES {
                needy.expect(format!(":{count}")).await?;
            }
            Ok(())
        });
    });
}

#[test]
fn a_command_that_comes_late_does_not_run_under_an_earlier_lock() {
    const CORES: usize = 4;
    for_each_seed(12, |seed| {
        play_among(&[CORES], seed, None, async |sim| {
            let [lent, frozen, free] = [1, 2, 3].map(|shard| key_on(shard, CORES, "key"));
            let open = |core| Connection::open_on(sim, Some(core));
            let (mut locker, mut writer, mut reader) = (open(0)?, open(3)?, open(3)?);
            // With notifications, `MSET` would wait for a lock too.
            locker.send_words(&["CONFIG", "SET", "notify-keyspace-events", ""]);
            locker.expect("+OK").await?;
            locker.call(format!("SET {lent} old")).await?;
            let end_ns = sim.world().now_ns + 50 * SECOND;
            sim.world().freeze(2, end_ns);
            locker.send(format!("RENAME {lent} {frozen}"));
            sim.sleep(10 * SECOND).await;
            writer.send(format!("MSET {lent} new {free} new"));
            while !reader
                .call(format!("GET {free}"))
                .await?
                .matches(r#""new""#)
            {}
            assert!(sim.world().now_ns < end_ns, "the lock has not waited");
            locker.send(format!("GET {lent}"));
            locker.expect("+OK").await?;
            locker.expect(r#""new""#).await
        });
    });
}

#[test]
fn all_that_a_client_sent_before_it_closed_takes_effect() {
    for_each_seed(30, |seed| {
        play(seed, None, async |sim| {
            let (mut writer, mut reader) = (Connection::open(sim)?, Connection::open(sim)?);
            let [a, b, last] = ["a", "b", "last"].map(|stem| sim.new_key(stem));
            writer.send(format!("RPUSH {a} 1 2"));
            writer.send(format!("LMOVE {a} {b} LEFT LEFT"));
            writer.send_transaction(&[format!("RPUSH {a} 3"), format!("RPUSH {b} 4")]);
            writer.send(format!("RPUSH {last} 5"));
            writer.finish();
            reader.call(format!("BLPOP {last} 0")).await?;
            reader.send(format!("LRANGE {a} 0 -1"));
            reader.send(format!("LRANGE {b} 0 -1"));
            reader.expect(r#"["2" "3"]"#).await?;
            reader.expect(r#"["1" "4"]"#).await
        });
    });
}

/// Plays one of the conversations that the tests over sockets also play.
async fn converse(sim: &Sim, conversation: &cases::Conversation) -> Outcome {
    let (mut observer, title) = (Connection::open(sim)?, &conversation.title);
    // Each with whether it is about to block.
    let mut speakers: BTreeMap<char, (Connection, bool)> = BTreeMap::new();
    for step in &conversation.steps {
        match step {
            Step::Send(name, commands) => {
                let blocked = speakers.values().filter(|speaker| speaker.1).count();
                let figure = format!("\nblocked_clients:{blocked}\r");
                while !observer
                    .call("INFO clients")
                    .await?
                    .text()
                    .contains(&figure)
                {}
                if !speakers.contains_key(name) {
                    speakers.insert(*name, (Connection::open(sim)?, false));
                }
                let (connection, blocks) = speakers.get_mut(name).expect("it is connected");
                *blocks = commands[0].may_block();
                if sim.one_in(2) {
                    sim.world().stall_a_core(MILLISECOND);
                }
                commands
                    .iter()
                    .for_each(|it| connection.send(it.to_string()));
            }
            Step::Expect(name, pattern) => {
                let (connection, blocks) = speakers.get_mut(name).expect("it has spoken");
                let reply = connection.read().await?;
                assert!(
                    reply.matches(pattern),
                    "{title}: wanted {name}< {pattern}, got {reply}"
                );
                *blocks = false;
            }
            Step::Sleep(time) => sim.sleep(time.as_nanos() as u64).await,
        }
    }
    Ok(())
}

#[test]
fn wakes_messages_and_notifications_come_in_the_order_of_redis() {
    let conversations = cases::parse(include_str!("../../cases/order.txt")).leak();
    for_each_seed(12 * conversations.len() as u64, |seed| {
        let conversation = &conversations[seed as usize % conversations.len()];
        let policy = (seed % 5 < 2).then_some(SyncPolicy::Always);
        play(seed, policy, async move |sim| {
            converse(sim, conversation).await
        });
    });
}
