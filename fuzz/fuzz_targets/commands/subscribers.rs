//! Steps in which a second connection follows a stream, or conflates channels.

use ringtide_engine::Config;
use ringtide_engine::fuzzing::StreamId;
use ringtide_fuzz::choices::Choices;
use ringtide_fuzz::contents::{bytes, items};
use ringtide_resp::Value;

use crate::model::{array, blurred, integer, ok};
use crate::streams::{self, entry_reply, id_reply, stream};
use crate::{Run, policies};

/// The most that a frame of the step `conflate` takes beside its message.
const FRAMING_BYTES: usize = 42;

fn text(text: &str) -> Value {
    Value::Bulk(text.into())
}

impl Run<'_> {
    /// Subscribes from some ID, and goes on through a few commands on streams.
    pub fn follow(&mut self, choices: &mut Choices) {
        self.collect();
        let mut draft = self.model.draft(choices);
        draft.push("XSUBSCRIBE");
        let key = draft.key(2);
        let mut seen = streams::id(&mut self.model, key, &mut draft);
        let link = self.rig.connect();
        self.rig.send(link, &draft.args);
        self.rig.settle();
        let mut frames = self.rig.receive(link);
        let confirmation = blurred(frames.remove(0));
        if let Err(code) = stream(&mut self.model, key) {
            assert_eq!((confirmation, frames), (Value::Error(code.into()), vec![]));
            return self.rig.disconnect(link);
        }
        let wanted = array([text("xsubscribe"), text(key), integer(1)]);
        assert_eq!(confirmation, wanted);
        self.check_start(key, &mut seen, &mut frames);
        self.check_frames(key, &mut seen, &frames);
        // A policy may remove an entry before or after it is sent.
        while !policies::are_in_use(&self.model) && !choices.is_empty() && !choices.one_in(4) {
            let (args, reply) = self.model.command_of(streams::command, choices);
            self.send(args, reply);
            self.collect();
            let frames = self.rig.receive(link);
            self.check_frames(key, &mut seen, &frames);
        }
        self.rig.disconnect(link);
    }

    /// An ID from outside the stream's entries may be a gap, and one beyond its last must be.
    fn check_start(&mut self, key: &str, seen: &mut StreamId, frames: &mut Vec<Value>) {
        let stream = stream(&mut self.model, key).unwrap();
        let last = stream.as_ref().map_or(StreamId::MIN, |it| it.last);
        let is_untrimmed = stream.is_some_and(|it| it.trimmed == StreamId::MIN);
        let gap = frames.first().filter(|it| items(it)[0] == text("xgap"));
        let Some(gap) = gap.filter(|_| *seen > last || is_untrimmed) else {
            return assert!(*seen <= last, "no gap after {seen}");
        };
        assert_eq!(items(gap)[1..3], [text(key), id_reply(*seen)]);
        let end = String::from_utf8_lossy(bytes(&items(gap)[3]));
        let (ms, seq) = end.split_once('-').unwrap();
        let end = StreamId::new(ms.parse().unwrap(), seq.parse().unwrap());
        let stream = streams::stream(&mut self.model, key).unwrap();
        let first = stream.and_then(|it| it.entries.keys().next().copied());
        match *seen > last {
            true => assert!(end == StreamId::MIN || end == last),
            false => assert!(*seen < end && first.is_none_or(|first| end < first)),
        }
        *seen = end;
        frames.remove(0);
    }

    fn check_frames(&mut self, key: &str, seen: &mut StreamId, mut frames: &[Value]) {
        let Some(stream) = stream(&mut self.model, key).unwrap() else {
            return assert_eq!(frames, []);
        };
        let after = *seen;
        if stream.trimmed > after {
            let (from, to) = (id_reply(after), id_reply(stream.trimmed));
            let gap = array([text("xgap"), text(key), from, to]);
            assert_eq!(frames.split_off_first(), Some(&gap));
            *seen = stream.trimmed;
        }
        let mut found = Vec::new();
        for frame in frames {
            assert_eq!(items(frame)[..2], [text("xmessage"), text(key)]);
            found.extend_from_slice(items(&items(frame)[2]));
        }
        let wanted = stream.entries.iter().filter(|it| *it.0 > after);
        let wanted = wanted.inspect(|it| *seen = (*seen).max(*it.0));
        assert_eq!(found, Vec::from_iter(wanted.map(entry_reply)));
    }

    /// Publishes to a subscriber that reads nothing meanwhile, under a limit that it may reach.
    pub fn conflate(&mut self, choices: &mut Choices) {
        self.collect();
        let (publisher, subscriber) = (self.rig.connect(), self.rig.connect());
        let limit = choices.pick(&[300, 100_000, 32 << 20]);
        let setting = format!("pubsub {limit} 0 0");
        let set: [&[u8]; 4] = [
            b"CONFIG",
            b"SET",
            b"client-output-buffer-limit",
            setting.as_bytes(),
        ];
        assert_eq!(self.rig.ask(publisher, &set), ok());
        assert_eq!(
            self.rig.ask(subscriber, &[b"CLIENT", b"CONFLATE", b"ON"]),
            ok()
        );
        self.rig.ask(subscriber, &[b"PSUBSCRIBE", b"*"]);
        self.rig.stall(subscriber);
        let mut published = Vec::new();
        for number in 0..choices.below(24) {
            let channel = choices.pick(&["c", "d", "e"]);
            let message = format!("{number:0len$}", len = choices.pick(&[1, 900, 40_000]));
            let publish = [b"PUBLISH", channel.as_bytes(), message.as_bytes()];
            assert_eq!(self.rig.ask(publisher, &publish), integer(1));
            published.push(array(["pmessage", "*", channel, &message].map(text)));
        }
        self.rig.resume(subscriber);
        let received = self.rig.receive(subscriber);
        let behind_bytes = Config::default().conflate_after_bytes;
        let mut unmatched = received.iter().peekable();
        let mut waiting_bytes = 0;
        for (index, frame) in published.iter().enumerate() {
            let is_behind = limit < 32 << 20 || waiting_bytes >= behind_bytes;
            waiting_bytes += (FRAMING_BYTES + bytes(&items(frame)[3]).len()) as u64;
            let mut later = published[index + 1..].iter();
            let may_skip = is_behind && later.any(|it| items(it)[2] == items(frame)[2]);
            let has_come = unmatched.next_if_eq(&frame).is_some();
            assert!(has_come || may_skip, "{frame:?} is missing");
        }
        assert_eq!(unmatched.next(), None);
        self.rig.ask(subscriber, &[b"PUNSUBSCRIBE"]);
        let report = self.rig.ask(subscriber, &[b"CLIENT", b"INFO"]);
        let skipped = format!("conflate-skipped={}", published.len() - received.len());
        let mut fields = bytes(&report).split(u8::is_ascii_whitespace);
        assert!(fields.any(|it| it == skipped.as_bytes()), "no {skipped}");
        self.rig.disconnect(publisher);
        self.rig.disconnect(subscriber);
    }
}
