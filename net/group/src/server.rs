//! Accepts the other hosts, and answers them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::rc::Rc;

use futures_util::future::{AbortHandle, abortable};
use futures_util::{FutureExt, TryStreamExt, stream};
use openraft::LogIdOptionExt;
use openraft::raft::AppendEntriesRequest;
use ringtide_engine::{Address, FromGroup};

use crate::host::Host;
use crate::platform::{Arrival, NameCheck};
use crate::transfer::Receiver;
use crate::types::Types;
use crate::wire::{self, Addressee, Connection, Reply, Request};
use crate::{directory, requests, runtime, space};

/// Of strangers, and of hosts. The oldest makes room, so those that nobody closed do not add up.
const MOST_CONNECTIONS: usize = 128;
/// So many appends of a connection are under way at once, and can share a sync.
const PIPELINE_DEPTH: usize = 16;

#[derive(Default)]
struct Pool(RefCell<BTreeMap<u64, AbortHandle>>);

impl Pool {
    async fn run<T>(
        &self,
        serial: u64,
        work: impl Future<Output = io::Result<T>>,
    ) -> io::Result<T> {
        let (work, handle) = abortable(work);
        self.0.borrow_mut().insert(serial, handle);
        if self.0.borrow().len() > MOST_CONNECTIONS {
            let oldest = self.0.borrow_mut().pop_first();
            oldest.into_iter().for_each(|(_, handle)| handle.abort());
        }
        let outcome = work.await;
        self.0.borrow_mut().remove(&serial);
        outcome.unwrap_or_else(|_| Err(ErrorKind::ConnectionAborted.into()))
    }
}

struct Server {
    host: Rc<Host>,
    receiver: Rc<Receiver>,
    strangers: Pool,
    peers: Pool,
}

pub async fn run(host: Rc<Host>, receiver: Rc<Receiver>) {
    let server = Rc::new(Server {
        host: host.clone(),
        receiver,
        strangers: Pool::default(),
        peers: Pool::default(),
    });
    for serial in 0.. {
        match runtime::platform().accept().await {
            Ok(arrival) => runtime::spawn(server.clone().receive(serial, arrival)),
            Err(error) => {
                host.complaints
                    .warn(format!("cannot accept a peer: {error}"));
                runtime::sleep(host.settings.heartbeat()).await;
            }
        }
    }
}

impl Server {
    async fn receive(self: Rc<Self>, serial: u64, arrival: Arrival) {
        let Arrival {
            origin,
            socket,
            is_certified_as,
        } = arrival;
        let objection = |it| {
            self.objection(it)
                .or_else(|| self.objection_to_name(is_certified_as?))
        };
        let settings = &self.host.settings;
        let handshake = async { wire::accept(settings, socket.await?, objection).await };
        let handshake = runtime::io_within(settings.patience(), handshake);
        let outcome = match self.strangers.run(serial, handshake).await {
            Ok((it, is_addressed)) => self.peers.run(serial, self.serve(&it, is_addressed)).await,
            Err(error) => Err(error),
        };
        if let Err(error) = outcome
            && matches!(
                error.kind(),
                ErrorKind::InvalidData | ErrorKind::PermissionDenied
            )
        {
            let origin = origin.rsplit_once(':').map_or(&origin[..], |(ip, _)| ip);
            (self.host.complaints).warn(format!("refused a peer at {origin}: {error}"));
        }
    }

    fn objection(&self, addressee: Addressee) -> Option<String> {
        let own = &self.host.settings.address;
        match self.host.group() {
            None => Some(format!("{own} has not joined a group yet")),
            Some(group) if group != addressee.group => Some(format!(
                "{own} is in group {group:016x}, and the caller in another group, {:016x}",
                addressee.group
            )),
            _ if self.host.id != addressee.host => Some(format!(
                "{own} is a new host, and not yet the member that was called"
            )),
            _ => None,
        }
    }

