//! The leader's side of a transfer.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use ringtide_engine::{CatchUp, FromGroup};
use tracing::info;

use crate::host::{Host, Transfer};
use crate::machine::Snapshot;
use crate::platform::{Disk, File};
use crate::runtime;
use crate::types::{HostId, Meta, Vote};
use crate::wire::{Connection, Offer, Receipt, Reply, Request};

const DATA_FOLDER: &str = "ringtide-data";
/// So many chunks are sent before the first reply is awaited.
const WINDOW: usize = 8;
/// The receiver may have to sync before it answers.
const PATIENCE_FACTOR: u32 = 2;

/// Returns the vote of the host, once it has installed the checkpoint or refused this leader.
pub async fn send(
    host: &Host,
    (target, address): (HostId, &str),
    vote: Vote,
    snapshot: Snapshot,
) -> io::Result<Vote> {
    let connection = host.connect(target, address).await?;
    let offer = offer_of(host, vote, snapshot)?;
    let sender = Sender {
        host,
        target,
        connection: connection.with_patience(PATIENCE_FACTOR * host.settings.patience()),
        total_bytes: offer.files.iter().map(|it| it.1).sum(),
        offer,
    };
    let earlier = host.transfers.borrow().get(&target).map(|it| it.index);
    if earlier != Some(sender.offer.meta.log_id.index) {
        sender.note_progress(0);
        info!(
            bytes = sender.total_bytes,
            "sending a checkpoint to {address}"
        );
    }
    let outcome = sender.run().await;
    match &outcome {
        Ok(_) => {
            info!("{address} has taken the checkpoint");
            // The entries after it stay until openraft has noted how far the host is.
            sender.note_progress(sender.total_bytes);
        }
        Err(error) => {
            (host.complaints).warn(format!("cannot send a checkpoint to {address}: {error}"));
        }
    }
    outcome
}

fn offer_of(host: &Host, vote: Vote, snapshot: Snapshot) -> io::Result<Offer> {
    let (source, state) = (host.data.session_id(), host.data.state());
    let is_current = source != 0 && snapshot.snapshot == state.checkpoint;
    let (true, Some(checkpoint), Some(log_id)) =
        (is_current, snapshot.snapshot, snapshot.meta.last_log_id)
    else {
        return Err(io::Error::other("the checkpoint is being replaced"));
    };
    let membership = snapshot.meta.last_membership;
    Ok(Offer {
        vote,
        meta: Meta { log_id, membership },
        seed: host.log.identity().seed_at(&checkpoint.position).cloned(),
        source,
        manifest: Bytes::from_owner(checkpoint.manifest),
        files: Vec::from_iter(
            checkpoint
                .files
                .iter()
                .map(|(name, len)| (name.to_string(), *len)),
        ),
    })
}

struct Sender<'a> {
    host: &'a Host,
    target: HostId,
    connection: Connection,
    offer: Offer,
    total_bytes: u64,
}

impl Sender<'_> {
    async fn run(&self) -> io::Result<Vote> {
        loop {
            let request = Request::Offer(Box::new(self.offer.clone()));
            match self.connection.call(request).await? {
                Reply::Receipt(Receipt::Has(lens)) if lens.len() == self.offer.files.len() => {
                    self.send_files(&lens).await?;
                }
                Reply::Receipt(Receipt::Installing) => self.note_progress(self.total_bytes),
                Reply::Receipt(Receipt::Done(vote)) => return Ok(vote),
                Reply::Receipt(Receipt::Damaged) => {
                    self.host.data.tell(FromGroup::CheckpointWanted);
                    runtime::sleep(self.host.settings.patience()).await;
                    return Err(io::Error::other(
                        "it arrived damaged; if that recurs, run `ringtide check` on this host",
                    ));
                }
                Reply::Receipt(Receipt::Failed(why)) => {
                    runtime::sleep(self.host.settings.patience()).await;
                    return Err(io::Error::other(why));
                }
                _ => return Err(Reply::misfit()),
            }
        }
    }

    fn note_progress(&self, done_bytes: u64) {
        let total_bytes = self.total_bytes;
        let transfer = Transfer {
            index: self.offer.meta.log_id.index,
            progress: CatchUp {
                done_bytes,
                total_bytes,
            },
            progress_at: runtime::now(),
        };
        self.host
            .transfers
            .borrow_mut()
            .insert(self.target, transfer);
    }

    /// The files are all opened first, as a later checkpoint may remove them.
    async fn send_files(&self, arrived: &[u64]) -> io::Result<()> {
        let files = self.offer.files.iter().zip(arrived);
        let mut done_bytes = files.clone().map(|((_, len), has)| *has.min(len)).sum();
        self.note_progress(done_bytes);
        let lacking = files.filter(|((_, len), has)| *has < len);
        let lacking = Vec::from_iter(lacking.map(|((name, len), has)| (name.clone(), *has..*len)));
        let open = |disk: &dyn Disk| {
            let open_one = |(name, range)| {
                let file = Arc::<dyn File>::from(disk.open(&format!("{DATA_FOLDER}/{name}"))?);
                Ok((name, range, file))
            };
            lacking
                .into_iter()
                .map(open_one)
                .collect::<io::Result<Vec<(String, _, _)>>>()
        };
        let (chunk_bytes, mut unanswered) = (self.host.settings.limits.chunk_bytes, 0);
        for (name, range, file) in runtime::on_disk(open).await? {
            for offset in range.clone().step_by(chunk_bytes as usize) {
                let (file, len) = (file.clone(), chunk_bytes.min(range.end - offset));
                let read = move || {
                    let mut bytes = vec![0; len as usize];
                    file.read(offset, &mut bytes).map(|()| bytes)
                };
                let chunk = Request::Chunk {
                    source: self.offer.source,
                    name: name.clone(),
                    offset,
                    bytes: runtime::blocking(read).await?.into(),
                };
                self.connection.send(chunk).await?;
                match unanswered == WINDOW {
                    true => self.await_reply().await?,
                    false => unanswered += 1,
                }
                done_bytes += len;
                self.note_progress(done_bytes);
            }
        }
        for _ in 0..unanswered {
            self.await_reply().await?;
        }
        Ok(())
    }

    async fn await_reply(&self) -> io::Result<()> {
        match self.connection.receive().await? {
            Reply::Done(outcome) => outcome.map_err(io::Error::other),
            _ => Err(Reply::misfit()),
        }
    }
}
