//! Policies and trims do not scan: work costs about the same CPU time however much stands beside it.

use std::time::Duration;

use ringtide_tests::{Client, Launch, Server, wait_until};

const HOUR: u64 = 3_600_000;

fn run(client: &mut Client, commands: impl IntoIterator<Item = String>) {
    for batch in Vec::from_iter(commands).chunks(1000) {
        for reply in client.pipeline(batch) {
            assert!(!reply.is_error(), "{reply}");
        }
    }
}

fn cost(server: &Server, work: impl FnOnce()) -> Duration {
    let before = server.cpu_time();
    work();
    server.cpu_time() - before
}

/// Does `work` after `prepare` has set up a few of something, and again with `many`.
#[track_caller]
fn costs_the_same(many: u64, prepare: impl Fn(&mut Client, u64), work: impl Fn(&mut Client)) {
    let [beside_few, beside_many] = [100, many].map(|count| {
        let flags = ["--appendonly", "no", "--busy-poll-us", "0"];
        let server = Launch::ringtide(1).flags(&flags).start();
        let client = &mut server.client();
        prepare(client, count);
        cost(&server, || work(client))
    });
    println!("{beside_few:?} beside 100, {beside_many:?} beside {many}");
    assert!(beside_many < 4 * beside_few + Duration::from_millis(200));
}

/// Leaves `count` entries pending in the group `g`.
fn pending(client: &mut Client, count: u64) {
    client.check("XGROUP CREATE s g 0 MKSTREAM", "+OK");
    run(client, (0..count).map(|_| "XADD s * f v".into()));
    let read = |_| "XREADGROUP GROUP g lost COUNT 2 STREAMS s >".into();
    run(client, (0..count / 2).map(read));
}

fn add_and_read(options: &str) -> impl Iterator<Item = String> {
    let read = format!("XREADGROUP GROUP g c {options} NOACK STREAMS s >");
    (0..1000).flat_map(move |_| ["XADD s * f v".into(), read.clone()])
}

#[test]
fn a_retrying_read_passes_trimmed_entries_once() {
    costs_the_same(20_000, pending, |client| {
        // In a transaction, nothing else clears them away.
        let start = ["XRETRY s g AFTER 1", "XTRIM s MAXLEN 0", "XRETRY s g"].map(String::from);
        let all = start.into_iter().chain(add_and_read(""));
        assert!(
            !client
                .transaction(all.chain(["XRETRY s g NONE".into()]))
                .is_error()
        );
    });
}

#[test]
fn a_claiming_read_passes_deleted_entries_once() {
    let prepare = |client: &mut Client, count| {
        client.call("XADD s 1-0 stays first");
        pending(client, count);
        client.call("XACK s g 1-0");
        let entries = client.call("XRANGE s (1-0 +");
        let ids = Vec::from_iter(entries.items().iter().map(|entry| entry[0].text()));
        client.call(format!("XDEL s {}", ids.join(" ")));
    };
    costs_the_same(20_000, prepare, |client| {
        run(client, add_and_read("CLAIM 1"))
    });
}

#[test]
fn a_sparing_trim_passes_pending_entries_once() {
    let prepare = |client: &mut Client, count| {
        pending(client, count);
        client.check("XTRIM s MAXLEN 0 ACKED", ":0");
    };
    costs_the_same(20_000, prepare, |client| {
        let trims = add_and_read("").flat_map(|it| [it, "XTRIM s MAXLEN 0 ACKED".into()]);
        run(client, trims.take(1200));
    });
}

#[test]
fn a_trim_or_a_deletion_asks_only_the_groups_that_hold_an_entry() {
    let prepare = |client: &mut Client, count| {
        let create = |number| format!("XGROUP CREATE s {number} 9999-0 MKSTREAM");
        run(client, (0..count).map(create));
        client.call("XRETAIN s ACKED MAXLEN 9999");
    };
    costs_the_same(10_000, prepare, |client| {
        let round = |ms| {
            [
                format!("XADD s MAXLEN 0 ACKED {ms}-1 f v"),
                format!("XADD s MAXLEN 0 DELREF {ms}-2 f v"),
                format!("XDELEX s ACKED IDS 1 {ms}-2"),
            ]
        };
        run(client, (1..500).flat_map(round));
    });
}

#[test]
fn a_dead_letter_costs_nothing_for_the_other_groups() {
    let prepare = |client: &mut Client, count| {
        client.call("XADD s 1-0 f v");
        let group = |number| {
            [
                format!("XGROUP CREATE s {number} 0"),
                format!("XRETRY s {number} AFTER {HOUR} MAXDELIVERIES 1 DEADLETTER dead"),
                format!("XREADGROUP GROUP {number} c STREAMS s >"),
            ]
        };
        run(client, (0..count).flat_map(group));
        // Groups are looked at in turn, so this letter follows the look at all others.
        client.call(format!("XNACK s {} FAIL IDS 1 1-0", count - 1));
        wait_until("it is sent", || client.call("XLEN dead").integer() == 1);
    };
    costs_the_same(8000, prepare, |client| {
        let mut last = client.call("XRANGE dead - +")[0][0].text().to_owned();
        for number in 0..60 {
            client.check(format!("XNACK s {number} FAIL IDS 1 1-0"), ":1");
            let letters = client.call(format!("XREAD BLOCK 0 STREAMS dead {last}"));
            last = letters[0][1][0][0].text().to_owned();
        }
    });
}
