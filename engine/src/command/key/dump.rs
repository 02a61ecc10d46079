//! `DUMP`.
//!
//! A reply states its length first. So a value of more than one slice is gone through twice, from
//! a snapshot: once to count its bytes, and once to send them. It is never in memory as a whole.

use ringtide_resp::Writer as Reply;

use crate::client::{Readiness, StreamedReply, write_fault};
use crate::command::{Context, Error};
use crate::config::RdbFormat;
use crate::disk::cold::{BlockCache, Catalog, Fault};
use crate::rdb_value::delays::Trailer;
use crate::rdb_value::payload::{FOOTER_BYTES, Footer};
use crate::rdb_value::{Source, Target, Writer};

const FILLER_SLICE_BYTES: usize = 64 << 10;

pub fn dump(context: &mut Context, args: &[&[u8]]) -> Result<(), Error> {
    let Some(key) = context.keys.find_to_read(args[1]) else {
        context.reply.null_bulk();
        return Ok(());
    };
    let value = context.keys.value(key);
    let mut body = Body {
        writer: Writer::new(
            value.clone(),
            Target::of(RdbFormat::Redis88),
            context.keys.now_ms,
        ),
        trailer: Trailer::of(value),
    };
    let mut bytes = vec![body.writer.type_code()];
    if !body.writer.reads_disk() && body.write_some(&mut bytes) {
        write_whole(&mut context.reply, bytes);
    } else {
        context.continue_with(Unsent {
            body,
            len: bytes.len(),
            footer: None,
            fault: None,
        });
    }
    Ok(())
}

fn write_whole(reply: &mut Reply, mut bytes: Vec<u8>) {
    let mut footer = Footer::new();
    footer.cover(&bytes);
    footer.write(&mut bytes);
    reply.bulk(bytes);
}

/// The value, and then a stream's delayed entries.
struct Body {
    writer: Writer,
    trailer: Option<Trailer>,
}

impl Body {
    /// Returns whether that was the last slice.
    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let is_past_value = self.trailer.as_ref().is_some_and(Trailer::has_begun);
        (is_past_value || self.writer.write_some(out))
            && self.trailer.as_mut().is_none_or(|it| it.write_some(out))
    }

    fn rewind(&mut self) {
        self.writer.rewind();
        self.trailer.iter_mut().for_each(Trailer::rewind);
    }
}

struct Unsent {
    body: Body,
    /// The bytes that are counted so far, and later those that are yet to be sent.
    len: usize,
    /// From when the sending begins.
    footer: Option<Footer>,
    fault: Option<Fault>,
}

impl Unsent {
    fn count_some(&mut self, out: &mut Vec<u8>) {
        let start = out.len();
        let is_counted = self.body.write_some(out);
        self.len += out.len() - start;
        out.truncate(start);
        if is_counted {
            self.len += FOOTER_BYTES;
            out.extend_from_slice(format!("${}\r\n", self.len).as_bytes());
            let code = self.body.writer.type_code();
            out.push(code);
            self.len -= 1;
            self.footer.insert(Footer::new()).cover(&[code]);
            self.body.rewind();
        }
    }
}

impl StreamedReply for Unsent {
    fn prepare(&mut self, block_cache: &mut BlockCache) -> Readiness {
        if self.fault.is_none() {
            match self.body.writer.prepare(block_cache) {
                Source::Ready => {}
                Source::Waiting => return Readiness::Waiting,
                Source::Failed(fault) => self.fault = Some(fault),
            }
        }
        self.fault
            .clone()
            .map_or(Readiness::Ready, Readiness::Failed)
    }

    fn write_some(&mut self, out: &mut Vec<u8>) -> bool {
        let start = out.len();
        match (&mut self.footer, &self.fault) {
            (None, None) => {
                self.count_some(out);
                return false;
            }
            (None, Some(fault)) => {
                write_fault(fault, out);
                return true;
            }
            (Some(footer), None) => {
                let is_last = self.body.write_some(out);
                footer.cover(&out[start..]);
                if is_last {
                    footer.write(out);
                }
            }
            // The length is out, so the rest becomes bytes that no server restores.
            (Some(_), Some(_)) => out.resize(start + self.len.min(FILLER_SLICE_BYTES), 0xFF),
        }
        self.len = (self.len.checked_sub(out.len() - start)).expect("the bytes were counted");
        if self.len == 0 {
            out.extend_from_slice(b"\r\n");
        }
        self.len == 0
    }

    fn shed(&mut self, catalog: &Catalog, budget_bytes: &mut u64) {
        self.body.writer.shed(catalog, budget_bytes);
    }

    fn reads_disk(&self) -> bool {
        self.body.writer.reads_disk()
    }
}
