//! Appends that a message or a keyspace notification announces. No announced entry may be lost.

use ringtide_tests::{Client, key_on};

use super::{Actor, Load, exchange};

const STREAMS: usize = 2;
const APPENDS_A_TURN: usize = 8;

#[derive(Default)]
pub struct Announcements {
    /// Of each stream, when the server started.
    start_lens: [usize; STREAMS],
    /// The greatest lengths that each listener has heard of.
    heard: [[usize; STREAMS]; 2],
}

fn keys() -> [String; STREAMS] {
    std::array::from_fn(|stream| key_on(stream, STREAMS, &format!("announced{stream}:")))
}

/// Entry `n` of a stream has the ID `0-n`, and a message that says `n`.
fn writer<'a>(mut lens: [usize; STREAMS]) -> Actor<'a> {
    let keys = keys();
    Box::new(move |client| {
        let mut commands = Vec::new();
        for turn in 0..APPENDS_A_TURN {
            let (key, len) = (&keys[turn % STREAMS], &mut lens[turn % STREAMS]);
            *len += 1;
            let pair = [
                format!("XADD {key} 0-{len} f v"),
                format!("PUBLISH {key} {len}"),
            ];
            match turn % 3 {
                0 => commands
                    .extend([&["MULTI".to_owned()][..], &pair, &["EXEC".to_owned()]].concat()),
                _ => commands.extend(pair),
            }
        }
        exchange(client, &commands).map(drop)
    })
}

/// A notification has no number, so counting them from a late start gives a lower bound.
fn listener<'a>(prefix: &'static str, heard: &'a mut [usize; STREAMS]) -> Actor<'a> {
    let (channels, mut is_subscribed) = (keys().map(|key| format!("{prefix}{key}")), false);
    Box::new(move |client| {
        if !std::mem::replace(&mut is_subscribed, true) {
            client.try_call("CONFIG SET notify-keyspace-events Kt")?;
            client.try_send_all([format!("SUBSCRIBE {}", channels.join(" "))])?;
        }
        let message = client.try_read()?;
        if message[0].text() == "message" {
            let stream = channels
                .iter()
                .position(|it| it == message[1].text())
                .unwrap();
            heard[stream] = message[2].text().parse().unwrap_or(heard[stream] + 1);
        }
        Ok(())
    })
}

impl Load for Announcements {
    fn actors(&mut self) -> Vec<Actor<'_>> {
        let [by_message, by_notification] = &mut self.heard;
        vec![
            writer(self.start_lens),
            listener("", by_message),
            listener("__keyspace@0__:", by_notification),
        ]
    }

    fn verify(&mut self, client: &mut Client) {
        for (stream, key) in keys().iter().enumerate() {
            let len = client.call(format!("XLEN {key}")).integer() as usize;
            for heard in &mut self.heard {
                assert!(
                    heard[stream] <= len,
                    "entry {} of {key} was announced, and {len} are kept",
                    heard[stream]
                );
                heard[stream] = len;
            }
            self.start_lens[stream] = len;
        }
    }
}
