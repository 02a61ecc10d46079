//! The keys as a whole: random draws, times of last use, swapped databases, and what a key costs.

use std::collections::BTreeMap;

use ringtide_tests::{Launch, Server, at_each_thread_count, wait_until};

#[test]
fn randomkey_favours_no_shard_and_no_key_behind_a_gap() {
    let server = Server::start(2);
    let mut client = server.client();
    let crowd: Vec<_> = (0..3000)
        .map(|n| server.key_on(0, &format!("k{n}:")))
        .collect();
    client.pipeline(crowd.iter().map(|key| format!("SET {key} 1")));
    client.pipeline(crowd[2..2999].iter().map(|key| format!("DEL {key}")));
    client.check(format!("SET {} 1", server.key_on(1, "alone")), "+OK");
    let mut draws = BTreeMap::<_, u32>::new();
    for key in client.pipeline(["RANDOMKEY"; 2000]) {
        *draws.entry(key).or_default() += 1;
    }
    // Seven standard deviations around 500.
    let is_fair = draws.len() == 4 && draws.values().all(|count| (364..636).contains(count));
    assert!(is_fair, "{draws:?}");
}

#[test]
fn a_scan_visits_one_shard_a_call() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        client.pipeline(["MSET k a j b i c", "RPUSH q a"]);
        for (options, wanted) in [
            ("", "ijkq"),
            ("TYPE LIST", "q"),
            ("MATCH [j]", "j"),
            ("TYPE nothing", ""),
        ] {
            let (keys, calls) = client.scan(options);
            let names: String = keys.iter().map(|key| key.text().to_string()).collect();
            assert_eq!((&*names, calls), (wanted, server.threads()));
        }
    });
}

#[test]
fn a_key_is_idle_until_its_value_is_used() {
    let server = Server::start(2);
    let mut client = server.client();
    client.check("MSET seen 1 read 1 touched 1 written 1", "+OK");
    wait_until("time passes", || {
        client.call("OBJECT IDLETIME written").integer() >= 2
    });
    client.pipeline([
        "EXISTS seen",
        "TYPE seen",
        "TTL seen",
        "MEMORY USAGE seen",
        "KEYS *",
    ]);
    client.pipeline(["GET read", "TOUCH touched", "APPEND written 2"]);
    let idle = ["seen", "read", "touched", "written"].map(|key| format!("OBJECT IDLETIME {key}"));
    let idle = client.transaction(idle);
    let idle_s: Vec<_> = idle.items().iter().map(|it| it.integer()).collect();
    assert!(
        idle_s[1..].iter().all(|it| idle_s[0] >= it + 2),
        "{idle_s:?}"
    );
}

#[test]
fn policies_and_times_of_expiry_follow_a_swap_and_it_outlives_a_restart() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        client.transaction([
            "XADD s * f v",
            "XRETAIN s MAXAGE 50",
            "SET brief 1 PX 50",
            "SWAPDB 0 3",
            "XADD s * f other",
        ]);
        client.check("SELECT 3", "+OK");
        wait_until("the entry is trimmed", || {
            client.call("XLEN s").integer() == 0
        });
        wait_until("the key expires", || client.call("DBSIZE").integer() == 1);
    });
    let mut server = Server::start(2);
    server
        .client()
        .pipeline(["MSET a 1 b 2", "SWAPDB 0 3", "SET a 3"]);
    server.restart_as(Launch::ringtide(3));
    let mut client = server.client();
    client.check("MGET a b", r#"["3" $-1]"#);
    client.check("SELECT 3", "+OK");
    client.check("MGET a b", r#"["1" "2"]"#);
}

#[test]
fn a_long_range_is_that_of_the_moment_and_a_wide_gap_outlives_a_restart() {
    let mut server = Server::start(1);
    let mut client = server.client();
    client.check("SETRANGE k 5000000 end", ":5000003");
    let replies = client.pipeline(["GETRANGE k 1000 -2", "SETRANGE k 5000000 END"]);
    assert!(*replies[0].bytes() == [&[0; 4_999_000][..], b"en"].concat());
    let digest = client.call("DIGEST k");
    server.restart();
    assert_eq!(server.client().call("DIGEST k"), digest);
}

/// The count is a thirty-second of two million, where the tables of both servers are as full.
#[test]
fn a_small_string_hash_or_sorted_set_takes_some_tens_of_bytes() {
    const KEYS: u64 = 62_500;
    let server = Launch::ringtide(1).flags(&["--appendonly", "no"]).start();
    let mut client = server.client();
    let writes = [("SET", "value"), ("HSET", "f v"), ("ZADD", "1 a")];
    let mut sizes = Vec::new();
    for (db, (command, rest)) in writes.into_iter().enumerate() {
        client.check(format!("SELECT {db}"), "+OK");
        let before = client.info("memory", "used_memory");
        for first in (0..KEYS).step_by(500) {
            client.pipeline((first..first + 500).map(|n| format!("{command} key:{n} {rest}")));
        }
        sizes.push((client.info("memory", "used_memory") - before) / KEYS);
    }
    // Redis 8.8 takes 62 bytes for each. The figure in `INFO` is a byte or two off.
    assert!(
        sizes[0] <= 50 && sizes[1..].iter().all(|it| *it <= 63),
        "{sizes:?}"
    );
}

#[test]
fn keys_count_as_blocking_or_watched_only_while_a_client_is_there() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        admin.check("XGROUP CREATE s g $ MKSTREAM", "+OK");
        let commands = [
            "BLPOP a b 0",
            "BLPOP b c 0",
            "XREAD BLOCK 0 STREAMS t $",
            "XREADGROUP GROUP g ann BLOCK 0 STREAMS s >",
            "WATCH x y",
            "WATCH y z",
        ];
        let crowd = commands.map(|command| {
            let mut client = server.client();
            client.send(command);
            client
        });
        let expect = |counts: [u64; 3]| {
            let mut admin = server.client();
            let fields = [
                "total_blocking_keys",
                "total_blocking_keys_on_nokey",
                "total_watched_keys",
            ];
            wait_until("the counts are right", || {
                fields.map(|it| admin.info("clients", it)) == counts
            });
        };
        expect([5, 1, 3]);
        admin.pipeline(["RPUSH a job", "SET x 1"]);
        expect([4, 1, 2]);
        drop(crowd);
        expect([0, 0, 0]);
    });
}
