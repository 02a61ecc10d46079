//! A load that goes on through any fault, and then accounts for all that it was told.
//!
//! Producers append numbers in order, and send again with `IDMP` what got no answer. An observer
//! beside each host reads all the time. The streams are in database 1.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use ringtide_tests::{Client, Endpoint, Group, Reply, alongside, in_parallel, wait_until};

const PRODUCERS: usize = 2;
const BATCH: usize = 8;
/// After this, a producer takes its host for frozen at first.
const REPLY_PATIENCE: Duration = Duration::from_millis(300);
const PAUSE: Duration = Duration::from_millis(5);

#[derive(Default)]
pub struct Ledger {
    acknowledged: [AtomicUsize; PRODUCERS],
}

impl Ledger {
    /// Runs `faults` under load. At its end, all hosts must be running and connected.
    pub fn run(group: &mut Group, faults: impl FnOnce(&mut Group, &Self)) {
        let (ledger, hosts) = (Self::default(), group.endpoints());
        let load = |is_running: &(dyn Fn() -> bool + Sync)| {
            alongside(
                |_| in_parallel(&hosts, |host| ledger.observe(host, is_running)),
                || in_parallel(0..PRODUCERS, |it| ledger.produce(it, &hosts, is_running)),
            )
        };
        let ((seen, acknowledged), ()) = alongside(load, || {
            ledger.wait_for_progress();
            faults(group, &ledger);
            ledger.wait_for_progress();
        });
        group.assert_equal_data();
        let mut client = group.client(0);
        client.check("SELECT 1", "+OK");
        let streams = (0..PRODUCERS).map(|it| client.call(format!("XRANGE ledger{it} - +")));
        let streams = Vec::from_iter(streams);
        for (stream, ids) in streams.iter().zip(acknowledged) {
            assert!((ids.len()..=ids.len() + BATCH).contains(&stream.items().len()));
            for (number, entry) in stream.items().iter().enumerate() {
                assert_eq!(entry[1][1].text(), number.to_string(), "lost or doubled");
                assert!(
                    ids.get(number).is_none_or(|id| *id == entry[0]),
                    "{entry} had another ID"
                );
            }
        }
        let kept = BTreeSet::from_iter(streams[0].items());
        for entry in seen.iter().flatten() {
            assert!(kept.contains(entry), "{entry} was shown, and taken back");
        }
    }

    /// Waits until each producer has had a new batch acknowledged.
    #[track_caller]
    pub fn wait_for_progress(&self) {
        for count in &self.acknowledged {
            let goal = count.load(SeqCst) + 2 * BATCH;
            wait_until("writes go on", || count.load(SeqCst) >= goal);
        }
    }

    /// Gives the IDs that were acknowledged.
    fn produce(
        &self,
        producer: usize,
        hosts: &[Endpoint],
        is_running: &dyn Fn() -> bool,
    ) -> Vec<Reply> {
        let mut ids = Vec::new();
        let append = |n| format!("XADD ledger{producer} IDMP producer {n} * number {n}");
        let mut patience = REPLY_PATIENCE;
        while is_running() {
            let Some(mut client) = selected(Endpoint::find_leader(hosts).1) else {
                continue;
            };
            // The host may be slow and not frozen.
            patience += REPLY_PATIENCE / 2;
            client.socket().set_read_timeout(Some(patience)).unwrap();
            while is_running() {
                let goal = ids.len() + BATCH;
                if client.try_send_all((ids.len()..goal).map(append)).is_ok() {
                    let replies = (0..BATCH).map_while(|_| client.try_read().ok());
                    ids.extend(replies.take_while(|reply| !is_refusal(reply)));
                }
                self.acknowledged[producer].store(ids.len(), SeqCst);
                if ids.len() < goal {
                    break;
                }
                sleep(PAUSE);
            }
        }
        ids
    }

    /// Gives the entries that the host has shown. While it claims to lead, it must show the newest.
    fn observe(&self, host: &Endpoint, is_running: &dyn Fn() -> bool) -> BTreeSet<Reply> {
        let mut seen = BTreeSet::new();
        let mut look = |client: &mut Client| {
            let acknowledged = self.acknowledged[0].load(SeqCst);
            let leads = client.try_call("ROLE").ok()?.matches(r#"["master" ...]"#);
            let newest = client.try_call("XREVRANGE ledger0 + - COUNT 1").ok();
            let newest = newest.filter(|reply| !is_refusal(reply))?;
            let count = newest.items().first().map_or(0, |entry| {
                seen.insert(entry.clone());
                entry[1][1].text().parse::<usize>().unwrap() + 1
            });
            assert!(
                !leads || count >= acknowledged,
                "a leader showed {count} of {acknowledged}"
            );
            Some(())
        };
        let mut client = None;
        while is_running() {
            client = client.or_else(|| selected(host.connect().ok()?));
            client.take_if(|client| look(client).is_none());
            sleep(PAUSE);
        }
        seen
    }
}

fn selected(mut client: Client) -> Option<Client> {
    client
        .socket()
        .set_read_timeout(Some(10 * REPLY_PATIENCE))
        .ok()?;
    client
        .try_call("SELECT 1")
        .ok()?
        .matches("+OK")
        .then_some(client)
}

/// Whether the host says that it does not lead. Any other error fails the test.
pub fn is_refusal(reply: &Reply) -> bool {
    let is_refusal = ["-READONLY ...", "-LOADING ..."]
        .iter()
        .any(|it| reply.is_error() && reply.matches(it));
    assert!(is_refusal || !reply.is_error(), "{reply}");
    is_refusal
}
