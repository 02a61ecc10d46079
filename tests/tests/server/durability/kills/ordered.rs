//! An ordered group whose dead letters are redriven, beside a group that backs off and discards.

use std::collections::{BTreeMap, BTreeSet};

use ringtide_tests::{Client, Reply, key_on, wait_until};

use super::{Actor, Load, list, transact};

const DONE: &str = "ordered:done";
const VALUES: usize = 3;

/// The ID of a job is `0-` and its number, from 1, whose remainder is its value.
pub struct Ordered {
    jobs: String,
    /// On another shard, if there are several.
    dead: String,
    added: usize,
    /// The jobs that have been given up, and so may come out of turn.
    buried: BTreeSet<usize>,
    finished: Vec<usize>,
    /// How often the other group has handed each job out.
    attempts: BTreeMap<usize, usize>,
}

fn number(id: &Reply) -> usize {
    id.text().strip_prefix("0-").unwrap().parse().unwrap()
}

fn jobs_in(reply: &Reply) -> Vec<usize> {
    let entries = if reply.is_null() {
        &[]
    } else {
        reply[0][1].items()
    };
    entries.iter().map(|entry| number(&entry[0])).collect()
}

impl Ordered {
    pub fn new(client: &mut Client) -> Self {
        let (jobs, dead) = (key_on(1, 5, "ordered"), key_on(3, 5, "ordered:dead"));
        for command in [
            format!("XGROUP CREATE {jobs} g 0 MKSTREAM"),
            format!("XORDER {jobs} g BY k"),
            format!("XRETRY {jobs} g AFTER 3600000 MAXDELIVERIES 1000 DEADLETTER {dead}"),
            format!("XGROUP CREATE {jobs} h 0"),
            format!("XRETRY {jobs} h AFTER 1 BACKOFF 2 3 MAXDELIVERIES 3 DISCARD"),
        ] {
            client.check(command, "+OK");
        }
        Self {
            jobs,
            dead,
            added: 0,
            buried: BTreeSet::new(),
            finished: Vec::new(),
            attempts: BTreeMap::new(),
        }
    }
}

impl Load for Ordered {
    fn actors(&mut self) -> Vec<Actor<'_>> {
        let (jobs, dead) = (&self.jobs, &self.dead);
        let produce = |client: &mut Client| {
            let job = self.added + 1;
            let add = format!("XADD {} 0-{job} k {}", *jobs, job % VALUES);
            self.added = number(&client.try_call(add)?);
            Ok(())
        };
        let work = |client: &mut Client| {
            let read = format!("XREADGROUP GROUP g c COUNT 8 BLOCK 2 STREAMS {} >", *jobs);
            for job in jobs_in(&client.try_call(read)?) {
                if job.is_multiple_of(5) && self.buried.insert(job) {
                    client.try_call(format!("XNACK {} g FATAL IDS 1 0-{job}", *jobs))?;
                    continue;
                }
                let finish = [
                    format!("XACK {} g 0-{job}", *jobs),
                    format!("RPUSH {DONE} {job}"),
                ];
                assert_eq!(transact(client, &finish)?[0].integer(), 1);
                self.finished.push(job);
            }
            Ok(())
        };
        let operate = |client: &mut Client| {
            let read = format!("XREADGROUP GROUP h c COUNT 8 BLOCK 2 STREAMS {} >", *jobs);
            for job in jobs_in(&client.try_call(read)?) {
                let attempts = self.attempts.entry(job).or_default();
                *attempts += 1;
                assert!(*attempts <= 3, "job {job}");
            }
            let redriven = client.try_call(format!("XREDRIVE {} COUNT 2", *dead))?;
            assert!(redriven.integer() <= 2);
            Ok(())
        };
        vec![Box::new(produce), Box::new(work), Box::new(operate)]
    }

    fn verify(&mut self, client: &mut Client) {
        let (jobs, dead) = (&self.jobs, &self.dead);
        let done: Vec<usize> = list(client, DONE)
            .iter()
            .map(|it| it.parse().unwrap())
            .collect();
        assert!(done.starts_with(&self.finished), "a finished job is lost");
        let seen = client.transaction([
            format!("XPENDING {jobs} g - + 1000000"),
            format!("XRANGE {dead} - +"),
            format!("XINFO GROUPS {jobs}"),
            format!("XLEN {jobs}"),
        ]);
        let pending = Vec::from_iter(seen[0].items().iter().map(|it| number(&it[0])));
        let letters = seen[1].items().iter().map(|it| number(&it[1][7]));
        let out: Vec<_> = done
            .iter()
            .chain(&pending)
            .copied()
            .chain(letters)
            .collect();
        assert_eq!(
            BTreeSet::from_iter(&out).len(),
            out.len(),
            "a job is doubled"
        );
        let (lag, len) = (
            seen[2][0][11].integer() as usize,
            seen[3].integer() as usize,
        );
        assert_eq!(out.len() + lag, len, "a job is lost");
        assert!((self.added..=self.added + 1).contains(&len));
        for value in 0..VALUES {
            let is_in_turn = |job: &usize| job % VALUES == value && !job.is_multiple_of(5);
            let found = Vec::from_iter(done.iter().chain(&pending).copied().filter(is_in_turn));
            assert!((1..).filter(is_in_turn).take(found.len()).eq(found));
        }
        for entry in seen[0].items().iter().filter(|it| it[1].text() == "c") {
            client.check(
                format!("XNACK {jobs} g FAIL IDS 1 {}", entry[0].text()),
                ":1",
            );
        }
        wait_until("what is spent has been discarded", || {
            let pending = client.call(format!("XPENDING {jobs} h - + 1000000"));
            pending.items().iter().all(|it| it[3].integer() < 3)
        });
        (self.added, self.finished) = (len, done);
    }
}
