//! Rights hold for every command, and a change holds on every core before its reply.

use ringtide_tests::{Client, Server, at_each_thread_count};

const NO_KEY: &str = "-NOPERM No permissions to access a key";

fn logged_in(server: &Server) -> Client {
    let mut client = server.client();
    client.check("AUTH u p", "+OK");
    client
}

/// Makes the user `u`, and enough connections of its own for every core to have some.
fn crowd(server: &Server, admin: &mut Client) -> Vec<Client> {
    admin.check("ACL SETUSER u reset on >p ~* &* +@all", "+OK");
    let count = 3 * server.threads();
    (0..count).map(|_| logged_in(server)).collect()
}

#[test]
fn a_change_of_rights_holds_on_every_core_before_its_reply() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        let mut clients = crowd(server, &mut admin);
        for _ in 0..20 {
            for (rule, reply) in [("resetkeys", NO_KEY), ("allkeys", "$-1")] {
                admin.check(format!("ACL SETUSER u {rule}"), "+OK");
                clients.iter_mut().for_each(|it| it.send("GET k"));
                clients.iter_mut().for_each(|it| it.expect(reply));
            }
        }
        let refused = admin.info("stats", "acl_access_denied_key");
        assert_eq!(refused, 20 * clients.len() as u64);
        admin.check("CONFIG RESETSTAT", "+OK");
        assert_eq!(admin.info("stats", "acl_access_denied_key"), 0);
    });
}

#[test]
fn a_new_password_holds_on_every_core_before_its_reply() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        for round in 1..=4 * server.threads() {
            admin.check(format!("CONFIG SET requirepass p{round}"), "+OK");
            let mut client = server.client();
            client.check("PING", "-NOAUTH ...");
            client.check(format!("AUTH p{}", round - 1), "-WRONGPASS ...");
            let replies = client.pipeline([&format!("AUTH p{round}"), "INCR n"]);
            assert_eq!(replies[1].integer(), round as i64);
        }
    });
}

#[test]
fn deleting_a_user_closes_its_connections_even_if_its_name_comes_back() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        let mut clients = crowd(server, &mut admin);
        clients[0].send("BLPOP jobs 0");
        admin.wait_for_blocked(1);
        let again = ["ACL DELUSER u", "ACL SETUSER u on >p ~* &* +@all"];
        assert_eq!(admin.transaction(again).to_string(), "[:1 +OK]");
        admin.check("RPUSH jobs a", ":1");
        clients.iter_mut().for_each(Client::expect_close);
        admin.check("LLEN jobs", ":1");
    });
}

#[test]
fn a_client_that_deletes_its_user_gets_the_reply_and_runs_nothing_more() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        let client = &mut crowd(server, &mut admin)[0];
        client.send_all(["ACL DELUSER u", "SET k v"]);
        client.expect(":1");
        client.expect_close();
        let client = &mut crowd(server, &mut admin)[0];
        let reply = client.transaction(["ACL DELUSER u", "SET k v"]);
        assert!(reply.matches("[:1 -NOPERM ...]"), "{reply}");
        client.expect_close();
        admin.check("EXISTS k", ":0");
    });
}

#[test]
fn only_subscribers_that_lose_a_subscription_are_closed() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        let mut losers = crowd(server, &mut admin);
        let joinings = ["SUBSCRIBE old", "PSUBSCRIBE o*", "SSUBSCRIBE old"];
        for (client, joining) in losers.iter_mut().zip(joinings.iter().cycle()) {
            client.check(joining, "[... :1]");
        }
        let mut keeper = logged_in(server);
        keeper.check("SUBSCRIBE new", "[... :1]");
        admin.check("ACL SETUSER u resetchannels (&n*)", "+OK");
        admin.check("PUBLISH old secret", ":0");
        admin.check("SPUBLISH old secret", ":0");
        admin.check("PUBLISH new hello", ":1");
        losers.iter_mut().for_each(Client::expect_close);
        keeper.expect(r#"["message" "new" "hello"]"#);
    });
}

