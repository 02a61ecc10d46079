//! `XSUBSCRIBE` and `MONITOR` need their rights for as long as they last.

use ringtide_tests::{Client, Server, alongside, at_each_thread_count};

const READER: &str = "ACL SETUSER u reset on >p %R~ticks:* +@read +@connection +monitor";

fn logged_in(server: &Server) -> Client {
    let mut client = server.client();
    client.check("AUTH u p", "+OK");
    client
}

#[test]
fn subscribing_takes_the_right_to_read_every_key() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        admin.check(READER, "+OK");
        let mut client = logged_in(server);
        client.check("XSUBSCRIBE ticks:a 0 secret 0", "-NOPERM ... a key");
        admin.check("ACL SETUSER u resetkeys %W~ticks:* allchannels", "+OK");
        client.check("XSUBSCRIBE ticks:a 0", "-NOPERM ... a key");
        admin.check("ACL SETUSER u allkeys -@read +@pubsub", "+OK");
        client.check("XSUBSCRIBE ticks:a 0", "-NOPERM ... 'xsubscribe' command");
    });
}

#[test]
fn a_subscriber_that_loses_its_right_is_closed_and_others_stay() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        for loss in [
            "SETUSER u resetkeys ~ticks:b",
            "SETUSER u -xsubscribe",
            "DELUSER u",
        ] {
            admin.check(READER, "+OK");
            let mut clients = [(); 5].map(|()| logged_in(server));
            for client in &mut clients {
                client.check("XSUBSCRIBE ticks:a $", "... :1]");
            }
            admin.pipeline(["ACL SETUSER u +get", "XADD ticks:a * n 1"]);
            (clients.iter_mut()).for_each(|client| client.expect(r#"["xmessage" ..."#));
            admin.pipeline([&format!("ACL {loss}"), "XADD ticks:a * n 2"]);
            clients.iter_mut().for_each(Client::expect_close);
        }
    });
}

#[test]
fn a_subscription_that_races_the_loss_of_its_right_does_not_outlive_it() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        let keys: Vec<_> = (0..5).map(|shard| server.key_on(shard, "ticks:")).collect();
        let subscribe = format!("XSUBSCRIBE {} $", keys.join(" $ "));
        let hold_shards = |goes_on: &(dyn Fn() -> bool + Sync)| {
            let mut client = server.client();
            while goes_on() {
                client.call(format!("EXISTS {}", keys.join(" ")));
            }
        };
        alongside(hold_shards, || {
            for _ in 0..20 {
                admin.check(READER, "+OK");
                let mut client = logged_in(server);
                client.send(&subscribe);
                admin.check("ACL SETUSER u resetkeys", "+OK");
                // Either it was refused, or it is closed after any confirmations.
                while client.try_read().is_ok_and(|reply| !reply.is_error()) {}
                admin.check("CLIENT LIST TYPE pubsub", r#""""#);
            }
        });
    });
}

#[test]
fn logging_in_as_a_user_without_the_right_ends_the_connection() {
    at_each_thread_count(|server| {
        server.client().check(READER, "+OK");
        let mut client = server.client();
        client.pipeline(["HELLO 3", "XSUBSCRIBE secret $"]);
        client.expect("+OK");
        client.check("AUTH u p", "+OK");
        client.expect_close();
    });
}

#[test]
fn a_monitor_that_loses_its_right_is_closed() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        admin.check(READER, "+OK");
        let mut monitor = logged_in(server);
        monitor.check("MONITOR", "+OK");
        admin.pipeline(["ACL SETUSER u -monitor", "GET secret"]);
        monitor.expect_close();
        logged_in(server).check("MONITOR", "-NOPERM ...");
    });
}
