//! One connection that pipelines writes to every shard in turn. A kill must leave a prefix of them.

use ringtide_tests::{Client, key_on};

use super::{Actor, Load, exchange, number};

const RUNGS: usize = 5;
const CLIMBS_A_TURN: usize = 8;

#[derive(Default)]
pub struct Ladder {
    /// How many of its writes are acknowledged.
    told: usize,
}

fn key(write: usize) -> String {
    key_on(write % RUNGS, RUNGS, &format!("rung{}:", write % RUNGS))
}

impl Load for Ladder {
    fn actors(&mut self) -> Vec<Actor<'_>> {
        let told = &mut self.told;
        let writes: Vec<_> = (*told..*told + RUNGS * CLIMBS_A_TURN)
            .map(|write| format!("INCR {}", key(write)))
            .collect();
        vec![Box::new(move |client| {
            exchange(client, &writes)?;
            *told += writes.len();
            Ok(())
        })]
    }

    fn verify(&mut self, client: &mut Client) {
        let reads = client.pipeline((0..RUNGS).map(|rung| format!("GET {}", key(rung))));
        let counts: Vec<_> = reads.iter().map(number).collect();
        let kept: usize = counts.iter().sum();
        let prefix: Vec<_> = (0..RUNGS)
            .map(|rung| (kept + RUNGS - 1 - rung) / RUNGS)
            .collect();
        assert_eq!(
            counts, prefix,
            "a later write is kept without an earlier one"
        );
        assert!(
            kept >= self.told,
            "{kept} writes are kept, of {}",
            self.told
        );
        self.told = kept;
    }
}
