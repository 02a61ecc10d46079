//! A host from its start to its end: it opens the log, finds its group, and runs all the tasks.
//!
//! A host that finds its log or its data damaged starts over in the same process, by the same steps.

use std::io;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use openraft::LogIdOptionExt;
use ringtide_engine::{Checkpoint, FromGroup, GroupStatus, GroupView, MemberId, ToGroup};

use crate::data::{Data, Phase};
use crate::handle::{Inbox, Input};
use crate::host::Host;
use crate::log::{self, DAMAGED_FOLDER, Index, Log, Record};
use crate::machine::{Machine, Raft};
use crate::network::Network;
use crate::platform::Platform;
use crate::relay::Relay;
use crate::settings::Settings;
use crate::transfer::Receiver;
use crate::types::{HostId, Identity, Vote, term_of};
use crate::{
    directory, feed, founding, handover, members, proposals, purge, refounding, requests, runtime,
    server, space, status,
};

#[derive(Clone, Copy, PartialEq)]
enum End {
    Stop,
    StartOver,
    /// The two steps of [`refounding`].
    SaveAll,
    ForgetLog,
}

/// Runs this host's part of a group, until [`crate::Handle::stop`] or an error that it cannot outlive.
/// Dropping the future ends it as a crash would.
pub async fn run(
    platform: Rc<dyn Platform>,
    settings: Settings,
    inbox: Inbox,
    view: Arc<GroupView>,
    to_data: Box<dyn Fn(FromGroup)>,
) -> io::Result<()> {
    let (inbox, to_data) = (Rc::new(inbox), Rc::<dyn Fn(FromGroup)>::from(to_data));
    let mut last_end = End::StartOver;
    loop {
        let data = Rc::new(Data::new(to_data.clone()));
        let life = live(
            settings.clone(),
            inbox.clone(),
            view.clone(),
            data.clone(),
            last_end,
        );
        let (end, disk_jobs) = runtime::run(platform.clone(), life).await;
        last_end = end?;
        if last_end == End::Stop {
            return Ok(());
        }
        show_no_group(&view, MemberId::default());
        data.tell(FromGroup::Depose);
        disk_jobs.await;
    }
}

fn show_no_group(view: &GroupView, id: MemberId) {
    let elections = view.status().elections;
    view.publish(GroupStatus {
        id,
        elections,
        ..GroupStatus::default()
    });
}

async fn live(
    settings: Settings,
    inbox: Rc<Inbox>,
    view: Arc<GroupView>,
    data: Rc<Data>,
    last_end: End,
) -> io::Result<End> {
    if last_end == End::ForgetLog {
        runtime::on_disk(log::forget).await?;
    }
    while data.phase() == Phase::Closed {
        match inbox.next().await {
            Input::Data(ToGroup::Publish { .. }) => {}
            Input::Data(message) => data.hear(message),
            Input::Request(request) => request.finish(Err("this host is still starting".into())),
            Input::Stop => return Ok(End::Stop),
        }
    }
    let checkpoint = data.state().checkpoint.clone();
    let (log, writer) = Log::open(settings.limits, move |it| objection(it, checkpoint)).await?;
    let failure = writer.map(|it| {
        Err(io::Error::other(format!(
            "cannot write the group's log: {it}"
        )))
    });
    let work = async {
        let host = open_host(settings, view, log, data).await?;
        runtime::spawn(server::run(
            host.clone(),
            Receiver::new(host.clone()).await?,
        ));
        runtime::spawn(directory::run(host.clone()));
        let damage = host.log.damage().map(|()| Ok(End::StartOver));
        let duty = async {
            match last_end {
                End::SaveAll if refounding::save_all(&host).await? => Ok(End::ForgetLog),
                End::SaveAll => Ok(End::StartOver),
                _ => take_part(&host).await,
            }
        };
        let end = runtime::race(listen(&host, &inbox), runtime::race(damage, duty)).await?;
        Ok(if host.is_stopping.get() {
            End::Stop
        } else {
            end
        })
    };
    first_of(vec![failure.boxed_local(), work.boxed_local()]).await
}

/// Each is polled only when it is woken.
async fn first_of<T>(tasks: Vec<LocalBoxFuture<'_, T>>) -> T {
    let first = FuturesUnordered::from_iter(tasks).next().await;
    first.expect("there is a task")
}

/// Why the log does not go with the data, if so.
fn objection(log: &Index, checkpoint: Option<Checkpoint>) -> Option<String> {
    let identity = log.identity.as_ref().filter(|_| log.last().is_some())?;
    let position = checkpoint.map(|it| it.position);
    if position
        .as_ref()
        .is_some_and(|it| identity.locate(it).is_none())
    {
        return Some("the data is not of the group that the log is of".to_owned());
    }
    let is_behind = position.map(|it| it.index) < log.purged.index();
    is_behind.then(|| "the data lacks entries that the log no longer has".to_owned())
}

