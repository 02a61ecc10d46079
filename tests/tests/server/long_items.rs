//! Long items and entries, and reads of many streams, are written as the client reads them.

use ringtide_tests::{Client, Command, Launch, Reply, Server, at_each_thread_count, wait_until};

/// A text that shows any part that is repeated, missing or moved.
fn text(len: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    let piece: String = (0..1009).map(|_| rng.alphanumeric()).collect();
    piece.repeat(len / piece.len() + 1)[..len].to_owned()
}

fn texts(reply: &Reply) -> Vec<&str> {
    reply.items().iter().map(Reply::text).collect()
}

#[test]
fn long_items_arrive_whole_from_every_command() {
    let owned = [700_000, 3, 131_073, 131_072, 262_144, 5, 400_000].map(text);
    let items = owned.each_ref().map(String::as_str);
    at_each_thread_count(|server| {
        let (client, mut waiter) = (&mut server.client(), server.client());
        let (list, other) = (server.key_on(0, "list"), server.key_on(1, "other"));
        let push = Command::from(format!("RPUSH {list}"));
        client.check(items.iter().fold(push, |push, item| push.arg(*item)), ":7");
        assert!(texts(&client.call(format!("LRANGE {list} 0 -1"))) == items);
        let indexed = client.transaction((0..7).map(|index| format!("LINDEX {list} {index}")));
        assert!(texts(&indexed) == items);

        waiter.send(format!("BLPOP {other} 0"));
        client.wait_for_blocked(1);
        let taken = client.pipeline([
            format!("LMOVE {list} {list} LEFT LEFT"),
            format!("LMOVE {list} {other} LEFT RIGHT"),
            format!("RPOP {list}"),
            format!("RPOP {list} 4"),
        ]);
        assert!(waiter.read()[1].text() == items[0]);
        assert!(
            taken[..3]
                .iter()
                .map(Reply::text)
                .eq([0, 0, 6].map(|index| items[index]))
        );
        assert!(texts(&taken[3]) == [5, 4, 3, 2].map(|index| items[index]));
    });
}

#[test]
fn long_entries_arrive_whole_from_every_command() {
    let bodies = [1_200_000, 3, 300_000, 300_001, 20_000, 700_000].map(text);
    let check = |entries: &[Reply], order: &[usize]| {
        assert_eq!(entries.len(), order.len());
        for (entry, index) in entries.iter().zip(order) {
            assert_eq!(entry[0].text(), format!("{}-0", index + 1));
            assert!(texts(&entry[1]) == ["", "", "body", &bodies[*index], "n", "last"]);
        }
    };
    at_each_thread_count(|server| {
        let client = &mut server.client();
        for (number, body) in (1..).zip(&bodies) {
            let add = Command::from(format!("XADD s {number}-0 '' '' body")).arg(&**body);
            client.call(add.arg("n").arg("last"));
        }
        client.call("XGROUP CREATE s g 0");
        let all = [0, 1, 2, 3, 4, 5];
        // Short entries make the long ones look few enough for one slice.
        for _ in 0..2 {
            client.call("XGROUP SETID s g 0");
            check(client.call("XRANGE s - 6").items(), &all);
            check(client.call("XRANGE s - 1").items(), &[0]);
            check(client.call("XREVRANGE s 6 3").items(), &[5, 4, 3, 2]);
            for options in ["STREAMS s >", "STREAMS s 0", "CLAIM 0 STREAMS s >"] {
                let read = client.call(format!("XREADGROUP GROUP g c COUNT 6 {options}"));
                let entries = read[0][1].items();
                check(entries, &all);
                if options.starts_with("CLAIM") {
                    assert!(entries.iter().all(|entry| entry[3].integer() == 2));
                }
            }
            let claimed = client.call("XAUTOCLAIM s g c 0 0");
            check(claimed[1].items(), &all);
            assert!(claimed[2].items().is_empty());
            client.pipeline((0..300).map(|_| "XADD s 7-* f v"));
        }
    });
}

/// Checks that a client which does not read its reply to `command` holds little memory.
fn holds_little(server: &Server, admin: &mut Client, command: &str) {
    let mut idle = server.client();
    let id = idle.call("CLIENT ID").integer();
    idle.send(command);
    wait_until("the reply has begun", || idle.is_readable());
    let list = admin.call(format!("CLIENT LIST ID {id}"));
    let mut fields = list.text().split(' ');
    let held = fields.find_map(|field| field.strip_prefix("tot-mem="));
    let held: u64 = held.unwrap().parse().unwrap();
    assert!(held < 4 << 20, "{command:.40} holds {held} bytes");
}

#[test]
fn an_unread_reply_is_not_copied_whole() {
    let server = &Launch::ringtide(2).flags(&["--appendonly", "no"]).start();
    let client = &mut server.client();
    let (huge, long) = (text(16 << 20), text(100_000));
    client.call(Command::from("RPUSH list").arg(&*huge).arg(&*huge));
    client.call(Command::from("XADD s 1-0 body").arg(&*huge));
    client.call("XGROUP CREATE s g 0");
    let names = Vec::from_iter((0..160).map(|number| format!("s{number}")));
    for name in &names {
        client.call(Command::from(format!("XADD {name} * body")).arg(&*long));
    }
    for command in [
        "LINDEX list 0",
        "LRANGE list 0 -1",
        "LMOVE list list LEFT RIGHT",
        "LPOP list",
        "XRANGE s - +",
        "XREADGROUP GROUP g c STREAMS s >",
        "XCLAIM s g c 0 1-0",
        "XINFO STREAM s",
        &format!("XREAD STREAMS {}{}", names.join(" "), " 0".repeat(160)),
    ] {
        holds_little(server, client, command);
    }
}
