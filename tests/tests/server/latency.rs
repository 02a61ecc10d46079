//! `LATENCY` and `MEMORY STATS`.

use ringtide_tests::{Command, Server, THREAD_COUNTS};

/// Takes several milliseconds on any machine.
const SLOW: &str = "EVAL 'local n = 0 for i = 1, 3e6 do n = n + i end' 0";

#[test]
fn events_are_recorded_from_the_threshold_on_whatever_the_slow_log_does() {
    let server = Server::start(2);
    let mut client = server.client();
    client.call(SLOW);
    client.check("LATENCY LATEST", "[]");
    client.check(
        "CONFIG SET latency-monitor-threshold 1 slowlog-log-slower-than -1",
        "+OK",
    );
    client.check("SLOWLOG RESET", "+OK");
    client.call(SLOW);
    client.check("CONFIG SET latency-monitor-threshold 0", "+OK");
    let (latest, history) = (
        client.call("LATENCY LATEST"),
        client.call("LATENCY HISTORY command"),
    );
    let event = latest
        .items()
        .iter()
        .find(|it| it[0].text() == "command")
        .unwrap();
    assert_eq!(
        history.items().last().unwrap().items(),
        &event.items()[1..3]
    );
    assert!((1..=event[3].integer()).contains(&event[2].integer()));
    client.check("SLOWLOG LEN", ":0");
    client.check("LATENCY RESET command nothing", ":1");
    client.check("LATENCY HISTORY command", "[]");
    client.check("LATENCY RESET", &format!(":{}", latest.items().len() - 1));
}

#[test]
fn a_histogram_counts_the_calls_of_all_cores() {
    for threads in THREAD_COUNTS {
        let server = Server::start(threads);
        let mut client = server.client();
        client.pipeline((0..50).map(|key| format!("SET {key} v")));
        client.check(
            "CONFIG SET latency-tracking-info-percentiles '0 99.99'",
            "+OK",
        );
        let reply = client.call("LATENCY HISTOGRAM SET get config nothing");
        assert!(reply.items().len() == 4 && reply.field("config|set").is_some());
        let set = reply.field("set").unwrap();
        let buckets = set.field("histogram_usec").unwrap().items();
        assert!(
            buckets
                .windows(3)
                .all(|it| it[0].integer() < it[2].integer())
        );
        assert_eq!(
            (set[1].integer(), buckets.last().unwrap().integer()),
            (50, 50)
        );
        let info = client.call("INFO latencystats");
        assert!(info.text().contains("_set:p0=") && info.text().contains(",p99.99="));
        client.check("CONFIG SET latency-tracking no", "+OK");
        client.check("LATENCY HISTOGRAM", "[]");
    }
}

#[test]
fn memory_stats_tell_data_from_the_rest_also_after_a_restart() {
    let mut server = Server::start(2);
    let set = |key| Command::from(format!("SET {key}")).arg(vec![b'x'; 100_000]);
    server.client().pipeline((0..40).map(set));
    for _ in 0..2 {
        let stats = server.client().call("MEMORY STATS");
        let figure = |name| stats.field(name).unwrap().integer();
        assert_eq!(figure("keys.count"), 40);
        assert!(
            figure("dataset.bytes") > 3_500_000 && figure("startup.allocated") > 0,
            "{stats}"
        );
        assert_eq!(
            figure("dataset.bytes") + figure("overhead.total"),
            figure("total.allocated")
        );
        server.restart();
    }
}
