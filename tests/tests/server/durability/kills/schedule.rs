//! A large sorted set of jobs with their data in a hash. Each job is due or done, never both.

use std::collections::BTreeSet;

use ringtide_tests::Client;

use super::{Actor, Load, transact};

/// So many that the values are trees, whose leaves checkpoints share.
const BACKLOG: usize = 600;

pub struct Schedule {
    /// Jobs are numbered from 0, and finished in that order.
    added: usize,
    finished: usize,
}

fn add(job: usize) -> [String; 2] {
    [
        format!("HSETEX schedule:data EXAT 4102444800 FIELDS 1 {job} data{job}"),
        format!("ZADD schedule:due {job} {job}"),
    ]
}

impl Schedule {
    pub fn new(client: &mut Client) -> Self {
        client.pipeline((0..BACKLOG).flat_map(add));
        Self {
            added: BACKLOG,
            finished: 0,
        }
    }
}

impl Load for Schedule {
    fn actors(&mut self) -> Vec<Actor<'_>> {
        vec![Box::new(|client| {
            assert_eq!(transact(client, &add(self.added))?.to_string(), "[:1 :1]");
            self.added += 1;
            let job = self.finished;
            let finish = [
                "ZPOPMIN schedule:due".to_owned(),
                format!("HGETDEL schedule:data FIELDS 1 {job}"),
                format!("SADD schedule:done job{job}"),
            ];
            let expected = format!(r#"[["{job}" "{job}"] ["data{job}"] :1]"#);
            assert_eq!(transact(client, &finish)?.to_string(), expected);
            self.finished += 1;
            Ok(())
        })]
    }

    fn verify(&mut self, client: &mut Client) {
        let mut jobs = |command: &str| -> BTreeSet<usize> {
            let names = client.call(command);
            let numbers = names
                .items()
                .iter()
                .map(|it| it.text().trim_start_matches("job").parse());
            numbers.map(Result::unwrap).collect()
        };
        let (due, done) = (
            jobs("ZRANGE schedule:due 0 -1"),
            jobs("SMEMBERS schedule:done"),
        );
        assert_eq!(jobs("HKEYS schedule:data"), due);
        let (added, finished) = (done.len() + due.len(), done.len());
        assert!(
            done.into_iter().chain(due).eq(0..added),
            "a job is lost or doubled"
        );
        assert!(
            (self.added..=self.added + 1).contains(&added),
            "{added} of {}",
            self.added
        );
        assert!(
            (self.finished..=self.finished + 1).contains(&finished),
            "{finished} of {}",
            self.finished
        );
        client.check(
            format!(
                "HEXPIRETIME schedule:data FIELDS 2 {finished} {}",
                added - 1
            ),
            "[:4102444800 :4102444800]",
        );
        (self.added, self.finished) = (added, finished);
    }
}
