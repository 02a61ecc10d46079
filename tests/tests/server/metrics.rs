//! `--metrics-port`: the figures are true, their number is bounded, and the manual lists them.

use std::collections::BTreeMap;

use ringtide_tests::{
    Client, Command, Group, Launch, Scraper, Server, THREAD_COUNTS, check_generated, in_parallel,
    reserve_port, wait_until,
};

use crate::following::master::{Master, small_dump};

fn at_each_thread_count(flags: &[&str], test: impl Fn(&Server, &Scraper)) {
    for threads in THREAD_COUNTS {
        let (server, scraper) = Scraper::start(Launch::ringtide(threads).flags(flags));
        test(&server, &scraper);
    }
}

fn add_entries(client: &mut Client, stream: &str, count: usize) {
    client.pipeline((1..=count).map(|id| format!("XADD {stream} {id}-0 job {id}")));
}

fn series_of(all: &BTreeMap<String, f64>, metric: &str) -> Vec<f64> {
    let start = format!("{metric}{{");
    let found = all.iter().filter(|(series, _)| series.starts_with(&start));
    found.map(|(_, value)| *value).collect()
}

#[test]
fn lag_is_exact_where_xinfo_cannot_tell_it() {
    at_each_thread_count(&[], |server, scraper| {
        let mut client = server.client();
        client.check("SELECT 3", "+OK");
        add_entries(&mut client, "jobs", 5);
        client.check("XGROUP CREATE jobs workers 0", "+OK");
        client.call("XREADGROUP GROUP workers ann COUNT 2 STREAMS jobs >");
        client.check("XDEL jobs 4-0", ":1");
        client.check("XINFO GROUPS jobs", r#"..."lag" $-1..."#);

        let all = scraper.scrape();
        let group = |name| all[&format!(r#"group_{name}{{db="3",stream="jobs",group="workers"}}"#)];
        assert_eq!(["lag", "pending", "consumers"].map(group), [2.0, 2.0, 1.0]);
        // The ID 1-0 dates from 1970, and its delivery from this test.
        assert!(group("oldest_pending_age_seconds") > 1e9);
        assert!(group("longest_idle_seconds") < 1e3);
        assert_eq!(all[r#"stream_length{db="3",stream="jobs"}"#], 4.0);

        client.check("XACK jobs workers 1-0 2-0", ":2");
        let all = scraper.scrape();
        assert_eq!(series_of(&all, "group_oldest_pending_age_seconds"), [0.0]);
    });
}

#[test]
fn lag_is_what_a_read_would_bring_after_any_deletions_trims_and_moves() {
    at_each_thread_count(&["--stream-node-max-entries", "7"], |server, scraper| {
        let mut random = fastrand::Rng::with_seed(server.threads() as u64);
        let mut client = server.client();
        add_entries(&mut client, "jobs", 400);
        client.check("XGROUP CREATE jobs workers 0", "+OK");
        for round in 0..20 {
            let position = random.usize(..420);
            client.pipeline((0..15).map(|_| format!("XDEL jobs {}", random.usize(1..=400))));
            client.check(format!("XTRIM jobs MINID {}", round * 5), ":?");
            client.check(format!("XGROUP SETID jobs workers {position}"), "+OK");
            let lag = series_of(&scraper.scrape(), "group_lag");
            let read = client.call("XREADGROUP GROUP workers ann NOACK STREAMS jobs >");
            let unread = match read.is_null() {
                true => 0,
                false => read[0][1].items().len(),
            };
            assert_eq!(lag, [unread as f64], "after {position}");
        }
    });
}

#[test]
fn lag_is_exact_on_blocks_that_are_on_disk_alone_and_reads_none() {
    let launch = Launch::ringtide(2).flags(&["--stream-node-max-entries", "10"]);
    let (mut server, scraper) = Scraper::start(launch.clone());
    let mut client = server.client();
    add_entries(&mut client, "jobs", 100);
    client.pipeline([
        "XGROUP CREATE jobs workers 13",
        "XDEL jobs 12 15 50",
        "SAVE",
    ]);
    let port = scraper.port.to_string();
    server.restart_as(launch.flags(&["--metrics-port", &port, "--maxmemory", "1"]));
    let all = scraper.scrape();
    assert_eq!(series_of(&all, "group_lag"), [85.0]);
    assert!(all["cold_bytes"] > 0.0);
    assert_eq!(all["cold_read_bytes_total"], 0.0);

    let mut client = server.client();
    client.call("XRANGE jobs - +");
    let all = scraper.scrape();
    for (metric, field) in [
        ("cold_bytes", "cold_bytes"),
        ("cold_read_bytes_total", "cold_read_bytes"),
        ("cold_read_errors_total", "cold_read_errors"),
        ("cold_held_writes_total", "cold_held_writes"),
    ] {
        assert_eq!(all[metric], client.info("persistence", field) as f64);
    }
}

#[test]
fn any_name_stays_inside_its_label_and_apart_from_the_others() {
    let (server, scraper) = Scraper::start(Launch::ringtide(2));
    let long = |end: &[u8]| [&[b'a'; 5000][..], end].concat();
    let names: [&[u8]; 7] = [
        b"",
        b"\"} 1\nup{a=\"",
        b"\xff",
        b"\xfe",
        br"\xff",
        &long(b"1"),
        &long(b"2"),
    ];
    for name in names {
        let create = Command::from("XGROUP CREATE").arg(name).arg(name);
        server
            .client()
            .check(create.arg("0").arg("MKSTREAM"), "+OK");
    }
    let all = scraper.scrape();
    assert_eq!(series_of(&all, "group_lag").len(), names.len());
    assert!(all.contains_key(r#"stream_length{db="0",stream="\"} 1\\nup{a=\""}"#));
    assert!(all.keys().all(|series| series.len() < 600));
}

#[test]
fn beyond_the_limits_the_longest_streams_and_the_groups_furthest_behind_are_kept() {
    let flags = ["--metrics-max-streams", "2", "--metrics-max-groups", "3"];
    at_each_thread_count(&flags, |server, scraper| {
        let mut client = server.client();
        // Enough for a walk to stop both between streams and inside one.
        client.pipeline((0..1000).map(|n| format!("XGROUP CREATE empty{n} g 0 MKSTREAM")));
        client.pipeline((0..1000).map(|n| format!("XGROUP CREATE empty0 g{n} 0")));
        for length in 1..=5 {
            add_entries(&mut client, &format!("jobs{length}"), length);
            client.check(format!("XGROUP CREATE jobs{length} workers 0"), "+OK");
        }
        let all = scraper.scrape();
        assert_eq!(series_of(&all, "stream_length"), [4.0, 5.0]);
        assert_eq!(series_of(&all, "group_lag"), [3.0, 4.0, 5.0]);
        assert_eq!([all["streams"], all["streams_omitted"]], [1005.0, 1003.0]);
        assert_eq!([all["groups"], all["groups_omitted"]], [2005.0, 2002.0]);

        client.check("CONFIG SET metrics-max-groups 0", "+OK");
        assert!(series_of(&scraper.scrape(), "group_lag").is_empty());
    });
}

#[test]
fn counters_and_histograms_add_up_over_the_cores() {
    at_each_thread_count(&["--appendfsync", "always"], |server, scraper| {
        let mut client = server.client();
        for shard in 0..server.threads() {
            add_entries(&mut client, &server.key_on(shard, "jobs"), 10);
        }
        client.check(format!("GET {}", server.key_on(1, "jobs")), "-WRONGTYPE...");
        let (all, added) = (scraper.scrape(), 10.0 * server.threads() as f64);
        for series in [
            r#"commands_total{command="xadd"}"#,
            r#"command_duration_seconds_count{command="xadd"}"#,
            r#"command_duration_seconds_bucket{command="xadd",le="+Inf"}"#,
        ] {
            assert_eq!(all[series], added, "{series}");
        }
        assert_eq!(all[r#"errors_total{code="WRONGTYPE"}"#], 1.0);
        assert_eq!(all[r#"commands_failed_total{command="get"}"#], 1.0);
        assert_eq!(all["clients"], 1.0);
        assert!(all["log_sync_duration_seconds_count"] >= server.threads() as f64);
        for metric in ["core_busy_seconds_total", "core_commands_total"] {
            let by_core = series_of(&all, metric);
            assert_eq!(by_core.len(), server.threads());
            assert!(by_core.iter().all(|value| *value > 0.0), "{metric}");
        }
        for metric in ["memory_used_bytes", "log_bytes", "disk_available_bytes"] {
            assert!(all[metric] > 0.0, "{metric}");
        }
    });
}

#[test]
fn a_subscriber_that_is_closed_for_not_reading_is_counted() {
    let flags = ["--client-output-buffer-limit", "pubsub 1mb 0 0"];
    at_each_thread_count(&flags, |server, scraper| {
        let (mut stalled, mut publisher) = (server.client(), server.client());
        stalled.call("SUBSCRIBE news");
        assert_eq!(scraper.scrape()["subscribers"], 1.0);
        let publish = Command::from("PUBLISH news").arg(vec![b'x'; 500_000]);
        wait_until("the subscriber is closed", || {
            publisher.call(publish.clone()).integer() == 0
        });
        assert_eq!(scraper.scrape()["dropped_subscribers_total"], 1.0);
    });
}

#[test]
fn each_group_has_its_own_retries_dead_letters_and_discards() {
    at_each_thread_count(&[], |server, scraper| {
        let mut client = server.client();
        add_entries(&mut client, "jobs", 2);
        for (group, limit) in [("a", "3 DEADLETTER dead"), ("b", "2 DISCARD")] {
            client.call(format!("XGROUP CREATE jobs {group} 0"));
            client.check(
                format!("XRETRY jobs {group} AFTER 1 MAXDELIVERIES {limit}"),
                "+OK",
            );
            wait_until("both entries are given up", || {
                client.call(format!("XREADGROUP GROUP {group} ann STREAMS jobs >"));
                client.call(format!("XPENDING jobs {group}"))[0].integer() == 0
            });
        }
        let all = scraper.scrape();
        let counts = ["retries", "dead_letters", "discards"];
        let counts = counts.map(|name| series_of(&all, &format!("group_{name}_total")));
        assert_eq!(counts, [[4.0, 2.0], [2.0, 0.0], [0.0, 2.0]]);
        client.check(
            "TOP",
            r#"..."retries" :4 "dead-letters" :2 "discards" :0..."#,
        );
    });
}

#[test]
fn a_stream_without_entries_shows_its_delayed_ones_beside_longer_streams() {
    at_each_thread_count(&["--metrics-max-streams", "1"], |server, scraper| {
        let mut client = server.client();
        add_entries(&mut client, "long", 5);
        client.pipeline(["XDELAY later AFTER 900000 FIELDS a b"; 3]);
        client.pipeline([
            "XDELAY soon AFTER 1 FIELDS a b",
            "XREAD BLOCK 0 STREAMS soon 0",
        ]);
        let all = scraper.scrape();
        assert_eq!(all[r#"stream_delayed{db="0",stream="later"}"#], 3.0);
        let totals = ["entries", "appends_total", "overdue_seconds"];
        assert_eq!(
            totals.map(|name| all[&format!("delayed_{name}")]),
            [3.0, 1.0, 0.0]
        );
    });
}

#[test]
fn the_longest_lists_get_series_and_all_are_counted() {
    at_each_thread_count(&["--metrics-max-lists", "2"], |server, scraper| {
        let mut client = server.client();
        client.pipeline(["RPUSH jobs x"; 5000]);
        client.pipeline(["RPUSH short x", "SELECT 2", "RPUSH mail x y"]);
        let all = scraper.scrape();
        assert_eq!(all[r#"list_length{db="0",list="jobs"}"#], 5000.0);
        assert_eq!(all[r#"list_length{db="2",list="mail"}"#], 2.0);
        let totals = ["lists", "lists_omitted", "list_items"].map(|name| all[name]);
        assert_eq!(totals, [3.0, 1.0, 5003.0]);
    });
}

#[test]
fn stalled_subscribers_show_their_lag_their_gaps_and_what_they_have_skipped() {
    at_each_thread_count(&[], |server, scraper| {
        let [mut client, mut follower, mut screen] = [(); 3].map(|()| server.client());
        follower.call("XSUBSCRIBE jobs 0");
        screen.pipeline(["CLIENT CONFLATE ON", "SUBSCRIBE news"]);
        let lag = || series_of(&scraper.scrape(), "stream_subscriber_lag")[0];
        assert_eq!(lag(), 0.0);
        wait_until("both sockets are full", || {
            for feed in ["XADD jobs * text", "PUBLISH news"] {
                client.call(Command::from(feed).arg(vec![b'x'; 500_000]));
            }
            lag() > 3.0 && scraper.scrape()["skipped_messages_total"] > 0.0
        });
        client.pipeline(["XADD jobs * text short"; 1000]);
        wait_until("the lag has grown", || (1000.0..1100.0).contains(&lag()));

        client.call("XTRIM jobs MAXLEN 0");
        while follower.read()[0].text() != "xgap" {}
        assert_eq!(lag(), 0.0);
        follower.call("XUNSUBSCRIBE");
        let all = scraper.scrape();
        assert_eq!(all["stream_gaps_total"], 1.0);
        assert!(series_of(&all, "stream_subscribers").is_empty());
        let skipped = format!("... conflate-skipped={}...", all["skipped_messages_total"]);
        client.check("CLIENT LIST", &skipped);
    });
}

#[test]
fn publishes_that_cannot_reach_a_host_are_counted() {
    let mut group = Group::start(2, &["--metrics-port", Group::SPARE_PORT]);
    let scraper = Scraper::at(group.sites[0].spare_port);
    let dropped = || scraper.scrape()["replication_dropped_publishes_total"];
    let mut client = group.client(0);
    assert_eq!(dropped(), 0.0);
    group.servers[1].kill();
    client.pipeline(["PUBLISH news x"; 7]);
    wait_until("all are counted", || dropped() == 7.0);
}

#[test]
fn scrapes_are_answered_while_shards_are_lent_all_the_time() {
    at_each_thread_count(&[], |server, scraper| {
        add_entries(&mut server.client(), "jobs", 3);
        let keys: Vec<_> = (0..5).map(|shard| server.key_on(shard, "k")).collect();
        let everywhere = format!("MSET {} 1", keys.join(" 1 "));
        in_parallel(&[0, 1, 2], |_| {
            let mut client = server.client();
            for _ in 0..5 {
                client.send_all([&everywhere; 100]);
                assert_eq!(series_of(&scraper.scrape(), "stream_length"), [3.0]);
                (0..100).for_each(|_| client.expect("+OK"));
            }
        });
    });
}

#[test]
fn only_the_two_pages_are_served_and_bad_requests_harm_nobody() {
    let (_server, scraper) = Scraper::start(Launch::ringtide(2).flags(&["--appendonly", "no"]));
    let _silent = Client::try_connect(scraper.port).unwrap();
    for (request, status) in [
        ("GET /", 404),
        ("POST /metrics", 405),
        ("not a request", 400),
        ("GET /metrics?any=thing", 200),
    ] {
        assert_eq!(scraper.request(request).0, status, "{request}");
    }
    assert_eq!(scraper.request("HEAD /metrics"), (200, String::new()));
    assert_eq!(scraper.request("GET /healthz"), (200, "ok\n".to_owned()));
    assert!(!scraper.scrape().contains_key("log_bytes"));
}

#[test]
fn a_port_that_is_in_use_stops_the_start() {
    let (socket, port) = reserve_port();
    let port = port.to_string();
    let launch = Launch::ringtide(1).flags(&["--metrics-port", &port]);
    let (status, log) = launch.clone().flags(&["--port", &port]).refusal();
    assert!(
        !status.success() && log.contains("choose another --metrics-port"),
        "{log}"
    );
    socket.listen(1).unwrap();
    let (status, log) = launch.refusal();
    assert!(!status.success() && log.contains(&port), "{log}");
}

/// A row for each metric on the page, in its order.
fn metric_table(page: &str) -> String {
    let rows = page.split("# HELP ringtide_").skip(1).map(|family| {
        let lines: Vec<_> = family.lines().take(3).collect();
        let (name, help) = lines[0].split_once(' ').unwrap();
        let (_, kind) = lines[1].rsplit_once(' ').unwrap();
        let pairs = lines[2].split(['{', ',']).skip(1);
        let labels = pairs.filter_map(|pair| Some(pair.split_once('=')?.0));
        let labels: Vec<_> = labels.filter(|label| *label != "le").collect();
        format!("| `{name}` | {kind} | {} | {help} |\n", labels.join(", "))
    });
    let rows: String = rows.collect();
    format!("\n| name | type | labels | meaning |\n| --- | --- | --- | --- |\n{rows}")
}

#[test]
fn the_manual_lists_every_metric() {
    let group = Group::start(1, &["--metrics-port", Group::SPARE_PORT]);
    let scraper = Scraper::at(group.sites[0].spare_port);
    let (master, mut client) = (Master::listen(), group.leader().1);
    let mut link = master.lead(&mut client, &small_dump());
    link.run("XGROUP CREATE jobs workers 0 MKSTREAM");
    link.run("RPUSH mail x");
    link.run("XDELAY jobs AFTER 900000 FIELDS a b");
    client.pipeline(["GET jobs", "XSUBSCRIBE jobs 0"]);
    let table = metric_table(&scraper.request("GET /metrics").1);
    check_generated("docs/monitoring.md", "metrics", &table);
}