#[test]
fn a_blocked_client_that_has_lost_a_right_gets_no_data() {
    let (push, add) = ("RPUSH KEY job", "XADD KEY 1 f job");
    at_each_thread_count(|server| {
        let mut admin = server.client();
        for (block, feed) in [
            ("BLPOP other KEY 0", push),
            ("BLMOVE KEY other LEFT LEFT 0", push),
            ("XREAD BLOCK 0 STREAMS KEY $", add),
            ("XREADGROUP GROUP g c BLOCK 0 STREAMS KEY >", add),
        ] {
            for (shard, rule) in (0..server.threads()).zip(["resetkeys", "-@blocking"].repeat(3)) {
                let key = server.key_on(shard, "k");
                let (block, feed) = (block.replace("KEY", &key), feed.replace("KEY", &key));
                admin.check("FLUSHALL", "+OK");
                if feed.starts_with("XADD") {
                    admin.check(format!("XGROUP CREATE {key} g $ MKSTREAM"), "+OK");
                }
                admin.check("ACL SETUSER u on >p allkeys +@all", "+OK");
                let (mut first, mut second) = (logged_in(server), server.client());
                first.send(&block);
                admin.wait_for_blocked(1);
                second.send(&block);
                admin.wait_for_blocked(2);
                admin.check(format!("ACL SETUSER u {rule}"), "+OK");
                admin.call(feed);
                first.expect("-NOPERM ...");
                second.expect(r#"..."job"..."#);
                first.check("PING", "+PONG");
            }
        }
    });
}

#[test]
fn a_transaction_loses_the_commands_whose_keys_were_taken_away() {
    at_each_thread_count(|server| {
        let mut admin = server.client();
        let client = &mut crowd(server, &mut admin)[0];
        for shard in 0..server.threads() {
            let (kept, lost) = (server.key_on(shard, "a"), server.key_on(shard, "b"));
            admin.check("ACL SETUSER u allkeys", "+OK");
            client.pipeline(["MULTI", &format!("INCR {lost}"), &format!("INCR {kept}")]);
            admin.check(format!("ACL SETUSER u resetkeys ~{kept}"), "+OK");
            client.check("EXEC", "[-NOPERM ACLs rules changed ... keys :1]");
            admin.check(format!("EXISTS {lost}"), ":0");
        }
    });
}

/// The shortest request of each command in these categories, with `1` for every argument.
fn requests(admin: &mut Client, categories: &[&str]) -> Vec<(String, String)> {
    let lists = admin.pipeline(categories.iter().map(|name| format!("ACL CAT {name}")));
    let names = lists.iter().flat_map(|list| list.items());
    let request = |name: &str| {
        let info = admin.call(format!("COMMAND INFO {name}"));
        let arity = info.items()[0].items()[1].integer().unsigned_abs() as usize;
        let request = match name {
            "xread" => "xread STREAMS 1 0".to_owned(),
            "xreadgroup" => "xreadgroup GROUP g c STREAMS 1 0".to_owned(),
            _ => name.replace('|', " ") + &" 1".repeat(arity - name.split('|').count()),
        };
        (name.to_owned(), request)
    };
    names.map(|name| name.text()).map(request).collect()
}

#[test]
fn every_command_is_refused_without_its_right() {
    let whole_databases = "dbsize flushall flushdb keys randomkey scan swapdb";
    at_each_thread_count(|server| {
        let mut admin = server.client();
        let client = &mut crowd(server, &mut admin)[0];
        admin.check("ACL SETUSER u resetkeys resetchannels ~2 &2", "+OK");
        let mut on_keys = requests(&mut admin, &["read", "write"]);
        on_keys.retain(|(name, _)| name != "xunsubscribe");
        on_keys.retain(|(name, _)| !whole_databases.split(' ').any(|it| it == name));
        // Anybody may leave a subscription.
        on_keys.retain(|(name, _)| name != "xunsubscribe");
        assert!(on_keys.len() > 80);
        for (name, request) in on_keys {
            assert_eq!(client.call(request).to_string(), NO_KEY, "{name}");
        }
        client.check("WATCH 1", NO_KEY);
        for (name, request) in requests(&mut admin, &["pubsub"]) {
            if !name.contains("unsubscribe") && !name.starts_with("pubsub") {
                client.check(request, "-NOPERM No permissions to access a channel");
            }
        }
        admin.check("ACL SETUSER u allkeys allchannels -@all", "+OK");
        for (name, request) in requests(&mut admin, &["fast", "slow"]) {
            if !["auth", "hello", "quit", "reset"].contains(&&*name) {
                let reply = client.call(&request);
                let is_refused = reply.matches("-...NOPERM User u has no permissions to run...");
                // A container has no request of its own.
                assert!(
                    is_refused || reply.matches("-ERR unknown subcommand..."),
                    "{request}: {reply}"
                );
            }
        }
    });
}
