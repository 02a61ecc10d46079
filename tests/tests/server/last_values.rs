//! `PUBSUB POLICY … LASTVALUE`: the seam between last values and live messages, and their memory.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use ringtide_tests::{
    Client, Command, Launch, Scraper, alongside, at_each_thread_count, in_parallel, wait_until,
};

/// The channel, and the number that the message starts with.
fn read_message(client: &mut Client) -> (String, u64) {
    let frame = client.read();
    let [.., channel, payload] = frame.items() else {
        panic!("{frame} is no message")
    };
    let number = payload.text().trim_end().parse().unwrap();
    (channel.text().to_owned(), number)
}

#[test]
fn a_subscriber_that_joins_busy_channels_meets_no_gap_and_no_duplicate() {
    at_each_thread_count(|server| {
        server.client().check("PUBSUB POLICY md.* LASTVALUE", "+OK");
        let answered = [(); 3].map(|()| AtomicU64::new(0));
        let publish = |index: usize, goes_on: &dyn Fn() -> bool| {
            let (mut client, mut last) = (server.client(), 0);
            let lead = ["PUBLISH", "PUBLISH", "SPUBLISH"][index];
            while goes_on() {
                let write = (index == 1).then(|| format!("SET written {last}"));
                let messages = (last + 1..=last + 8).map(|it| format!("{lead} md.{index} {it}"));
                client.pipeline(write.into_iter().chain(messages));
                last += 8;
                answered[index].store(last, SeqCst);
            }
        };
        let join = |round: usize| {
            let (command, index) = [
                ("SUBSCRIBE md.0", 0),
                ("PSUBSCRIBE md.[1]", 1),
                ("SSUBSCRIBE md.2", 2),
            ][round % 3];
            let (mut client, least) = (server.client(), answered[index].load(SeqCst));
            client.call(command);
            let (_, first) = read_message(&mut client);
            assert!(first >= least, "{first} is older than {least}");
            (1..20).for_each(|step| assert_eq!(read_message(&mut client).1, first + step));
        };
        alongside(
            |goes_on| in_parallel(0..3, |index| publish(index, goes_on)),
            || {
                wait_until("all publish", || {
                    answered.iter().all(|it| it.load(SeqCst) > 0)
                });
                (0..45).for_each(join)
            },
        );
    });
}

#[test]
fn more_last_values_than_the_output_limit_come_as_they_are_read_and_before_newer_messages() {
    const CHANNELS: usize = 2000;
    at_each_thread_count(|server| {
        let (mut publisher, mut client) = (server.client(), server.client());
        publisher.call("CONFIG SET client-output-buffer-limit 'pubsub 1mb 0 0'");
        publisher.call("PUBSUB POLICY * LASTVALUE");
        let old = |it| Command::from(format!("PUBLISH md.{it}")).arg(format!("{:<5000}", 1));
        publisher.pipeline((0..CHANNELS).map(old));
        client.call("PSUBSCRIBE md.*");
        publisher.pipeline(
            (0..CHANNELS)
                .step_by(2)
                .map(|it| format!("PUBLISH md.{it} 2")),
        );
        publisher.call("PUBLISH md.end 3");
        let mut newest = BTreeMap::new();
        while let (channel, number @ ..3) = read_message(&mut client) {
            assert!(newest.insert(channel, number) < Some(number));
        }
        let wanted = (0..CHANNELS).map(|it| (format!("md.{it}"), 2 - it as u64 % 2));
        assert_eq!(newest, wanted.collect());
    });
}

#[test]
fn the_values_that_were_published_longest_ago_make_room() {
    let flags = ["--last-values-max-bytes", "100kb"];
    let (server, scraper) = Scraper::start(Launch::ringtide(2).flags(&flags));
    let (mut publisher, mut client) = (server.client(), server.client());
    publisher.call("PUBSUB POLICY * LASTVALUE");
    let pair = |it| {
        [
            format!("PUBLISH md.{it} {it}"),
            format!("PUBLISH busy {it}"),
        ]
    };
    publisher.pipeline((0..2000).flat_map(pair));
    let all = scraper.scrape();
    let kept = all["last_values"] as u64;
    assert!((90_000.0..=102_400.0).contains(&all["last_values_bytes"]));
    assert_eq!(all["last_values_evicted_total"] as u64, 2001 - kept);
    client.call("PSUBSCRIBE md.*");
    let mut numbers: Vec<_> = (1..kept).map(|_| read_message(&mut client).1).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(2001 - kept..2000));

    // A message that is too large to keep leaves no older one in its place.
    publisher.call(Command::from("PUBLISH busy").arg("x".repeat(20_000)));
    client.call("SUBSCRIBE busy");
    client.check("PING", r#"["pong" ""]"#);
    publisher.call("PUBSUB POLICY * NONE");
    assert_eq!(scraper.scrape()["last_values_bytes"], 0.0);
}

#[test]
fn the_examples_of_the_manual_run() {
    ringtide_tests::run_examples("docs/last-values.md");
}
