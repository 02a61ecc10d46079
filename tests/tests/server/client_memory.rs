//! Clients that do not read are served as far as they can be, share what they wait for, and are
//! closed when all together hold too much.

use ringtide_tests::{
    Client, Command, Launch, Server, THREAD_COUNTS, at_each_thread_count, in_parallel, wait_until,
};

const MIB: usize = 1 << 20;

/// Sends all of a `SET` but its end.
fn begin_request(client: &mut Client, len: usize) {
    let request = Command::from("SET k").arg(vec![0; len]).encode();
    // It may be closed before the last bytes are out.
    let _ = client.try_send_bytes(&request[..request.len() - 2]);
}

fn used_mebibytes(client: &mut Client) -> usize {
    client.info("memory", "used_memory") as usize / MIB
}

#[test]
fn a_pipeline_far_beyond_the_output_limit_is_served_though_it_is_written_before_any_read() {
    in_parallel(THREAD_COUNTS, |threads| {
        let launch = Launch::ringtide(threads).flags(&["--pipeline-output-limit", "1mb"]);
        let server = launch.start();
        let (mut client, key) = (server.client(), "k".repeat(2000));
        client.call(Command::from("SET").arg(&key).arg(vec![7; 3000]));
        let count = 15_000;
        client.send_bytes(&Command::from("GET").arg(&key).encode().repeat(count));
        assert!((0..count).all(|_| client.read().bytes() == [7; 3000]));
        client.check("PING", "+PONG");
    });
}

#[test]
fn stuck_subscribers_share_their_messages_and_get_them_all_in_the_end() {
    at_each_thread_count(|server| {
        let mut subscribers: Vec<_> = (0..24).map(|_| server.client()).collect();
        subscribers[0].call("HELLO 3");
        for subscriber in &mut subscribers {
            subscriber.call("SUBSCRIBE even odd");
            subscriber.read();
        }
        let mut publisher = server.client();
        publisher.check(
            "CONFIG SET client-output-buffer-limit 'pubsub 32mb 0 0'",
            "+OK",
        );
        let message = |number: usize| {
            let len = if number.is_multiple_of(100) {
                300_000
            } else {
                9000
            };
            (["even", "odd"][number / 3 % 2], vec![number as u8; len])
        };
        let before = used_mebibytes(&mut publisher);
        for (channel, payload) in (0..1200).map(message) {
            publisher.check(Command::from("PUBLISH").arg(channel).arg(payload), ":24");
        }
        // Each has 14 MiB to read, of which its socket has taken a few.
        let taken = used_mebibytes(&mut publisher) - before;
        assert!(taken < 30 + 16 * server.threads(), "{taken} MiB");
        for subscriber in &mut subscribers[..3] {
            for (channel, payload) in (0..1200).map(message) {
                let got = subscriber.read();
                assert!(got[1].text() == channel && got[2].bytes() == payload);
            }
        }
        drop(subscribers);
        wait_until("it is freed", || {
            used_mebibytes(&mut publisher) < before + 8
        });
    });
}

#[test]
fn stuck_subscribers_of_a_stream_share_a_huge_entry() {
    let server = Server::start(1);
    let mut subscribers: Vec<_> = (0..20).map(|_| server.client()).collect();
    for subscriber in &mut subscribers {
        subscriber.call("XSUBSCRIBE s $");
    }
    let (mut producer, mut value) = (server.client(), vec![0; 12 * MIB]);
    fastrand::Rng::with_seed(1).fill(&mut value);
    producer.call(Command::from("XADD s 1-0 f").arg(&value));
    wait_until("all have begun", || {
        subscribers.iter_mut().all(Client::is_readable)
    });
    assert!(used_mebibytes(&mut producer) < 150);
    for subscriber in &mut subscribers[..2] {
        assert!(subscriber.read()[2][0][1][1].bytes() == value);
    }
}

