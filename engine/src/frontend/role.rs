//! What clients meet on a server in a replicated group, as it leads, hands over and follows,
//! and on one that follows a Redis.

use std::sync::atomic::Ordering;

use super::Frontend;
use crate::base::ClientId;
use crate::client::{Client, Stage};
use crate::command::spec::{Flags, Handler, Verb};
use crate::command::{Command, DISK_FULL, Error, READ_ONLY, TABLE, cluster_down, moved};
use crate::config::Config;
use crate::executor::{Executor, Runner};
use crate::group::GroupStatus;
use crate::keyspace::ReplyTo;
use crate::pubsub::Timing;
use crate::replication::{Member, Published, Stance, ToGroup};

const NO_REPLICAS: Error = Error::fixed("NOREPLICAS Not enough good replicas to write.");
const LOADING: Error = Error::fixed("LOADING This server has yet to catch up with its group.");
/// How often a core whose clients wait for a leader looks whether there is one.
const LOOK_INTERVAL_NS: u64 = 1_000_000;

pub struct Role {
    /// A server without a group always leads.
    stance: Stance,
    /// The clients whose next command waits for the end of a handover or an election.
    paused: Vec<ReplyTo>,
    /// The group as of this generation of its view.
    status: GroupStatus,
    generation: Option<u64>,
    /// While the group has no leader, until when clients wait for one.
    patient_until_ns: Option<u64>,
    is_electing: bool,
    /// Until when reads wait for the data to catch up: counted from the start, and from a new leader.
    loading_until_ns: Option<u64>,
    /// Whether fewer replicas answer than `min-replicas-to-write` asks for.
    lacks_replicas: bool,
    /// Whether the server follows a Redis.
    has_master: bool,
}

impl Role {
    pub fn new(member: Option<&Member>, config: &Config) -> Self {
        Self {
            stance: member.map_or(Stance::Leader, Member::stance),
            paused: Vec::new(),
            status: GroupStatus::default(),
            generation: None,
            patient_until_ns: None,
            is_electing: false,
            loading_until_ns: None,
            lacks_replicas: false,
            has_master: config.replicaof.is_some(),
        }
    }

    pub fn follow_settings(&mut self, config: &Config) {
        self.has_master = config.replicaof.is_some();
    }

    /// Whether writes may start.
    #[inline]
    pub fn is_leading(&self) -> bool {
        matches!(self.stance, Stance::Leader)
    }

    #[inline]
    pub fn may_object(&self) -> bool {
        !self.is_leading() || self.has_master || self.lacks_replicas || self.status.is_disk_full
    }

    /// Why a script that starts now may not write, if it may not.
    #[inline]
    pub fn write_objection(&self) -> Option<Error> {
        match self.is_leading() && !self.has_master {
            true => self.lacks_replicas.then_some(NO_REPLICAS),
            false => Some(READ_ONLY),
        }
    }

    fn is_loading(&self) -> bool {
        matches!(self.stance, Stance::Replica { is_loading, .. } if is_loading)
    }

    #[inline]
    pub fn is_disk_full(&self) -> bool {
        self.status.is_disk_full
    }

    pub fn is_paused(&self) -> bool {
        self.stance == Stance::Paused
    }

    pub fn deadline_ns(&self, now_ns: u64) -> u64 {
        match self.paused.is_empty() {
            true => u64::MAX,
            false => now_ns + LOOK_INTERVAL_NS,
        }
    }
}

fn uses_keys(command: &Command) -> bool {
    command.has(Flags::READS_ALL_KEYS)
        || !matches!(
            command.spec.handler,
            Handler::Session(_)
                | Handler::Container
                | Handler::Transaction(Verb::Multi | Verb::Discard)
        )
}

/// The key for which a replica in a cluster sends this request to the leader.
fn redirected_key<'a>(client: &Client, command: &Command, args: &[&'a [u8]]) -> Option<&'a [u8]> {
    let is_served = client.reads_replicas && !writes(command, args);
    let (key, _) = command.keys(args).next().filter(|_| !is_served)?;
    Some(key)
}

fn writes(command: &Command, args: &[&[u8]]) -> bool {
    command.has(Flags::WRITE) && !command.is_query(args)
}

impl Frontend {
    pub fn role(&self) -> &Role {
        &self.role
    }

    pub fn take_stance(&mut self, stance: Stance) {
        if std::mem::replace(&mut self.role.stance, stance) == stance {
            return;
        }
        self.release_paused();
        if let Stance::Replica { demoted_serial, .. } = stance {
            let demoted = (self.clients.iter()).filter(|(_, it)| it.serial <= demoted_serial);
            for id in demoted.map(|(id, _)| id).collect::<Vec<_>>() {
                self.handle_end_of_input(id);
            }
        }
    }

    fn release_paused(&mut self) {
        self.has_worked = true;
        for to in self.role.paused.drain(..) {
            self.clients.release(to);
        }
    }

