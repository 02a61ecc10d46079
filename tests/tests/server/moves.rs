//! Connections move to the core that owns their keys, and no client can tell.

use ringtide_tests::{Client, Server, alongside, in_parallel};

/// One figure of each core's line in `INFO cores`.
fn by_core(client: &mut Client, field: &str) -> Vec<u64> {
    let info = client.call("INFO cores").text().to_string();
    let fields = info.split([':', ',', '\r']);
    let values = fields.filter_map(|it| it.strip_prefix(field)?.strip_prefix('='));
    values.map(|value| value.parse().unwrap()).collect()
}

pub fn count(client: &mut Client) -> u64 {
    by_core(client, "moved_in").iter().sum()
}

#[test]
fn a_connection_follows_its_keys_with_all_of_its_state() {
    let server = Server::start(3);
    let mut client = server.client();
    client.pipeline(["HELLO 3 SETNAME mover", "SELECT 5", "WATCH watched"]);
    let id = client.call("CLIENT ID");
    for shard in [2, 1, 0] {
        let key = server.key_on(shard, "count");
        (1..=600).for_each(|count| client.check(format!("INCR {key}"), &format!(":{count}")));
        assert_eq!(by_core(&mut client, "clients")[shard], 1);
    }
    assert_eq!(client.call("CLIENT ID"), id);
    client.check("CLIENT GETNAME", r#""mover""#);
    server.client().pipeline(["SELECT 5", "SET watched 1"]);
    assert!(client.transaction(["DBSIZE"]).is_null());
    client.check("DBSIZE", ":4");
}

#[test]
fn a_connection_with_keys_everywhere_stays_where_it_is() {
    let server = Server::start(2);
    let mut client = server.client();
    let writes = [0, 1].map(|shard| format!("INCR {}", server.key_on(shard, "count")));
    (0..300).for_each(|_| drop(client.pipeline(&writes)));
    assert_eq!(count(&mut client), 0);
}

#[test]
fn a_connection_follows_most_of_its_keys_wherever_the_others_stand_in_its_pipeline() {
    let server = Server::start(3);
    for (home, stray_at) in [0, 1, 2]
        .into_iter()
        .flat_map(|home| [0, 25, 49].map(|at| (home, at)))
    {
        let mut client = server.client();
        let write = |at| {
            format!(
                "INCR {}",
                server.key_on((home + usize::from(at == stray_at)) % 3, "count")
            )
        };
        let writes = Vec::from_iter((0..50).map(write));
        (0..30).for_each(|_| drop(client.pipeline(&writes)));
        let info = client.call("CLIENT INFO").text().to_owned();
        assert!(
            info.contains(&format!("io-thread={home}")),
            "{stray_at}: {info}"
        );
    }
}

#[test]
fn no_byte_is_lost_and_no_client_unlisted_while_connections_move() {
    const MOVERS: usize = 4;
    let server = &Server::start(3);
    let mut observer = server.client();
    let movers: Vec<_> = (0..MOVERS).map(|_| server.client().into()).collect();
    let mover = |number: usize| {
        let client: &std::sync::Mutex<Client> = &movers[number];
        client.lock().unwrap()
    };
    (0..MOVERS).for_each(|number| mover(number).check("PING", "+PONG"));
    alongside(
        |goes_on| {
            while goes_on() {
                let list = observer.call("CLIENT LIST");
                assert_eq!(list.text().lines().count(), MOVERS + 1);
                observer.pipeline(["PING"; 50]);
            }
        },
        || {
            in_parallel(0..MOVERS, |number| {
                let mut client = mover(number);
                for step in 0..3 {
                    let key = server.key_on(number + step, &format!("count{number}:{step}:"));
                    // Requests are on their way, and one is half sent, whenever it moves.
                    client.send_bytes(b"IN");
                    for count in 1..=500 {
                        client.send_bytes(format!("CR {key}\r\nIN").as_bytes());
                        assert_eq!(client.read().integer(), count);
                    }
                    client.send_bytes(format!("CR {key}\r\n").as_bytes());
                    client.expect(":501");
                }
            });
        },
    );
    assert!(count(&mut observer) > 0);
}
