//! Handovers, changes of membership, and what operators are shown.

use std::process;

use ringtide_tests::{Command, Endpoint, Group, Scraper, Site, alongside, binary, wait_until};

use super::ledger::{Ledger, is_refusal};
use super::{STEADY, steady};
use crate::top::run_top;

fn url(group: &Group, host: usize) -> String {
    format!("redis://127.0.0.1:{}", group.servers[host].port())
}

/// What `ringtide members` prints when it asks this host, or its complaint.
fn members(group: &Group, host: usize, words: &[&str]) -> Result<String, String> {
    let mut command = process::Command::new(binary());
    let output = command
        .args(["members", &url(group, host)])
        .args(words)
        .output()
        .unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

/// Starts a host that is no member yet, and gives its peer address.
fn start_spare(group: &mut Group) -> String {
    group.sites.push(Site::loopback());
    group.start_next(&[]);
    group.sites.last().unwrap().peer.clone()
}

fn forget(group: &mut Group, host: usize) {
    group.servers.remove(host);
    group.sites.remove(host);
}

#[test]
fn failover_goes_to_the_replica_that_is_named() {
    Ledger::run(&mut Group::start(3, &STEADY), |group, ledger| {
        for _ in 0..3 {
            let (old, mut client) = group.leader();
            let new = (old + 1) % 3;
            client.check(
                "FAILOVER TO 127.0.0.1 1",
                "-ERR FAILOVER target HOST and PORT is not a replica.",
            );
            client.check(
                format!("FAILOVER TO 127.0.0.1 {}", group.servers[new].port()),
                "+OK",
            );
            client.expect_close();
            assert_eq!(group.settle(), new);
            ledger.wait_for_progress();
        }
    });
}

#[test]
fn a_rolling_restart_answers_every_request_that_took_effect() {
    let mut group = Group::start(3, &["--election-timeout-ms", "3000"]);
    let hosts = group.endpoints();
    let count = |is_running: &(dyn Fn() -> bool + Sync)| {
        let mut count = 0;
        while is_running() {
            let (_, mut client) = Endpoint::find_leader(&hosts);
            while is_running() && client.try_send_all(["INCR count"; 4]).is_ok() {
                for reply in (0..4)
                    .map_while(|_| client.try_read().ok())
                    .filter(|it| !is_refusal(it))
                {
                    count += 1;
                    assert_eq!(
                        reply.integer(),
                        count,
                        "a request took effect without a reply"
                    );
                }
            }
        }
        count
    };
    let (count, ()) = alongside(count, || {
        for uses_signal in [true, false, true] {
            let (leader, mut client) = group.leader();
            let before = client.call("GET count");
            wait_until("writes go on", || client.call("GET count") != before);
            match uses_signal {
                true => group.servers[leader].signal(libc::SIGTERM),
                false => client.send("SHUTDOWN"),
            }
            assert!(group.servers[leader].wait_for_exit().success());
            // The host has left only once another leads, so nobody waits for an election.
            let roles = group
                .others(leader)
                .into_iter()
                .map(|it| group.client(it).call("MEMBERS LIST"));
            assert_eq!(roles.filter(|it| it[1].text() == "leader").count(), 1);
            group.restart(leader);
            group.settle();
        }
    });
    group
        .leader()
        .1
        .check("GET count", &format!(r#""{count}""#));
}

#[test]
fn hosts_are_added_replaced_and_removed_under_load() {
    let mut group = Group::start(3, &STEADY);
    let (leader, _) = group.leader();
    let replica = (leader + 1) % 3;
    let list = members(&group, replica, &[]).unwrap();
    assert_eq!(
        ["leader", "follower", " up "].map(|it| list.matches(it).count()),
        [1, 2, 3],
        "{list}"
    );
    let complaint = members(&group, replica, &["remove", "127.0.0.1:1"]).unwrap_err();
    assert!(
        complaint.contains("127.0.0.1:1 is not a member"),
        "{complaint}"
    );

    Ledger::run(&mut group, |group, ledger| {
        let fourth = start_spare(group);
        let list = members(group, replica, &["add", &fourth]).unwrap();
        assert_eq!(list.matches("follower").count(), 3, "{list}");
        ledger.wait_for_progress();

        let (dead, fifth) = (group.sites[replica].peer.clone(), start_spare(group));
        group.servers[replica].kill();
        let list = members(group, leader, &["replace", &dead, &fifth]).unwrap();
        assert!(list.contains(&fifth) && !list.contains(&dead), "{list}");
        ledger.wait_for_progress();

        let list = members(group, leader, &["remove", &fourth]).unwrap();
        assert!(!list.contains(&fourth), "{list}");
        forget(group, 3);
        forget(group, replica);
    });
}

#[test]
fn the_leader_can_be_removed() {
    let mut group = Group::start(3, &STEADY);
    let (leader, mut client) = group.leader();
    client.check("SET a 1", "+OK");
    let peer = group.sites[leader].peer.clone();
    let list = members(&group, leader, &["remove", &peer]).unwrap();
    assert!(!list.contains(&peer), "{list}");
    forget(&mut group, leader);
    group.settle();
    group.leader().1.check("INCR a", ":2");
}

#[test]
fn a_new_host_catches_up_under_load_on_more_data_than_its_memory() {
    let mut group = Group::start(3, &steady(&["--maxmemory", "24mb"]));
    let (leader, mut client) = group.leader();
    let mut random = fastrand::Rng::with_seed(1);
    let body = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(1 << 20));
    for _ in 0..32 {
        let entries = body
            .chunks(16 << 10)
            .map(|it| Command::from("XADD archive * body").arg(it));
        for reply in client.pipeline(entries) {
            assert!(!reply.is_error(), "{reply}");
        }
    }
    let sample = "XRANGE archive - + COUNT 3";
    let (first, length) = (client.call(sample), client.call("XLEN archive"));
    Ledger::run(&mut group, |group, _| {
        let new = start_spare(group);
        members(group, leader, &["add", &new]).unwrap();
        let mut replica = group.client(3);
        wait_until("all is applied", || replica.call("XLEN archive") == length);
        assert!(replica.call(sample) == first);
        assert!(replica.info("persistence", "cold_bytes") > 8 << 20);
        client.check("DEL archive", ":1");
    });
}

#[test]
fn a_host_without_a_majority_says_so_everywhere() {
    let mut group = Group::start(3, &["--metrics-port", Group::SPARE_PORT]);
    let (last, _) = group.leader();
    let scraper = Scraper::at(group.sites[last].spare_port);
    wait_until("it is healthy", || scraper.request("GET /healthz").0 == 200);
    let figures = scraper.scrape();
    assert!(figures["replication_term"] >= 1.0 && figures["replication_elections_total"] >= 1.0);
    assert_eq!(
        figures
            .keys()
            .filter(|it| it.starts_with("replication_member_up{"))
            .count(),
        3
    );

    for host in group.others(last) {
        group.servers[host].kill();
    }
    let why = "this host cannot reach a majority of its group";
    wait_until("it is unhealthy", || {
        scraper.request("GET /healthz") == (503, format!("{why}\n"))
    });
    wait_until("it refuses writes", || {
        let reply = group.client(last).try_call("SET a b");
        reply.is_ok_and(|it| it.matches(&format!("-READONLY ...({why})")))
    });
    assert_eq!(scraper.request("GET /livez").0, 200);
    assert_eq!(scraper.scrape()["replication_has_majority"], 0.0);
    assert!(members(&group, last, &[]).unwrap().contains(why));
    assert!(
        members(&group, last, &["add", "127.0.0.1:1"])
            .unwrap_err()
            .contains(why)
    );
    let top = run_top(&[&url(&group, last)]).unwrap();
    assert!(
        top.contains("NO MAJORITY") && top.contains(&group.sites[0].peer),
        "{top}"
    );

    group.restart((last + 1) % 3);
    wait_until("it is healthy", || scraper.request("GET /healthz").0 == 200);
}
