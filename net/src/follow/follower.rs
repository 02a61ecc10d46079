//! The follower's course: it answers `REPLICAOF`, and follows the master link after link.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use ringtide_engine::{
    Address, Config, FollowRequest, FollowStatus, Following, Job, LinkState, Phase, Server,
    StreamPlace,
};
use tracing::{error, info, warn};

use super::cores::Cores;
use super::link::{Link, Start};
use super::receiver::Receiver;
use super::{Failure, load};
use crate::pump::Mailboxes;

/// From the start of one attempt to that of the next. So a link that has lasted is replaced at once,
/// before a busy master's backlog has moved past the bookmark.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// Reads wait while a job runs, so it takes no more of the master's commands than this, or one unit.
const JOB_BYTES: usize = 256 << 10;
/// Four times what Redis lets a client send at once, unless it is told otherwise.
const MAX_UNIT_BYTES: usize = 4 << 30;
const TORN: &str = "a transaction of the master could be applied only in part";

/// What an operator's latest `REPLICAOF` allows, until the master has answered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Consent {
    /// Keys make way only for a later state of their own history.
    None,
    AnyDump,
    /// The following had stopped, so it starts over.
    NewCopy,
}

pub struct Follower {
    server: Server,
    mailboxes: Mailboxes,
    view: Arc<Following>,
    consent: Consent,
    /// The term in which the following has stopped, if it has.
    stopped_in: Option<u64>,
}

impl Follower {
    pub fn new(server: Server, mailboxes: Mailboxes) -> Self {
        Self {
            view: server.following(),
            server,
            mailboxes,
            consent: Consent::None,
            stopped_in: None,
        }
    }

    pub fn run(mut self) {
        loop {
            if let Some(request) = self.view.take_request() {
                self.answer(request);
            }
            let (term, config) = (self.view.term(), self.server.config());
            let master = config.replicaof.as_ref();
            match master.filter(|_| self.stopped_in != Some(term) && self.server.is_leading()) {
                Some(master) => {
                    let retry_at = Instant::now() + RETRY_INTERVAL;
                    let outcome = self.follow(master, &config);
                    self.recover(master, term, outcome, retry_at);
                }
                None => thread::park(),
            }
        }
    }

    fn answer(&mut self, request: FollowRequest) {
        let job = request.master.clone().map_or(Job::TakeOver, Job::Follow);
        let outcome = self.connect().and_then(|mut cores| cores.run(job));
        if let Err(Failure::Passing(why) | Failure::Lasting(why)) = outcome {
            return request.finish(Err(why));
        }
        let mut status = self.view.status();
        (status.state, status.trouble) = (LinkState::Connecting, None);
        self.consent = match (self.stopped_in.take(), &request.master) {
            (_, None) => Consent::None,
            (Some(_), _) => Consent::NewCopy,
            (None, _) => Consent::AnyDump,
        };
        if request.master.is_none() {
            info!(
                "taking over, at offset {} of the master",
                status.committed_offset
            );
            *status = FollowStatus::default();
        }
        request.finish(Ok(()));
    }

    fn connect(&self) -> Result<Cores, Failure> {
        Cores::connect(&self.mailboxes, self.view.clone())
    }

    fn recover(
        &mut self,
        master: &Address,
        term: u64,
        outcome: Result<(), Failure>,
        retry_at: Instant,
    ) {
        let mut status = self.view.status();
        status.state = LinkState::Connecting;
        match outcome {
            Ok(()) => {}
            Err(Failure::Lasting(why)) => {
                error!(
                    "no longer following {master}: {why}. REPLICAOF NO ONE takes over, and \
                     REPLICAOF {} {} starts over with a new copy",
                    master.host, master.port
                );
                (status.state, status.trouble) = (LinkState::Stopped, Some(why));
                self.stopped_in = Some(term);
            }
            Err(Failure::Passing(why)) => {
                if status.trouble.as_ref() != Some(&why) {
                    warn!("cannot follow {master} for now: {why}");
                }
                status.trouble = Some(why);
                drop(status);
                // The link's end has left a wake behind, which must not cut the pause short.
                thread::park_timeout(Duration::ZERO);
                if !self.view.has_request() {
                    thread::park_timeout(retry_at.saturating_duration_since(Instant::now()));
                }
            }
        }
    }

