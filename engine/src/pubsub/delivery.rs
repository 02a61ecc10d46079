//! Putting messages into one subscriber's output: in their place, within its limits, or conflated.

use ringtide_resp::Writer;

use super::batch::{Item, PublishBatch, Timing};
use super::index::TopicKind;
use super::topics::Topic;
use crate::base::Commit;
use crate::client::{Client, Delivery};
use crate::config::Config;

/// Conflation may hold this much for a subscriber, however low the output limit is.
const HELD_BYTES: usize = 32 << 20;

/// On a subscriber's unsent output.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// Here it is dropped.
    pub hard_bytes: usize,
    /// From here on it is behind, if its socket is full.
    behind_bytes: usize,
}

impl Limits {
    pub fn of(config: &Config) -> Self {
        Self {
            hard_bytes: match config.client_output_buffer_limit.pubsub.hard_bytes {
                0 => usize::MAX,
                bytes => bytes as usize,
            },
            behind_bytes: config.conflate_after_bytes as usize,
        }
    }
}

/// Puts what must come before a message in its way: a woken request's reply, and the log.
#[inline]
pub fn make_way(client: &mut Client, timing: Timing, commits: &[Commit]) {
    let output = &mut client.output;
    if !output.is_settled() && client.wait_token.was_woken_by(timing.moment) {
        output.hold_pushes();
    }
    if timing.is_gated {
        for &commit in commits {
            output.gate(output.offset(), commit);
        }
    }
}

/// For a subscriber that conflates, or is near its limit. `encoded` holds all of the run. Returns
/// how many messages it has skipped.
#[inline(never)]
pub(super) fn deliver_with_care(
    client: &mut Client,
    encoded: &[u8],
    topic: &Topic,
    (batch, run): (&PublishBatch, &[Item]),
    limits: Limits,
) -> u64 {
    if run[0].conflates && client.delivery == Delivery::All {
        client.delivery = Delivery::ByPolicy;
    }
    let conflates = match client.delivery {
        Delivery::Conflated => true,
        Delivery::ByPolicy => run[0].conflates,
        Delivery::All | Delivery::Lost => false,
    };
    let (conflation, output) = (&mut client.conflation, &mut client.output);
    let skipped = conflation.skipped;
    if !conflates {
        push_or_lose(client, encoded, limits.hard_bytes);
    } else if conflation.is_behind(output, limits.behind_bytes)
        || output.unsent_bytes() + encoded.len() >= limits.hard_bytes
    {
        let mut frame = Vec::new();
        for (channel, payload) in run.iter().map(|item| batch.message(item)) {
            frame.clear();
            let mut out = Writer::new(&mut frame, client.protocol);
            encode_head(&mut out, (topic.kind, &topic.name), channel);
            let head_len = out.buffer().len();
            out.bulk(payload);
            conflation.hold(&frame[..head_len], &frame[head_len..]);
        }
        if conflation.held_bytes() - conflation.queued_bytes() > limits.hard_bytes.max(HELD_BYTES) {
            client.delivery = Delivery::Lost;
        }
    } else {
        output.push_lane().extend_from_slice(encoded);
        output.exempt_from_limit();
    }
    client.conflation.skipped - skipped
}

/// Adds frames that may not be skipped, behind any messages that conflation holds.
pub fn push_or_lose(client: &mut Client, frames: &[u8], limit_bytes: usize) {
    if client.limited_bytes() + frames.len() >= limit_bytes {
        client.delivery = Delivery::Lost;
    }
    match client.delivery {
        Delivery::Lost => {}
        _ if client.conflation.held_bytes() > 0 => client.conflation.queue(frames),
        _ => client.output.push_lane().extend_from_slice(frames),
    }
}

#[inline]
pub(super) fn encode(mut out: Writer, topic: &Topic, batch: &PublishBatch, run: &[Item]) {
    for item in run {
        let (channel, payload) = batch.message(item);
        encode_head(&mut out, (topic.kind, &topic.name), channel);
        out.bulk(payload);
    }
}

/// All of a message for the subscribers of one topic, but its payload.
#[inline(always)]
pub fn encode_head(out: &mut Writer, (kind, topic): (TopicKind, &[u8]), channel: &[u8]) {
    if kind == TopicKind::Pattern {
        out.push(4);
        out.bulk("pmessage");
        out.bulk(topic);
    } else {
        out.push(3);
        out.bulk(if kind == TopicKind::Sharded {
            "smessage"
        } else {
            "message"
        });
    }
    out.bulk(channel);
}
