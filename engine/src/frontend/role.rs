//! What clients meet on a server in a replicated group, as it leads, hands over and follows.

use std::sync::atomic::Ordering;

use super::Frontend;
use crate::base::ClientId;
use crate::client::Stage;
use crate::command::spec::{Flags, Handler, Verb};
use crate::command::{Command, Error, READ_ONLY, TABLE};
use crate::executor::Executor;
use crate::keyspace::ReplyTo;
use crate::pubsub::{Relay, Timing};
use crate::replication::{Member, Stance, ToGroup};

const DEMOTED: Error =
    Error::fixed("TRYAGAIN This server has handed leadership over. Connect to the new leader.");

pub struct Role {
    /// A server without a group always leads.
    stance: Stance,
    /// The clients whose next command waits for the end of a handover.
    paused: Vec<ReplyTo>,
}

impl Role {
    pub fn new(member: Option<&Member>) -> Self {
        Self {
            stance: member.map_or(Stance::Leader, Member::stance),
            paused: Vec::new(),
        }
    }

    /// Whether writes may start.
    #[inline]
    pub fn is_leading(&self) -> bool {
        matches!(self.stance, Stance::Leader)
    }

    pub fn is_paused(&self) -> bool {
        self.stance == Stance::Paused
    }
}

fn uses_keys(command: &Command) -> bool {
    !matches!(
        command.spec.handler,
        Handler::Session(_)
            | Handler::Container
            | Handler::Transaction(Verb::Multi | Verb::Discard)
    )
}

impl Frontend {
    pub fn role(&self) -> &Role {
        &self.role
    }

    pub fn take_stance(&mut self, stance: Stance) {
        if std::mem::replace(&mut self.role.stance, stance) == stance {
            return;
        }
        self.has_worked = true;
        for to in self.role.paused.drain(..) {
            self.clients.release(to);
        }
        if let Stance::Replica { demoted_serial } = stance {
            let demoted = (self.clients.iter()).filter(|(_, it)| it.serial <= demoted_serial);
            for id in demoted.map(|(id, _)| id).collect::<Vec<_>>() {
                self.handle_end_of_input(id);
            }
        }
    }

    /// Holds the client back during a handover, if this request of its would use keys.
    #[cold]
    pub(super) fn waits_for_handover(&mut self, id: ClientId, args: &[&[u8]]) -> bool {
        let waits = self.role.is_paused() && TABLE.resolve(args).is_ok_and(uses_keys);
        if waits {
            self.clients[id].is_held = true;
            self.role.paused.push(self.address(id, 0));
        }
        waits
    }

    /// Why a server that does not lead refuses this command, if it does.
    pub(super) fn replica_objection(
        &mut self,
        id: ClientId,
        command: &Command,
        args: &[&[u8]],
    ) -> Option<Error> {
        let Stance::Replica { demoted_serial } = self.role.stance else {
            return None;
        };
        let client = &mut self.clients[id];
        let is_demoted = client.serial <= demoted_serial;
        if is_demoted {
            // It may have been on its way from another core when the others were told.
            client.stage = client.stage.max(Stage::InputEnded);
        }
        if command.has(Flags::WRITE) && !command.is_query(args) {
            return Some(READ_ONLY);
        }
        (is_demoted && uses_keys(command)).then_some(DEMOTED)
    }

    /// Sends the other hosts what has been published here.
    pub fn relay_publishes(&mut self, executor: &Executor, member: &Member) {
        let relay = self.hub.relay.as_mut().expect("a group has a relay");
        while let Some(bytes) = relay.poll(|commit| executor.has_committed(commit)) {
            member.send(ToGroup::Publish { bytes });
        }
    }

    /// Publishes here what another host has.
    pub fn publish_relayed(&mut self, executor: &Executor, messages: &[u8]) {
        let (shared, relay) = (&executor.runner.shared, self.hub.relay.take());
        self.hub.timing = Timing {
            moment: shared.moment.load(Ordering::Acquire),
            is_gated: false,
        };
        for (kind, channel, payload) in Relay::read(messages) {
            self.hub.publish(&shared.index, kind, channel, payload);
        }
        self.hub.take_reached();
        self.hub.deliver_local(&mut self.clients);
        self.hub.relay = relay;
    }
}
