//! Entries that are delayed by a few milliseconds, so that some come due around each kill.

use std::collections::BTreeMap;
use std::time::SystemTime;

use ringtide_tests::{Client, Reply, wait_until};

use super::{Actor, Load, number};

#[derive(Default)]
pub struct Delays {
    /// Jobs are numbered from 1.
    sent: usize,
    /// Whether each job must be appended, or must not. One that is missing here may be.
    outcomes: BTreeMap<usize, bool>,
    seen: Vec<Reply>,
}

impl Load for Delays {
    fn actors(&mut self) -> Vec<Actor<'_>> {
        let schedule = |client: &mut Client| {
            self.sent += 1;
            let (job, now) = (self.sent, SystemTime::UNIX_EPOCH.elapsed().unwrap());
            let due_ms = now.as_millis() as usize + job % 23;
            let given = ["", &format!("ID j{job} ")][job % 2].to_owned();
            let delay = format!("XDELAY delayed AT {due_ms} {given}FIELDS job {job} due {due_ms}");
            let name = client.try_call(delay)?;
            let cancel = format!("XUNDELAY delayed {}", name.text());
            let is_cancelled = job.is_multiple_of(3) && client.try_call(cancel)?.integer() == 1;
            self.outcomes.insert(job, !is_cancelled);
            Ok(())
        };
        let watch = |client: &mut Client| {
            let last = self.seen.last().map_or("0", |entry| entry[0].text());
            let reply = client.try_call(format!("XREAD BLOCK 0 STREAMS delayed {last}"))?;
            self.seen.extend_from_slice(reply[0][1].items());
            Ok(())
        };
        vec![Box::new(schedule), Box::new(watch)]
    }

    fn verify(&mut self, client: &mut Client) {
        wait_until("all that was delayed is appended", || {
            client.call("XDELAYED delayed COUNT 0")[1].integer() == 0
        });
        let entries = client.call("XRANGE delayed - +");
        assert!(entries.items().starts_with(&self.seen), "an entry is lost");
        let mut counts = vec![0; self.sent + 1];
        for entry in entries.items() {
            let at_ms = entry[0].text().split_once('-').unwrap().0.parse::<usize>();
            assert!(at_ms.unwrap() >= number(&entry[1][3]), "{entry} is early");
            counts[number(&entry[1][1])] += 1;
        }
        for (job, count) in counts.into_iter().enumerate() {
            let is_appended = *self.outcomes.entry(job).or_insert(count > 0);
            assert_eq!(count, usize::from(is_appended), "job {job}");
        }
        self.seen = entries.items().to_vec();
    }
}
