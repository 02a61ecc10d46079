//! Holding commands back during `CLIENT PAUSE`.

use super::Frontend;
use super::dispatch::Request;
use crate::base::ClientId;
use crate::client::{Client, Stage};
use crate::command::script::Eval;
use crate::command::spec::{Flags, Handler, Verb};
use crate::config::PauseMode;
use crate::executor::Runner;
use crate::script::{ScriptFlags, Sha};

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
        if runner.config.pause.mode == PauseMode::Write && !writes(runner, request, client) {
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

fn writes(runner: &Runner, Request { command, args, .. }: &Request, client: &Client) -> bool {
    let flags = match (&command.spec.handler, &client.transaction) {
        (Handler::Transaction(Verb::Exec), Some(transaction)) => transaction.flags,
        (&Handler::Script(form), None) if declares_no_writes(runner, form, args[1]) => {
            return false;
        }
        _ => command.flags,
    };
    flags.intersects(Flags::WRITE | Flags::MAY_PUBLISH) && !command.is_query(args)
}

fn declares_no_writes(runner: &Runner, form: Eval, script: &[u8]) -> bool {
    let flags = match form.is_by_digest {
        true => Sha::parse(script).and_then(|sha| Some(runner.shared.scripts.get(sha)?.flags)),
        false => ScriptFlags::of(script),
    };
    flags.is_some_and(|flags| flags.contains(ScriptFlags::NO_WRITES))
}
