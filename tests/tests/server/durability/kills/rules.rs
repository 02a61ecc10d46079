//! Rules that keep changing, each followed by a stream that gets its limit from them.

use ringtide_tests::Client;

use super::{Actor, Load, transact};

const STREAMS: i64 = 8;

#[derive(Default)]
pub struct Rules {
    /// The last limit that was set. It rises by one each time.
    limit: i64,
}

fn options(limit: i64) -> &'static str {
    ["LASTVALUE", "CONFLATE"][limit as usize % 2]
}

impl Load for Rules {
    fn actors(&mut self) -> Vec<Actor<'_>> {
        vec![Box::new(|client| {
            let limit = self.limit + 1;
            let key = format!("ruled:{}", limit % STREAMS);
            let commands = [
                format!("XDEFAULTS ruled:* RETAIN MAXLEN {limit}"),
                format!("PUBSUB POLICY ruled {}", options(limit)),
                format!("DEL {key}"),
                format!("XADD {key} * made anew"),
            ];
            transact(client, &commands)?.items();
            self.limit = limit;
            Ok(())
        })]
    }

    fn verify(&mut self, client: &mut Client) {
        let (limit, answered) = (client.call("XDEFAULTS ruled:*")[3][1].integer(), self.limit);
        assert!(
            (answered..=answered + 1).contains(&limit),
            "{limit} of {answered}"
        );
        let policy = client.call("PUBSUB POLICY ruled");
        assert_eq!(policy[5].integer(), limit % 2);
        for earlier in (limit - STREAMS + 1).max(1)..=limit {
            let retention = client.call(format!("XRETAIN ruled:{}", earlier % STREAMS));
            assert_eq!(retention[1].integer(), earlier);
        }
        self.limit = limit;
    }
}
