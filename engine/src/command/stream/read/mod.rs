//! `XREAD` and `XREADGROUP`.

mod alone;
mod in_group;
mod in_order;
mod recent;
mod request;

use ringtide_resp::{Mark, Protocol, Writer};

pub use alone::{xread, xread_limit, xread_one};
pub use in_group::xreadgroup;
pub use recent::RecentReads;

use super::reply::Gaps;
use crate::command::Context;

/// A reply with the entries of each stream that has some: a map in RESP3, pairs in RESP2.
struct Answer {
    start: Mark,
    streams: usize,
    gaps: Gaps,
}

impl Answer {
    fn begin(reply: &mut Writer) -> Self {
        Self {
            start: reply.begin(),
            streams: 0,
            gaps: Gaps::default(),
        }
    }

    /// An array of entries must follow.
    fn add_stream(&mut self, reply: &mut Writer, name: &[u8]) -> &mut Gaps {
        if reply.protocol() == Protocol::Resp2 {
            reply.array(2);
        }
        reply.bulk(name);
        self.streams += 1;
        &mut self.gaps
    }

    fn finish(self, context: &mut Context) {
        self.gaps.finish(context);
        match context.reply.protocol() {
            _ if self.streams == 0 => context.reply.null_array(),
            Protocol::Resp2 => context.reply.end_array(self.start, self.streams),
            Protocol::Resp3 => context.reply.end_map(self.start, self.streams),
        }
    }
}
