//! Settings that shut clients out, at the moments when they race with them.

use std::ops::Range;

use ringtide_engine::SyncPolicy;

use crate::client::Connection;
use crate::seeds::for_each_seed;
use crate::story::play;
use crate::world::{MILLISECOND, SECOND};

#[test]
fn a_connection_made_after_a_new_password_needs_it() {
    for_each_seed(40, |seed| {
        play(seed, None, async |sim| {
            let mut admin = Connection::open(sim)?;
            for _ in 0..20 {
                admin.send("CONFIG SET requirepass secret");
                admin.expect("+OK").await?;
                let mut stranger = Connection::open(sim)?;
                stranger.send("PING");
                stranger.expect("-NOAUTH Authentication required.").await?;
                admin.send_words(&["CONFIG", "SET", "requirepass", ""]);
                admin.expect("+OK").await?;
            }
            Ok(())
        });
    });
}

#[test]
fn timeout_spares_a_worker_whose_wait_has_just_ended() {
    /// The jobs come about when the cores look for idle clients.
    const PUSH_NS: Range<u64> = 3 * SECOND - MILLISECOND..3 * SECOND + MILLISECOND;
    for_each_seed(40, |seed| {
        play(seed, Some(SyncPolicy::Always), async |sim| {
            let mut workers = Vec::new();
            for _ in 0..4 {
                let (mut worker, key) = (Connection::open(sim)?, sim.new_key("jobs"));
                worker.send("CONFIG SET timeout 2");
                worker.send(format!("BLPOP {key} 0"));
                worker.expect("+OK").await?;
                workers.push((worker, key));
            }
            let (push_ns, now_ns) = {
                let mut world = sim.world();
                (world.random.u64(PUSH_NS), world.now_ns)
            };
            sim.sleep(push_ns.saturating_sub(now_ns)).await;
            let mut producer = Connection::open(sim)?;
            for (_, key) in &workers {
                producer.send(format!("RPUSH {key} job"));
            }
            for (worker, key) in &mut workers {
                worker.expect(format!(r#"["{key}" "job"]"#)).await?;
            }
            assert_eq!(workers[0].0.next().await, None, "an idle client stays");
            Ok(())
        });
    });
}

#[test]
fn a_right_that_was_taken_away_is_gone_on_every_core() {
    for_each_seed(20, |seed| {
        play(seed, None, async |sim| {
            let (mut admin, mut user) = (Connection::open(sim)?, Connection::open(sim)?);
            admin.call("ACL SETUSER inbox on nopass +@all").await?;
            user.call("AUTH inbox any").await?;
            for _ in 0..10 {
                let key = sim.new_key("jobs");
                admin.call("ACL SETUSER inbox allkeys").await?;
                user.send(format!("LLEN {key}"));
                user.expect(":0").await?;
                let is_early = sim.one_in(2);
                let pop = format!("BLPOP {key} 0");
                if is_early {
                    user.send(&pop);
                    sim.pause(50_000).await;
                }
                admin.call("ACL SETUSER inbox resetkeys").await?;
                if !is_early {
                    user.send(&pop);
                }
                admin.call(format!("RPUSH {key} job")).await?;
                user.expect("-NOPERM No permissions to access a key")
                    .await?;
                admin.send(format!("LLEN {key}"));
                admin.expect(":1").await?;
            }
            Ok(())
        });
    });
}

#[test]
fn a_slow_subscriber_is_dropped_without_a_gap_and_costs_the_others_nothing() {
    /// Far more than fits in a socket's window and under the limit.
    const MESSAGES: usize = 60;
    for_each_seed(20, |seed| {
        play(seed, None, async |sim| {
            let open = || Connection::open(sim);
            let (mut publisher, mut slow, mut quick) = (open()?, open()?, open()?);
            let limit = [
                "CONFIG",
                "SET",
                "client-output-buffer-limit",
                "pubsub 100kb 0 0",
            ];
            publisher.send_words(&limit);
            publisher.expect("+OK").await?;
            slow.call("SUBSCRIBE feed").await?;
            quick.call("SUBSCRIBE feed").await?;
            let mut payloads = Vec::new();
            for number in 0..MESSAGES {
                // A short message may fit where a long one did not.
                let len = [sim.pick(20_000..40_000), 1][number % 2];
                let payload = format!("{number}.{}", "x".repeat(len));
                publisher.call(format!("PUBLISH feed {payload}")).await?;
                assert!(quick.read().await?[2].text() == payload, "it lost {number}");
                payloads.push(payload);
            }
            let mut count = 0;
            while let Some(message) = slow.next().await {
                assert!(message[2].text() == payloads[count], "a gap at {count}");
                count += 1;
            }
            assert!(count < MESSAGES, "the limit did not hold");
            publisher.send("PUBLISH feed last");
            publisher.expect(":1").await
        });
    });
}
