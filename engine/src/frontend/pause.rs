//! Holding commands back during `CLIENT PAUSE`.

use super::Frontend;
use super::dispatch::Request;
use crate::base::ClientId;
use crate::client::{Client, Stage};
use crate::command::spec::{Flags, Handler, Verb};
use crate::config::PauseMode;
use crate::executor::Runner;

impl Frontend {
    /// Follows a change of the settings, and the end of a pause's time.
    #[cold]
    pub(super) fn follow_pause(&mut self, runner: &Runner) {
        let pause = runner.config.pause;
        let end_ns = pause.is_on(runner.now).then_some(pause.end_ns);
        if std::mem::replace(&mut self.holds.pause_end_ns, end_ns) == end_ns {
            return;
        }
        // If another pause has taken this one's place, their commands are held again.
        let waiting = self.clients.iter().filter(|(_, it)| it.awaits_unpause);
        for id in waiting.map(|(id, _)| id).collect::<Vec<_>>() {
            let client = self.clients.touch(id).expect("it is open");
            (client.awaits_unpause, client.is_held) = (false, false);
        }
    }

    /// Holds the client back, if the pause is meant for this request of its.
    #[cold]
    pub(super) fn waits_for_unpause(
        &mut self,
        runner: &Runner,
        id: ClientId,
        request: &Request,
    ) -> bool {
        let client = &mut self.clients[id];
        if runner.config.pause.mode == PauseMode::Write && !writes(request, client) {
            return false;
        }
        (client.awaits_unpause, client.is_held) = (true, true);
        self.holds.take_scrape(client.serial);
        if client.stage != Stage::Open {
            client.drop_paused_commands();
        }
        true
    }
}

fn writes(Request { command, args, .. }: &Request, client: &Client) -> bool {
    let flags = match (&command.spec.handler, &client.transaction) {
        (Handler::Transaction(Verb::Exec), Some(transaction)) => transaction.flags,
        _ => command.flags,
    };
    flags.intersects(Flags::WRITE | Flags::MAY_PUBLISH) && !command.is_query(args)
}
