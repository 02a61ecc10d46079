//! `kill -9` under load. Whatever a client was told or shown must hold after the restart.
//!
//! A workload is a [`Load`] in a file of its own, with keys of its own, and a line in [`loads`].

mod announcements;
mod archive;
mod capped;
mod delays;
mod groups;
mod jobs;
mod ladder;
mod ordered;
mod retries;
mod rules;
mod schedule;
mod scripts;
mod shuffle;
mod subscribers;
mod tallies;

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use fastrand::Rng;
use ringtide_tests::{Client, Reply, Server, alongside, in_parallel, wait_until};

use super::{THREAD_TOUR, folder, launch, seed, variable};

/// One turn of one client. It is repeated until the server dies.
type Actor<'a> = Box<dyn FnMut(&mut Client) -> io::Result<()> + Send + 'a>;

/// Some clients, and their notes of what the server has told them.
trait Load {
    fn actors(&mut self) -> Vec<Actor<'_>>;

    /// Holds the restarted server to the notes, and readies them for another round.
    fn verify(&mut self, client: &mut Client);
}

/// Sends the commands in one write, and returns the last reply.
fn exchange(client: &mut Client, commands: &[String]) -> io::Result<Reply> {
    client.try_send_all(commands)?;
    for _ in 1..commands.len() {
        client.try_read()?;
    }
    client.try_read()
}

fn transact(client: &mut Client, commands: &[String]) -> io::Result<Reply> {
    let all = [&["MULTI".to_owned()], commands, &["EXEC".to_owned()]].concat();
    exchange(client, &all)
}

/// A missing key counts as 0.
fn number(reply: &Reply) -> usize {
    if reply.is_null() {
        0
    } else {
        reply.text().parse().unwrap()
    }
}

fn list(client: &mut Client, key: &str) -> Vec<String> {
    let items = client.call(format!("LRANGE {key} 0 -1"));
    items
        .items()
        .iter()
        .map(|item| item.text().to_owned())
        .collect()
}

fn saver() -> Actor<'static> {
    Box::new(|client| {
        assert_eq!(client.try_call("SAVE")?.to_string(), "+OK");
        Ok(())
    })
}

/// Kills the server once each actor has had a turn, and all together have had `turns` more.
fn kill_under(server: &mut Server, actors: Vec<Actor>, turns: usize) {
    let clients: Vec<_> = actors.iter().map(|_| server.client()).collect();
    let (unstarted, taken) = (AtomicUsize::new(actors.len()), AtomicUsize::new(0));
    let is_doomed = AtomicBool::new(false);
    let act = |(mut actor, mut client): (Actor, Client), goes_on: &dyn Fn() -> bool| {
        actor(&mut client).expect("a first turn");
        unstarted.fetch_sub(1, SeqCst);
        while goes_on() {
            if let Err(error) = actor(&mut client) {
                let is_cut_off = !matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Other);
                return assert!(is_doomed.load(SeqCst) && is_cut_off, "{error}");
            }
            taken.fetch_add(1, SeqCst);
        }
    };
    alongside(
        |goes_on| in_parallel(actors.into_iter().zip(clients), |pair| act(pair, goes_on)),
        || {
            wait_until("all have had a turn", || unstarted.load(SeqCst) == 0);
            let goal = taken.load(SeqCst) + turns;
            wait_until("the load has run", || taken.load(SeqCst) >= goal);
            is_doomed.store(true, SeqCst);
            server.kill();
        },
    );
}

/// All of them run at once. The shuffles have databases 1, 2, 127 and 128, and the others share 0.
fn loads(client: &mut Client, random: &mut Rng) -> Vec<Box<dyn Load>> {
    vec![
        Box::new(capped::Capped::default()),
        Box::new(delays::Delays::default()),
        Box::new(groups::Groups::new(client)),
        Box::new(jobs::Jobs::default()),
        Box::new(ordered::Ordered::new(client)),
        Box::new(retries::Retries::new(client)),
        Box::new(rules::Rules::default()),
        Box::new(schedule::Schedule::new(client)),
        Box::new(scripts::Scripts::default()),
        Box::new(subscribers::Subscribers::default()),
        Box::new(tallies::Tallies::default()),
        Box::new(shuffle::Shuffle::new(random.u64(..), 1)),
        Box::new(shuffle::Shuffle::new(random.u64(..), 127)),
    ]
}

/// Those whose data can leave memory.
fn streams(client: &mut Client, random: &mut Rng) -> Vec<Box<dyn Load>> {
    vec![
        Box::new(groups::Groups::new(client)),
        Box::new(archive::Archive::new(client, random.fork())),
        Box::new(ordered::Ordered::new(client)),
        Box::new(capped::Capped::default()),
    ]
}

/// Alone, they keep the server busy with pipelines when the kill comes.
fn pipelines(_: &mut Client, _: &mut Rng) -> Vec<Box<dyn Load>> {
    vec![Box::new(ladder::Ladder::default())]
}

fn announced(_: &mut Client, _: &mut Rng) -> Vec<Box<dyn Load>> {
    vec![Box::new(announcements::Announcements::default())]
}

type Loads = fn(&mut Client, &mut Rng) -> Vec<Box<dyn Load>>;

/// One data folder, through a kill for each pair of thread counts.
fn kill_loop(policy: &str, seed: u64, loads: Loads, maxmemory: &str) {
    let launch = |threads, policy| {
        launch(threads, policy).flags(&["--maxmemory", maxmemory, "--databases", "129"])
    };
    let mut random = Rng::with_seed(seed);
    let mut server = launch(1, policy).start();
    let mut loads = loads(&mut server.client(), &mut random);
    for threads in THREAD_TOUR {
        let mut actors: Vec<_> = loads.iter_mut().flat_map(|load| load.actors()).collect();
        actors.extend(random.bool().then(saver));
        kill_under(&mut server, actors, random.usize(..800));
        let before = server.threads();
        println!("seed {seed}: from {before} threads to {threads}");
        let log_limit = random.choice(["16kb", "32mb"]).unwrap();
        let next = launch(threads, policy).flags(&["--auto-aof-rewrite-min-size", log_limit]);
        for _ in 0..random.u8(..3) {
            folder::interrupt_start(&mut server, next.clone(), random.usize(1..8));
        }
        server.restart_as(next);
        for load in &mut loads {
            load.verify(&mut server.client());
        }
    }
    server.kill();
    folder::check(&server, &[], 0);
}

fn seeds(first: u64) -> Range<u64> {
    first..first + variable("RINGTIDE_KILL_LOOPS", 1)
}

fn kill_loops(policy: &str, first_seed: u64) {
    seeds(first_seed).for_each(|seed| kill_loop(policy, seed, loads, "0"));
}

#[test]
fn nothing_acknowledged_is_lost_from_streams_larger_than_memory() {
    seeds(seed() + 3000).for_each(|seed| kill_loop("everysec", seed, streams, "12mb"));
}

#[test]
fn a_kill_keeps_a_prefix_of_a_pipeline() {
    seeds(seed() + 4000).for_each(|seed| kill_loop("everysec", seed, pipelines, "0"));
}

#[test]
fn no_announced_entry_is_lost() {
    seeds(seed() + 5000).for_each(|seed| kill_loop("everysec", seed, announced, "0"));
}

#[test]
fn nothing_acknowledged_is_lost_under_always() {
    kill_loops("always", seed());
}

#[test]
fn nothing_acknowledged_is_lost_under_everysec() {
    kill_loops("everysec", seed() + 1000);
}

#[test]
fn nothing_acknowledged_is_lost_under_no() {
    kill_loops("no", seed() + 2000);
}