    /// Takes up what has changed in the group.
    pub fn follow_group(&mut self, runner: &Runner) {
        let (Some(view), role) = (&runner.shared.group, &mut self.role) else {
            return;
        };
        let (generation, now_ns) = (Some(view.generation()), runner.now.monotonic_ns);
        let earlier = std::mem::replace(&mut role.generation, generation);
        let has_changed = earlier != generation;
        if has_changed {
            let had_majority = role.status.has_majority;
            role.status = view.status().clone();
            let replicas = role.status.replicas();
            let good = replicas.filter(|it| it.is_healthy && it.catch_up.is_none());
            role.lacks_replicas = good.count() < runner.config.min_replicas_to_write;
            let patience_ns = runner.config.election_patience_ns();
            role.patient_until_ns = (role.status.serving_leader().is_none())
                .then(|| role.patient_until_ns.unwrap_or(now_ns + patience_ns));
            let is_newly_led = role.status.has_majority && !had_majority;
            if role.is_loading() && (earlier.is_none() || is_newly_led) {
                role.loading_until_ns = Some(now_ns + patience_ns);
            }
        }
        let is_overdue = (role.loading_until_ns.take_if(|until| now_ns >= *until)).is_some();
        let is_electing = role.patient_until_ns.is_some_and(|until| now_ns < until);
        let was_electing = std::mem::replace(&mut role.is_electing, is_electing);
        if was_electing != is_electing || has_changed || is_overdue {
            self.release_paused();
        }
    }

    /// Holds the client back, if a handover, an election or loading is about to decide its answer.
    #[cold]
    pub(super) fn waits_for_leader(
        &mut self,
        runner: &Runner,
        id: ClientId,
        args: &[&[u8]],
    ) -> bool {
        let (role, client) = (&self.role, &self.clients[id]);
        let command = TABLE.resolve(args).ok();
        let Some(command) = command.filter(|it| it.spec.accepts(args.len())) else {
            return false;
        };
        let waits = if role.is_paused() || role.status.is_leading() {
            // Clients already take a new leader's reads as fresh, while it applies its last entries.
            uses_keys(command)
        } else if runner.config.cluster_enabled
            && (redirected_key(client, command, args).is_some()
                || command.full_name.starts_with("cluster|"))
        {
            role.is_electing
        } else {
            (role.is_loading() && role.loading_until_ns.is_some())
                && (uses_keys(command) && !writes(command, args))
        };
        if waits {
            self.clients[id].is_held = true;
            self.role.paused.push(self.address(id, 0));
        }
        waits
    }

    /// Whether the client came for the leader, and this command should go to the next one.
    ///
    /// It then gets a closed connection for an answer. Libraries send such a command again, while
    /// an error would reach the application, where BullMQ marks a finished job as failed.
    pub(super) fn is_for_next_leader(
        &self,
        runner: &Runner,
        id: ClientId,
        command: &Command,
        args: &[&[u8]],
    ) -> bool {
        let Stance::Replica { demoted_serial, .. } = self.role.stance else {
            return false;
        };
        let client = &self.clients[id];
        client.serial <= demoted_serial
            && uses_keys(command)
            && !(runner.config.cluster_enabled && redirected_key(client, command, args).is_some())
    }

    /// Why this server's place in its group makes it refuse the command, if it does.
    pub(super) fn group_objection(
        &mut self,
        runner: &Runner,
        id: ClientId,
        command: &Command,
        args: &[&[u8]],
    ) -> Option<Error> {
        let Stance::Replica { demoted_serial, .. } = self.role.stance else {
            if self.role.has_master {
                return writes(command, args).then_some(READ_ONLY);
            }
            if self.role.status.is_disk_full && command.flags.adds_data() && writes(command, args) {
                return Some(DISK_FULL);
            }
            return (self.role.lacks_replicas && writes(command, args)).then_some(NO_REPLICAS);
        };
        let (client, status) = (&mut self.clients[id], &self.role.status);
        if client.serial <= demoted_serial {
            // It may have been on its way from another core when the others were told.
            client.stage = client.stage.max(Stage::InputEnded);
        }
        if runner.config.cluster_enabled
            && let Some(key) = redirected_key(client, command, args)
        {
            let leader = status.serving_leader();
            return Some(leader.map_or_else(|| cluster_down(status), |(_, to)| moved(key, to)));
        }
        let explained = |error: Error| match status.trouble() {
            Some(why) => Error::join(&[error.text(), b" (", why.as_bytes(), b")"]),
            None => error,
        };
        if writes(command, args) {
            return Some(explained(READ_ONLY));
        }
        (self.role.is_loading() && uses_keys(command)).then(|| explained(LOADING))
    }

    /// Sends the other hosts what has been published here.
    pub fn relay_publishes(&mut self, executor: &Executor, member: &Member) {
        let relay = self.hub.relay.as_mut().expect("a group has a relay");
        while let Some(bytes) = relay.poll(|commit| executor.has_committed(commit)) {
            member.send(ToGroup::Publish { bytes });
        }
        let dropped = std::mem::take(&mut relay.dropped);
        executor.runner.shared.count_dropped_publishes(dropped);
    }

    /// Publishes here what another host has.
    pub fn publish_relayed(&mut self, executor: &Executor, messages: &[u8]) {
        let (shared, relay) = (&executor.runner.shared, self.hub.relay.take());
        self.hub.timing = Timing {
            moment: shared.moment.load(Ordering::Acquire),
            is_gated: false,
        };
        for message in Published::read_all(messages) {
            self.hub.publish_relayed(&shared.index, &message);
        }
        self.hub.take_reached();
        self.hub.deliver_local(&mut self.clients);
        self.hub.relay = relay;
    }
}
