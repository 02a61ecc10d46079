//! A command whose keys are on several shards answers and counts as it does on one.

use fastrand::Rng;
use ringtide_tests::{Client, Reply, Server, at_each_thread_count, wait_until};

/// Names on both sides of each length at which a key is stored differently.
fn keys(kind: &str) -> Vec<String> {
    let lens = [2, 2, 3, 9, 9, 16, 31, 32, 33, 254, 255, 300];
    let key = |(index, len)| {
        format!("{kind}{index:x}")
            .chars()
            .cycle()
            .take(len)
            .collect()
    };
    lens.into_iter().enumerate().map(key).collect()
}

fn random_command(rng: &mut Rng, strings: &[String], streams: &[String]) -> String {
    let some = |rng: &mut Rng, usual: &[String], other: &[String]| {
        let pick = |rng: &mut Rng| {
            let keys = if rng.u8(..30) == 0 { other } else { usual };
            keys[rng.usize(..keys.len())].clone()
        };
        Vec::from_iter((0..rng.usize(1..10)).map(|_| pick(rng)))
    };
    let value = |rng: &mut Rng| {
        let len = rng.choice([1, 1, 20, 40, 300, 2000, 50_000]).unwrap();
        rng.alphabetic().to_string().repeat(len)
    };
    match rng.u8(..20) {
        0..9 => {
            let options = [
                "", "", "", "", "COUNT 1", "COUNT 2", "count 2", "COUNT x", "NOACK",
            ];
            let keys = some(rng, streams, strings);
            let mut id = |_| match rng.u8(..60) {
                0 => "x",
                1..20 => ["0", "$", "+", "1-1"][rng.usize(..4)],
                _ => "9999-0",
            };
            let ids = Vec::from_iter((0..keys.len()).map(&mut id)).join(" ");
            let options = options[rng.usize(..options.len())];
            format!("XREAD {options} STREAMS {} {ids}", keys.join(" "))
        }
        9..14 => format!("MGET {}", some(rng, strings, streams).join(" ")),
        14 => format!("EXISTS {}", some(rng, strings, streams).join(" ")),
        15 => format!("DEL {}", some(rng, strings, strings).join(" ")),
        16 | 17 => {
            let keys = some(rng, strings, strings).into_iter();
            let pairs = Vec::from_iter(keys.map(|key| format!("{key} {}", value(rng))));
            format!("MSET {}", pairs.join(" "))
        }
        _ => {
            let key = &streams[rng.usize(..streams.len())];
            format!("XADD {key} MAXLEN 4 1-* field {}", value(rng))
        }
    }
}

/// Of each command, without its times.
fn counts(client: &mut Client) -> Vec<String> {
    let stats = client.call("INFO commandstats").text().to_owned();
    let is_count = |field: &&str| field.contains("calls=");
    let count = |line: &str| Vec::from_iter(line.split(',').filter(is_count)).join(",");
    let is_keyed =
        |line: &&str| !line.starts_with("cmdstat_info") && !line.starts_with("cmdstat_ping");
    stats.lines().filter(is_keyed).map(count).collect()
}

#[test]
fn pipelines_of_commands_on_many_keys_get_the_replies_and_counts_of_one_thread() {
    let (strings, streams, mut rng) = (keys("s"), keys("x"), Rng::with_seed(1));
    let servers = [1, 2, 5].map(Server::start);
    let mut clients = servers.each_ref().map(Server::client);
    for round in 0..60 {
        let mut commands = Vec::new();
        while commands.len() < 40 {
            let count = rng.usize(1..30);
            let mut part =
                Vec::from_iter((0..count).map(|_| random_command(&mut rng, &strings, &streams)));
            match rng.u8(..6) {
                0 => part = [vec!["MULTI".into()], part, vec!["EXEC".into()]].concat(),
                1 => part = vec![part[0].clone(); count],
                _ => {}
            }
            commands.extend(part);
        }
        if round == 30 {
            clients.iter_mut().for_each(|it| drop(it.call("HELLO 3")));
        }
        let [one, others @ ..] = clients.each_mut().map(|it| it.pipeline(&commands));
        for replies in others {
            let differs = |&at: &usize| replies[at] != one[at];
            let command = (0..one.len()).find(differs).map(|at| &commands[at]);
            assert_eq!(command, None, "in round {round}");
        }
    }
    let [one, two, five] = clients.each_mut().map(counts);
    assert_eq!((&one, &one), (&two, &five));
}

#[test]
fn each_slow_command_is_logged_once_with_all_of_its_keys() {
    at_each_thread_count(|server| {
        let mut client = server.client();
        let keys = |number| {
            [0, 1]
                .map(|shard| server.key_on(shard, &format!("{number}:")))
                .join(" ")
        };
        let command = |number| match number / 5 {
            0 => format!("MGET {}", keys(number)),
            1 => format!("XREAD COUNT 3 STREAMS {} 0 {number}", keys(number)),
            _ => format!("DEL {}", keys(number)),
        };
        let commands = Vec::from_iter((0..15).map(command));
        client.check("CONFIG SET slowlog-log-slower-than 0", "+OK");
        client.pipeline(&commands);
        let log = client.call("SLOWLOG GET 15");
        let words = |entry: &Reply| {
            Vec::from_iter(entry.items()[3].items().iter().map(Reply::text)).join(" ")
        };
        assert_eq!(
            Vec::from_iter(log.items().iter().rev().map(words)),
            commands
        );
    });
}

#[test]
fn the_commands_of_a_client_that_has_gone_are_counted() {
    at_each_thread_count(|server| {
        let (mut client, mut observer) = (server.client(), server.client());
        let read = format!("MGET {} {}", server.key_on(0, "a"), server.key_on(1, "b"));
        client.send_all([&read; 20]);
        drop(client);
        wait_until("all reads are counted", || {
            (observer.call("INFO commandstats").text()).contains("cmdstat_mget:calls=20,")
        });
    });
}

#[test]
fn a_command_on_many_keys_keeps_its_time_to_itself() {
    let server = Server::start(2);
    let mut client = server.client();
    let [near, far] = [0, 1].map(|shard| server.key_on(shard, "long"));
    client.check(
        format!("MSET {near} {0} {far} {0}", "v".repeat(1100)),
        "+OK",
    );
    let missing = Vec::from_iter((0..1200).map(|it| format!("missing{it}")));
    let reads = [
        format!("MGET {}", missing.join(" ")),
        format!("MGET {near} {far}"),
    ];
    client.check("CONFIG SET slowlog-log-slower-than 0", "+OK");
    // The connection's window has to grow before both are in one round.
    for _ in 0..20 {
        client.pipeline(&reads);
        let log = client.call("SLOWLOG GET 2");
        assert_ne!(log.items()[1].items()[2], Reply::Integer(0));
    }
}
