//! The side of a transfer that gathers the files and installs them.
//!
//! The data installs a checkpoint before openraft hears of it, since only reading it shows whether it is
//! sound. That is safe at any time, as a checkpoint holds committed entries alone.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use bytes::Bytes;
use futures_channel::oneshot;
use futures_util::FutureExt;
use futures_util::lock::Mutex;
use ringtide_engine::{FileName, FromGroup};

use crate::data::Phase;
use crate::host::Host;
use crate::log::Record;
use crate::platform::Disk;
use crate::types::Identity;
use crate::wire::{Offer, Receipt};
use crate::{machine, runtime};

const FOLDER: &str = "group/incoming";
/// A file is synced whenever it has grown by this much, so that no sync keeps the log's waiting long.
const SYNC_BYTES: u64 = 16 << 20;

pub struct Receiver {
    host: Rc<Host>,
    incoming: Mutex<Incoming>,
    /// The source of the last checkpoint that was damaged, until that has been told.
    damaged: Cell<Option<u64>>,
}

#[derive(Default)]
struct Incoming {
    source: Option<u64>,
    /// How much of each file has arrived, and how much of it the last offer has.
    files: BTreeMap<String, (u64, u64)>,
}

fn path_of(name: impl std::fmt::Display) -> String {
    format!("{FOLDER}/{name}")
}

impl Receiver {
    /// Removes what an earlier run has left.
    pub async fn new(host: Rc<Host>) -> io::Result<Rc<Self>> {
        runtime::on_disk(|disk| disk.remove(FOLDER)).await?;
        Ok(Rc::new(Self {
            host,
            incoming: Mutex::default(),
            damaged: Cell::new(None),
        }))
    }

    /// The work is a task of its own, so that a broken connection never leaves it half done.
    pub async fn take_offer(self: Rc<Self>, offer: Offer) -> Receipt {
        let pause = self.host.settings.silence();
        if self.incoming.try_lock().is_none() {
            runtime::within(pause, self.incoming.lock()).await;
            return Receipt::Installing;
        }
        let (report, receipt) = oneshot::channel();
        runtime::spawn(async move {
            let outcome = self.consider(&mut *self.incoming.lock().await, offer).await;
            drop(report.send(outcome.unwrap_or_else(|error| Receipt::Failed(error.to_string()))));
        });
        let receipt = runtime::within(pause, receipt).await;
        receipt.and_then(Result::ok).unwrap_or(Receipt::Installing)
    }

    pub fn take_chunk(
        self: Rc<Self>,
        (source, name): (u64, String),
        offset: u64,
        bytes: Bytes,
    ) -> impl Future<Output = Result<(), String>> {
        let (report, outcome) = oneshot::channel();
        runtime::spawn(async move {
            let mut incoming = self.incoming.lock().await;
            drop(report.send(incoming.write((source, name), offset, bytes).await));
        });
        outcome.map(|it| {
            it.expect("tasks end together")
                .map_err(|error| error.to_string())
        })
    }

    async fn consider(&self, incoming: &mut Incoming, offer: Offer) -> io::Result<Receipt> {
        let host = &self.host;
        let vote = host.metrics(|it| it.vote);
        if vote > offer.vote {
            return Ok(Receipt::Done(vote));
        }
        if self.damaged.take() == Some(offer.source) {
            return Ok(Receipt::Damaged);
        }
        if self.needs(&offer) {
            let arrived = incoming.prepare(&offer).await?;
            let lacking =
                (arrived.iter().zip(&offer.files)).map(|(has, it)| it.1.saturating_sub(*has));
            let lacking_bytes = lacking.fold(0, u64::saturating_add);
            if lacking_bytes > runtime::on_disk(|disk| disk.space()).await?.free_bytes {
                incoming.discard().await?;
                return Err(io::Error::other(
                    "its disk has no room for the checkpoint beside its old data",
                ));
            }
            if lacking_bytes > 0 {
                return Ok(Receipt::Has(arrived));
            }
            std::mem::take(incoming).finish(&offer).await?;
            self.install(&offer).await;
            if self.needs(&offer) {
                self.damaged.set(Some(offer.source));
                return Ok(Receipt::Installing);
            }
        }
        incoming.discard().await?;
        let snapshot = machine::snapshot(offer.meta, None);
        let response = host
            .raft()
            .install_full_snapshot(offer.vote, snapshot)
            .await;
        Ok(Receipt::Done(response.map_err(io::Error::other)?.vote))
    }

