//! Rival scripts that take a number, and file it on every shard under keys that they do not declare.

use ringtide_tests::{Client, key_on};

use super::{Actor, Load, list, number};

const FILE: &str = "local number = redis.call('INCR', KEYS[1]) \
    for _, key in ipairs(ARGV) do redis.call('RPUSH', key, number) end return number";

#[derive(Default)]
pub struct Scripts {
    /// The highest number that each client was told.
    told: [usize; 2],
}

fn files() -> Vec<String> {
    (0..5).map(|shard| key_on(shard, 5, "filed")).collect()
}

impl Load for Scripts {
    fn actors(&mut self) -> Vec<Actor<'_>> {
        let mut actors: Vec<Actor> = Vec::new();
        for told in &mut self.told {
            let keys = files().join(" ");
            actors.push(Box::new(move |client| {
                // Now and then the text is new, so that it is undone and run again.
                let command = format!("EVAL \"{FILE} -- {}\" 1 filings {keys}", *told / 4);
                *told = client.try_call(command)?.integer() as usize;
                Ok(())
            }));
        }
        actors
    }

    fn verify(&mut self, client: &mut Client) {
        let (count, told) = (
            number(&client.call("GET filings")),
            self.told[0].max(self.told[1]),
        );
        assert!((told..=told + 2).contains(&count), "{count}, after {told}");
        let numbers: Vec<_> = (1..=count).map(|number| number.to_string()).collect();
        for key in files() {
            assert!(list(client, &key) == numbers, "a script is in part");
        }
        self.told = [count; 2];
    }
}
