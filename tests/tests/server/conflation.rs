//! Conflation: a subscriber that falls behind skips to the newest message of each channel.

use std::collections::BTreeMap;

use ringtide_tests::{Client, Command, Server, at_each_thread_count, wait_until};

/// Together more than the kernel's buffers take.
const MESSAGES: u64 = 400;
const BODY_LEN: usize = 50_000;
const CHANNELS: u64 = 4;
const DROPPED: &str = "client_output_buffer_limit_disconnections";

fn subscriber(server: &Server, protocol: u8, subscribe: &str) -> Client {
    let mut client = server.client();
    client.call(format!("HELLO {protocol}"));
    client.check("CLIENT CONFLATE ON", "+OK");
    client.check(subscribe, "... :1]");
    client
}

fn message(channel: u64, number: u64) -> Command {
    Command::from(format!("PUBLISH md.{channel}")).arg(format!("{number:<BODY_LEN$}"))
}

fn flood(publisher: &mut Client, channel_count: u64) {
    publisher.pipeline((1..=MESSAGES).map(|number| message(number % channel_count, number)));
}

fn skipped(client_line: &str) -> u64 {
    let mut fields = client_line.split_whitespace();
    let count = fields.find_map(|field| field.strip_prefix("conflate-skipped="));
    count.unwrap().parse().unwrap()
}

/// Reads up to an unsubscribe. Returns how many messages came, and the last of each channel.
fn read_all(client: &mut Client) -> (u64, BTreeMap<String, u64>) {
    let (mut count, mut last, mut newest) = (0, 0, BTreeMap::new());
    loop {
        let frame = client.read();
        if frame[0].text().ends_with("unsubscribe") {
            return (count, newest);
        }
        let [.., channel, payload] = frame.items() else {
            panic!("{frame} is no message")
        };
        let number = payload.text().trim_end().parse().unwrap();
        assert!(number > last, "{number} came after {last}");
        newest.insert(channel.text().to_owned(), number);
        (count, last) = (count + 1, number);
    }
}

#[test]
fn one_that_falls_behind_ends_with_the_newest_of_each_channel_and_a_count_of_the_rest() {
    at_each_thread_count(|server| {
        let mut publisher = server.client();
        for (protocol, limit) in [(2, "4mb 0 0"), (3, "200kb 1kb 0")] {
            let setting = format!("CONFIG SET client-output-buffer-limit 'pubsub {limit}'");
            publisher.check(setting, "+OK");
            let mut slow = subscriber(server, protocol, "PSUBSCRIBE md.*");
            flood(&mut publisher, CHANNELS);
            slow.send("PUNSUBSCRIBE");
            let (count, newest) = read_all(&mut slow);
            let last_ones = MESSAGES - CHANNELS + 1..=MESSAGES;
            let wanted = last_ones.map(|number| (format!("md.{}", number % CHANNELS), number));
            assert_eq!(newest, wanted.collect());
            assert!(count < MESSAGES);
            assert_eq!(skipped(slow.call("CLIENT INFO").text()), MESSAGES - count);
        }
        assert_eq!(publisher.info("stats", DROPPED), 0);
    });
}

#[test]
fn the_newest_message_comes_unasked_and_then_everything_does_again() {
    at_each_thread_count(|server| {
        let mut publisher = server.client();
        let mut client = subscriber(server, 3, "SUBSCRIBE md.0");
        flood(&mut publisher, 1);
        while client.read()[2].text().trim_end() != MESSAGES.to_string() {}
        let before = skipped(client.call("CLIENT INFO").text());
        assert!(before > 0);
        for _ in 0..5 {
            publisher.pipeline((0..500).map(|number| format!("PUBLISH md.0 {number}")));
            (0..500).for_each(|number| assert_eq!(client.read()[2].text(), number.to_string()));
        }
        assert_eq!(skipped(client.call("CLIENT INFO").text()), before);
    });
}

#[test]
fn under_a_policy_a_stalled_subscriber_reads_few_stale_quotes_and_misses_no_other_message() {
    const QUOTES: u64 = 30_000;
    const NEWS_INTERVAL: u64 = 100;
    at_each_thread_count(|server| {
        let (mut publisher, mut slow) = (server.client(), server.client());
        publisher.check("PUBSUB POLICY md.* CONFLATE", "+OK");
        slow.call("PSUBSCRIBE *");
        for first in (1..=QUOTES).step_by(1000) {
            publisher.pipeline((first..first + 1000).map(|number| {
                let channel = ["md.0", "news"][usize::from(number % NEWS_INTERVAL == 1)];
                Command::from(format!("PUBLISH {channel}")).arg(format!("{number:<100}"))
            }));
        }
        let (mut last, mut news, mut quotes) = (0, 0, 0);
        while last < QUOTES {
            let frame = slow.read();
            let number = frame[3].text().trim_end().parse().unwrap();
            assert!(number > last, "{number} came after {last}");
            *(if frame[2].text() == "news" {
                &mut news
            } else {
                &mut quotes
            }) += 1;
            last = number;
        }
        assert_eq!(news, QUOTES / NEWS_INTERVAL);
        // Most of them were in the subscriber's own socket.
        assert!(quotes < QUOTES / 4, "{quotes} quotes were read");
    });
}

#[test]
fn under_a_policy_the_other_channels_keep_the_output_limit() {
    let server = Server::start(2);
    let (mut publisher, mut slow) = (server.client(), server.client());
    publisher.call("CONFIG SET client-output-buffer-limit 'pubsub 4mb 0 0'");
    publisher.call("PUBSUB POLICY md.0 CONFLATE");
    slow.call("PSUBSCRIBE md.*");
    flood(&mut publisher, 1);
    assert_eq!(publisher.info("stats", DROPPED), 0);
    flood(&mut publisher, 2);
    wait_until("it is closed", || publisher.info("stats", DROPPED) == 1);
}

#[test]
fn off_and_reset_bring_the_output_limit_back() {
    at_each_thread_count(|server| {
        let mut publisher = server.client();
        publisher.call("CONFIG SET client-output-buffer-limit 'pubsub 1mb 0 0'");
        let _stalled = ["CLIENT CONFLATE OFF", "RESET"].map(|undo| {
            let mut client = server.client();
            client.check("CLIENT CONFLATE MAYBE", "-ERR syntax error");
            client.check("CLIENT CONFLATE on", "+OK");
            client.check("CLIENT INFO", "... conflate=1 ...");
            client.pipeline([undo, "SUBSCRIBE md.0"]);
            client
        });
        flood(&mut publisher, 1);
        wait_until("both are closed", || publisher.info("stats", DROPPED) == 2);
    });
}

#[test]
fn channels_that_never_repeat_cannot_take_all_memory() {
    let server = Server::start(2);
    let mut publisher = server.client();
    let _stalled = subscriber(&server, 2, "PSUBSCRIBE md.*");
    publisher.pipeline((0..1000).map(|number| message(number, number)));
    wait_until("it is closed", || publisher.info("stats", DROPPED) == 1);
}

#[test]
fn the_examples_of_the_manual_run() {
    ringtide_tests::run_examples("docs/conflation.md");
}