    /// Whether neither the data's checkpoint nor the committed log reaches as far as the offer.
    fn needs(&self, offer: &Offer) -> bool {
        let committed = self.host.data.state().committed;
        let saved = self.host.checkpoint_meta().map(|meta| meta.log_id);
        committed.max(saved) < Some(offer.meta.log_id)
    }

    async fn install(&self, offer: &Offer) {
        let (log, data) = (&self.host.log, &self.host.data);
        if offer.seed.is_some() {
            let identity = Identity {
                seed: offer.seed.clone(),
                ..log.identity().clone()
            };
            log.store(Record::Identity(identity)).await;
        }
        let is_open = || data.phase() != Phase::Closed;
        data.changed.until(is_open).await;
        if self.needs(offer) {
            data.tell(FromGroup::Install);
            data.changed.until(is_open).await;
        }
    }
}

impl Incoming {
    async fn discard(&mut self) -> io::Result<()> {
        *self = Self::default();
        runtime::on_disk(|disk| disk.remove(FOLDER)).await
    }

    /// Drops the files that the offer does not have, and returns how much of the others has arrived.
    async fn prepare(&mut self, offer: &Offer) -> io::Result<Vec<u64>> {
        let mut old = std::mem::take(self);
        let is_new = old.source != Some(offer.source);
        let mut files = BTreeMap::new();
        for (name, len) in &offer.files {
            let arrived = old.files.remove(name).filter(|_| !is_new);
            files.insert(name.clone(), (arrived.map_or(0, |it| it.0.min(*len)), *len));
        }
        let tidy = move |disk: &dyn Disk| match is_new {
            true => disk
                .remove(FOLDER)
                .and_then(|()| disk.create_folder(FOLDER)),
            false => (old.files.keys()).try_for_each(|name| disk.remove(&path_of(name))),
        };
        runtime::on_disk(tidy).await?;
        (self.source, self.files) = (Some(offer.source), files);
        Ok(offer.files.iter().map(|it| self.files[&it.0].0).collect())
    }

    async fn write(
        &mut self,
        (source, name): (u64, String),
        offset: u64,
        bytes: Bytes,
    ) -> io::Result<()> {
        let (end, path) = (offset.saturating_add(bytes.len() as u64), path_of(&name));
        let file = self
            .files
            .get_mut(&name)
            .filter(|_| self.source == Some(source));
        let Some((arrived, len)) = file.filter(|(arrived, len)| offset == *arrived && end <= *len)
        else {
            return Err(io::Error::other("a chunk does not follow what has arrived"));
        };
        let is_sync_due = end == *len || end / SYNC_BYTES > offset / SYNC_BYTES;
        let write = move |disk: &dyn Disk| {
            let file = disk.create(&path)?;
            file.write(offset, &bytes)?;
            if is_sync_due { file.sync() } else { Ok(()) }
        };
        if let Err(error) = runtime::on_disk(write).await {
            // After a failed sync nothing is known of the file.
            *arrived = 0;
            return Err(error);
        }
        *arrived = end;
        Ok(())
    }

    /// Makes the folder a data folder, all of it synced.
    async fn finish(self, offer: &Offer) -> io::Result<()> {
        let manifest = offer.manifest.clone();
        let finish = move |disk: &dyn Disk| {
            for (name, (_, len)) in self.files {
                let file = disk.create(&path_of(name))?;
                file.truncate(len)?;
                file.sync()?;
            }
            let file = disk.create(&path_of(FileName::Manifest))?;
            file.write(0, &manifest)?;
            file.sync()?;
            disk.sync_folder(FOLDER)
        };
        runtime::on_disk(finish).await
    }
}
