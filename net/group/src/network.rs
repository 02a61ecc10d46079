//! The other hosts, in the shape that openraft asks for. Each client has a connection of its own, so
//! that neither entries nor a checkpoint hold up a heartbeat.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::{io, iter};

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use openraft::base::{BoxFuture, BoxStream};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{
    Backoff, NetBackoff, NetSnapshot, NetStreamAppend, NetTransferLeader, NetVote, RPCOption,
};
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use ringtide_engine::Checkpoint;

use crate::host::Host;
use crate::machine::Snapshot;
use crate::runtime::{self, Signal};
use crate::transfer;
use crate::types::{HostId, Node, Types, Vote};
use crate::wire::{Connection, Reply, Request};

type Outcome<T> = Result<T, RPCError<Types>>;

pub struct Network(pub Rc<Host>);

impl openraft::RaftNetworkFactory<Types> for Network {
    type Network = Client;

    async fn new_client(&mut self, target: HostId, node: &Node) -> Client {
        Client {
            host: self.0.clone(),
            target,
            address: node.address.clone(),
            idle: None,
        }
    }
}

pub struct Client {
    host: Rc<Host>,
    target: HostId,
    address: String,
    /// A connection with nothing under way.
    idle: Option<Rc<Connection>>,
}

fn unreachable(error: io::Error) -> RPCError<Types> {
    Unreachable::new(&error).into()
}

impl Client {
    async fn connection(&mut self) -> io::Result<Rc<Connection>> {
        match self.idle.take() {
            Some(connection) => Ok(connection),
            None => Ok(Rc::new(
                self.host.connect(self.target, &self.address).await?,
            )),
        }
    }

    async fn call(&mut self, request: Request) -> Outcome<Reply> {
        let connection = self.connection().await.map_err(unreachable)?;
        let reply = connection.call(request).await.map_err(unreachable)?;
        self.idle = Some(connection);
        Ok(reply)
    }

    async fn ask_for_vote(&mut self, request: Request) -> Outcome<VoteResponse<Types>> {
        match self.call(request).await? {
            Reply::Vote(response) => Ok(response),
            _ => Err(unreachable(Reply::misfit())),
        }
    }
}

/// Appends that are sent without waiting for the replies to earlier ones.
struct Pipeline {
    connection: Rc<Connection>,
    unanswered: Cell<usize>,
    has_sent_all: Cell<bool>,
    changed: Signal,
}

impl Pipeline {
    /// Returns only with an error.
    async fn send(
        self: Rc<Self>,
        host: Rc<Host>,
        mut input: impl Stream<Item = AppendEntriesRequest<Types>> + Unpin,
    ) -> io::Error {
        while let Some(request) = input.next().await {
            // openraft purges nothing that a stream has yet to send, so a slow host would fill the disk.
            let first = request.entries.first().map(|it| it.log_id.index);
            if first.is_some() && first <= host.needless.get() {
                return io::Error::other("the host is too far behind");
            }
            self.unanswered.update(|count| count + 1);
            self.changed.notify();
            if let Err(error) = self.connection.send(Request::Append(request)).await {
                return error;
            }
        }
        self.has_sent_all.set(true);
        self.changed.notify();
        pending().await
    }

    /// `None` once all is sent and answered.
    async fn receive(&self) -> io::Result<Option<AppendResult<Types>>> {
        let is_waiting = || self.unanswered.get() > 0;
        let news = self
            .changed
            .until(|| is_waiting() || self.has_sent_all.get());
        runtime::race(news.map(Ok), self.connection.readable()).await?;
        if !is_waiting() && self.has_sent_all.get() {
            return Ok(None);
        }
        let reply: Reply = self.connection.receive().await?;
        let unanswered = self.unanswered.get().checked_sub(1);
        self.unanswered.set(unanswered.ok_or_else(Reply::misfit)?);
        reply.into_append().map(Some)
    }
}

impl NetStreamAppend<Types> for Client {
    fn stream_append<'s, S>(
        &'s mut self,
        input: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Outcome<BoxStream<'s, Outcome<AppendResult<Types>>>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Unpin + 'static,
    {
        type State<'s> = (
            &'s mut Client,
            Rc<Pipeline>,
            LocalBoxFuture<'static, io::Error>,
        );
        let step = |state: Option<State<'s>>| async move {
            let (client, pipeline, mut sending) = state?;
            let outcome = runtime::race((&mut sending).map(Err), pipeline.receive()).await;
            match outcome {
                Ok(Some(result)) => Some((Ok(result), Some((client, pipeline, sending)))),
                Ok(None) => {
                    client.idle = Some(pipeline.connection.clone());
                    None
                }
                Err(error) => Some((Err(unreachable(error)), None)),
            }
        };
        Box::pin(async move {
            let pipeline = Rc::new(Pipeline {
                connection: self.connection().await.map_err(unreachable)?,
                unanswered: Cell::new(0),
                has_sent_all: Cell::new(false),
                changed: Signal::default(),
            });
            let sending = pipeline
                .clone()
                .send(self.host.clone(), input)
                .boxed_local();
            Ok(stream::unfold(Some((self, pipeline, sending)), step).boxed_local())
        })
    }
}

impl NetVote<Types> for Client {
    async fn vote(
        &mut self,
        rpc: VoteRequest<Types>,
        _: RPCOption,
    ) -> Outcome<VoteResponse<Types>> {
        self.ask_for_vote(Request::Vote(rpc)).await
    }

    async fn pre_vote(
        &mut self,
        rpc: VoteRequest<Types>,
        _: RPCOption,
    ) -> Outcome<VoteResponse<Types>> {
        self.ask_for_vote(Request::PreVote(rpc)).await
    }
}

impl NetTransferLeader<Types> for Client {
    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Outcome<TransferLeaderResponse<Types>> {
        match self.call(Request::TransferLeader(request)).await? {
            Reply::TransferLeader(response) => Ok(response),
            _ => Err(unreachable(Reply::misfit())),
        }
    }
}

impl NetBackoff<Types> for Client {
    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::new(iter::repeat(self.host.settings.heartbeat())))
    }
}

impl NetSnapshot<Types> for Client {
    type SnapshotData = Option<Checkpoint>;

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let sending = transfer::send(&self.host, (self.target, &self.address), vote, snapshot);
        let sending = sending.map(|outcome| match outcome {
            Ok(vote) => Ok(SnapshotResponse::new(vote)),
            Err(error) => Err(Unreachable::new(&error).into()),
        });
        runtime::race(cancel.map(|closed| Err(closed.into())), sending).await
    }
}