    /// Follows over one link. It succeeds if it has ended for an operator's request.
    fn follow(&mut self, master: &Address, config: &Arc<Config>) -> Result<(), Failure> {
        let mut cores = self.connect()?;
        cores.run(Job::Attach)?;
        let bookmark = (cores.bookmark.clone())
            .filter(|it| it.master == *master && it.phase != Phase::Ended)
            .ok_or_else(|| Failure::Passing("another leader has changed the master".into()))?;
        let place = match (bookmark.phase, self.consent) {
            (Phase::Torn, Consent::None) => return Err(Failure::Lasting(TORN.into())),
            (Phase::Current, Consent::None | Consent::AnyDump) => Some(bookmark.place.clone()),
            _ => None,
        };
        let link = Arc::new(Link::new(config)?);
        let receiver = Receiver {
            master: master.clone(),
            config: config.clone(),
            takes_any_dump: place.is_none() || !cores.has_keys || self.consent != Consent::None,
            place,
            link: link.clone(),
            view: self.view.clone(),
        };
        let builder = thread::Builder::new().name("receiver".to_owned());
        builder.spawn(move || receiver.run())?;
        let outcome = self.take_all(&link, &mut cores, (master, config), &bookmark.place);
        close(&link);
        outcome
    }

    fn take_all(
        &mut self,
        link: &Link,
        cores: &mut Cores,
        (master, config): (&Address, &Config),
        old: &StreamPlace,
    ) -> Result<(), Failure> {
        match self.wait_for(link, |link| Ok(link.inbox().start.take()))? {
            None => return Ok(()),
            Some(Start::Dump(file, place)) => load::run((file, place), config, cores, &self.view)?,
            Some(Start::Bookmark(replication_id)) => {
                cores.run(Job::Resume(StreamPlace {
                    replication_id,
                    ..old.clone()
                }))?;
                self.view.status().partial_syncs += 1;
            }
        }
        self.consent = Consent::None;
        let mut status = self.view.status();
        (status.state, status.trouble) = (LinkState::Streaming, None);
        info!("following {master} from offset {}", status.committed_offset);
        drop(status);
        self.apply_commands(link, cores)
    }

    fn apply_commands(&self, link: &Link, cores: &mut Cores) -> Result<(), Failure> {
        let offset_of = |cores: &Cores| cores.bookmark.as_ref().map_or(0, |it| it.place.offset);
        // What follows the bookmark, and has left the spool.
        let mut bytes = Vec::new();
        loop {
            let offset = offset_of(cores);
            link.note_committed(offset);
            if bytes.len() > MAX_UNIT_BYTES {
                let why = "the master has sent a command or a transaction of over 4 GiB";
                return Err(Failure::Lasting(why.into()));
            }
            let pop = |link: &Link| {
                let most = JOB_BYTES.max(bytes.len());
                let len = link.inbox().commands.pop(&mut bytes, most)?;
                Ok((len > 0).then_some(()))
            };
            if self.wait_for(link, pop)?.is_none() {
                return Ok(());
            }
            cores.run(Job::Apply(bytes.clone()))?;
            bytes = bytes.split_off((offset_of(cores) - offset) as usize);
        }
    }

    /// Waits until `take` finds something. An operator's request closes the link, and `None` then
    /// says that all that had arrived is taken.
    fn wait_for<T>(
        &self,
        link: &Link,
        mut take: impl FnMut(&Link) -> Result<Option<T>, Failure>,
    ) -> Result<Option<T>, Failure> {
        loop {
            let has_request = self.view.has_request();
            if has_request {
                close(link);
            }
            let end = link.inbox().end.clone();
            match (take(link)?, end) {
                (Some(found), _) => return Ok(Some(found)),
                _ if has_request => return Ok(None),
                (None, Some(why)) => return Err(why),
                (None, None) => thread::park(),
            }
        }
    }
}

fn close(link: &Link) {
    link.end(Failure::Passing("the follower has closed the link".into()));
}