#[test]
fn the_largest_client_of_any_core_is_closed_when_all_together_hold_too_much() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        admin.check("CONFIG SET maxmemory-clients 10mb", "+OK");
        let [mut largest, mut spared] = [(); 2].map(|()| server.client());
        spared.check("CLIENT NO-EVICT ON", "+OK");
        begin_request(&mut spared, 12 * MIB);
        begin_request(&mut largest, 6 * MIB);
        wait_until("both have arrived", || {
            admin.info("stats", "total_net_input_bytes") as usize > 18 * MIB
        });
        let mut others = [(); 5].map(|()| server.client());
        others.iter_mut().for_each(|it| begin_request(it, MIB));
        largest.expect_close();
        for client in others.iter_mut().chain([&mut spared]) {
            client.send_bytes(b"\r\n");
            client.expect("+OK");
        }
        assert_eq!(admin.info("stats", "evicted_clients"), 1);
        wait_until("it is logged", || {
            server.log().contains("exceed maxmemory-clients")
        });
    });
}

#[test]
fn a_reply_that_is_being_read_is_not_cut_off_however_far_it_is_beyond_the_limit() {
    let server = Launch::ringtide(2)
        .flags(&["--maxmemory-clients", "1mb"])
        .start();
    let (mut client, item) = (server.client(), vec![7; 30_000]);
    (0..500).for_each(|_| client.check(Command::from("RPUSH jobs").arg(&item), ":?"));
    let reply = client.transaction(["LPOP jobs"; 500]);
    assert!((0..500).all(|it| reply[it].bytes() == item));
}

#[test]
fn an_unread_reply_gives_up_a_deleted_value_when_memory_has_run_out() {
    let flags = ["--appendonly", "no", "--unread-reply-timeout", "1"];
    let server = Launch::ringtide(2).flags(&flags).start();
    let (mut client, mut stuck) = (server.client(), server.client());
    let limit = (used_mebibytes(&mut client) + 12) * MIB;
    client.call(Command::from("SET k").arg(vec![0; 24 * MIB]));
    stuck.send("GET k");
    wait_until("the reply has begun", || stuck.is_readable());
    client.pipeline(["DEL k".to_owned(), format!("CONFIG SET maxmemory {limit}")]);
    wait_until("writes are taken", || !client.call("SET k v").is_error());
    assert!(stuck.try_read().is_err());
}

#[test]
fn by_default_clients_hold_no_more_than_a_quarter_of_the_machine() {
    let server = Launch::ringtide(2).resident_limit(64 * MIB as u64).start();
    let mut clients = [(); 8].map(|()| server.client());
    clients.iter_mut().for_each(|it| begin_request(it, 5 * MIB));
    let mut admin = server.client();
    wait_until("three are left", || {
        admin.info("stats", "evicted_clients") == 5
    });
    admin.check("SET k v", "+OK");
}

#[test]
fn subscriptions_queued_commands_and_unread_replies_count_towards_the_limit() {
    let server = Launch::ringtide(2)
        .flags(&["--maxmemory-clients", "256kb"])
        .start();
    let (mut admin, name) = (server.client(), "n".repeat(1000));
    admin.call(Command::from("SET k").arg(vec![0; 50_000]));
    let subscriptions = (0..200).map(|it| format!("SUBSCRIBE {name}{it}")).collect();
    let feeds = (0..200)
        .map(|it| format!("XSUBSCRIBE {name}{it} $"))
        .collect();
    let queued = [vec!["MULTI".to_owned()], vec![format!("GET {name}"); 300]].concat();
    let kinds: [Vec<String>; 4] = [subscriptions, feeds, queued, vec!["GET k".into(); 1000]];
    let _clients = kinds.map(|commands| {
        let mut client = server.client();
        // It may be closed before the last bytes are out.
        let _ = client.try_send_all(commands);
        client
    });
    wait_until("all are closed", || {
        admin.info("stats", "evicted_clients") == 4
    });
}

#[test]
fn info_shows_the_largest_buffers() {
    let server = Server::start(2);
    let (mut admin, mut writer, mut reader) = (server.client(), server.client(), server.client());
    begin_request(&mut writer, 2 * MIB);
    reader.call("SUBSCRIBE news");
    admin.pipeline((0..20).map(|_| Command::from("PUBLISH news").arg(vec![7; MIB])));
    for side in ["input", "output"] {
        let field = format!("client_recent_max_{side}_buffer");
        wait_until(&field, || admin.info("clients", &field) as usize > MIB);
    }
}