    /// The authority may vouch for clients too, so without a secret the caller has to be a host that
    /// this one knows of: from its settings, its log, or the report of another such host.
    fn objection_to_name(&self, is_certified_as: NameCheck) -> Option<String> {
        let (host, members) = (&self.host, self.host.membership());
        let reports = host.reports.borrow();
        let reported = reports.values().flat_map(|it| &it.0.addresses);
        let learned = (members.nodes().map(|(_, node)| &node.address)).chain(reported);
        let learned = learned.filter_map(|it| it.parse::<Address>().ok());
        let mut known = host.settings.peers.iter().cloned().chain(learned);
        let is_host = !host.settings.secret.is_empty() || known.any(|it| is_certified_as(&it.host));
        (!is_host).then(|| "the caller's certificate is for no host of the group".to_owned())
    }

    async fn serve(&self, connection: &Connection, is_addressed: bool) -> io::Result<()> {
        let next = |()| async move {
            let request = connection.next_request(is_addressed).await?;
            // These two keep their order only if one is through before the next is read.
            let work = match request {
                Request::Append(append) => {
                    let room = self.wait_for_room(&append).map(Ok);
                    runtime::io_within(self.host.settings.patience(), room).await?;
                    Err(Request::Append(append))
                }
                Request::Chunk { .. } => Ok(self.answer(request).await?),
                _ => Err(request),
            };
            let reply = async move {
                match work {
                    Ok(reply) => Ok(reply),
                    Err(request) => self.answer(request).await,
                }
            };
            io::Result::Ok(Some((reply, ())))
        };
        let mut replies = pin!(stream::try_unfold((), next).try_buffered(PIPELINE_DEPTH));
        while let Some(reply) = replies.try_next().await? {
            match reply {
                Some(reply) => connection.send(reply).await?,
                None => runtime::yield_now().await,
            }
        }
        Ok(())
    }

    /// Holds entries back while the disk or the data is too far behind. Heartbeats pass.
    async fn wait_for_room(&self, append: &AppendEntriesRequest<Types>) {
        let Host {
            log,
            data,
            settings,
            ..
        } = &*self.host;
        let has_room = || {
            let (index, state) = (log.index(), data.state());
            let unapplied = index.weight_from(state.session.applied_index + 1);
            let uncommitted = index.weight_from(state.committed.next_index());
            unapplied.saturating_sub(uncommitted) <= settings.limits.lag_bytes()
        };
        if let Some(first) = append.entries.first() {
            let are_committed = Some(first.log_id) <= append.leader_commit;
            (data
                .changed
                .until(|| has_room() && space::takes_entries(&self.host, are_committed)))
            .await;
            log.wait_for_room().await;
        }
    }

    async fn answer(&self, request: Request) -> io::Result<Option<Reply>> {
        let host = &self.host;
        Ok(Some(match request {
            Request::Report => Reply::Report(directory::own_report(host)),
            Request::Append(it) => Reply::of_append(
                host.raft()
                    .append_entries(it)
                    .await
                    .map_err(io::Error::other)?,
            ),
            Request::Vote(it) => Reply::Vote(host.raft().vote(it).await.map_err(io::Error::other)?),
            Request::PreVote(it) => {
                Reply::Vote(host.raft().pre_vote(it).await.map_err(io::Error::other)?)
            }
            Request::TransferLeader(it) => {
                let response = host.raft().handle_transfer_leader(it).await;
                Reply::TransferLeader(response.map_err(io::Error::other)?)
            }
            Request::Offer(offer) => Reply::Receipt(self.receiver.clone().take_offer(*offer).await),
            Request::Chunk {
                source,
                name,
                offset,
                bytes,
            } => Reply::Done(
                self.receiver
                    .clone()
                    .take_chunk((source, name), offset, bytes)
                    .await,
            ),
            Request::Change(change) => {
                Reply::Done(requests::take_forwarded(host.clone(), change).await)
            }
            Request::Publish(bytes) => {
                host.data.tell(FromGroup::Published {
                    bytes: bytes.into(),
                });
                return Ok(None);
            }
        }))
    }
}