async fn open_host(
    settings: Settings,
    view: Arc<GroupView>,
    log: Log,
    data: Rc<Data>,
) -> io::Result<Rc<Host>> {
    let id = identify(&log, settings.address.to_string()).await?;
    show_no_group(&view, MemberId(id));
    Ok(Rc::new(Host {
        id,
        settings,
        view,
        log,
        data,
        has_lost_log: !runtime::on_disk(|disk| disk.list(DAMAGED_FOLDER))
            .await?
            .is_empty(),
        consensus: Default::default(),
        reports: Default::default(),
        transfers: Default::default(),
        needless: Default::default(),
        room: Default::default(),
        log_ceiling: u64::MAX.into(),
        refounding: Default::default(),
        changing: Default::default(),
        is_stopping: Default::default(),
        complaints: Default::default(),
    }))
}

/// Draws an identity, unless the log has one for this address.
async fn identify(log: &Log, address: String) -> io::Result<HostId> {
    match &log.index().identity {
        Some(it) if it.address == address => return Ok(it.host),
        Some(it) if it.group.is_some() => {
            return Err(io::Error::other(format!(
                "this --dir is that of the member {0}, and cannot serve as {address}; \
                 give it --peer-address {0}, or if it is a copy, start this host with an empty --dir",
                it.address
            )));
        }
        _ => {}
    }
    let host = u64::from_le_bytes(runtime::random());
    let identity = Identity {
        host,
        address,
        group: None,
        seed: None,
    };
    log.store(Record::Identity(identity)).await;
    Ok(host)
}

/// Takes what the other threads send, until the host has left.
async fn listen(host: &Rc<Host>, inbox: &Inbox) -> io::Result<End> {
    let relay = Relay::new(host.clone());
    let until_stop = async || loop {
        match inbox.next().await {
            Input::Data(ToGroup::Publish { bytes }) => {
                relay.publish(bytes.into());
                runtime::yield_now().await;
            }
            Input::Data(message) => host.data.hear(message),
            Input::Request(request) => runtime::spawn(requests::take(host.clone(), request)),
            Input::Stop => break,
        }
    };
    until_stop().await;
    let meanwhile = async {
        loop {
            until_stop().await
        }
    };
    runtime::race(handover::leave(host), meanwhile).await;
    Ok(End::Stop)
}

async fn take_part(host: &Rc<Host>) -> io::Result<End> {
    let group = match founding::find_group(host).await {
        Ok(group) => group,
        Err(reason) => {
            // The other hosts get to see the cause too.
            runtime::sleep(2 * host.settings.silence()).await;
            return Err(io::Error::other(reason));
        }
    };
    align_log(host).await;
    let machine = Machine::new(host.data.clone(), host.log.clone(), host.checkpoint_meta());
    let config = Arc::new(host.settings.raft().validate().map_err(io::Error::other)?);
    let raft = Raft::new(
        host.id,
        config,
        Network(host.clone()),
        host.log.clone(),
        machine,
    )
    .await;
    let raft = raft.map_err(io::Error::other)?;
    host.consensus.get_or_init(|| (group, raft));
    let stopped = |()| {
        let why = host
            .metrics(|it| it.running_state.clone())
            .err()
            .map(|it| it.to_string());
        Err(io::Error::other(format!(
            "consensus has stopped: {}",
            why.unwrap_or_default()
        )))
    };
    first_of(vec![
        feed::run(host, group)
            .map(|it| it.map(|()| End::StartOver))
            .boxed_local(),
        founding::abandonment(host)
            .map(|()| Ok(End::StartOver))
            .boxed_local(),
        status::run(host).map(stopped).boxed_local(),
        proposals::propose(host).map(stopped).boxed_local(),
        proposals::confirm(host).map(stopped).boxed_local(),
        handover::watch_disk(host).map(stopped).boxed_local(),
        space::run(host).map(stopped).boxed_local(),
        (host.refounding.next().map(|()| Ok(End::SaveAll))).boxed_local(),
        members::run(host).map(stopped).boxed_local(),
        purge::run(host).map(stopped).boxed_local(),
    ])
    .await
}

/// Makes the log go on from the data's checkpoint, if that is of an entry which the log lacks. The
/// entries before that one are in the checkpoint, and any after it cannot have committed.
async fn align_log(host: &Host) {
    let (Some(meta), log) = (host.checkpoint_meta(), &host.log) else {
        return;
    };
    let (last, term) = (meta.log_id, term_of(&meta.log_id));
    if log.index().vote.map_or(0, |vote| vote.leader_id.term) < term {
        log.store(Record::Vote(Vote::new(term, host.id))).await;
    }
    if log.index().purged != Some(last) && log.index().term_at(last.index) != Some(term) {
        let start = log.index().start();
        log.store(Record::Truncate(start)).await;
        log.store(Record::Purge(last)).await;
    }
}
