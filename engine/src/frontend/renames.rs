//! Requests whose command has been renamed or disabled.

use ringtide_resp::{Args, Writer};

use super::Frontend;
use super::dispatch::Dispatch;
use crate::base::ClientId;
use crate::command::Error;
use crate::executor::{Executor, Runner, split_stored};

impl Frontend {
    /// Whether `rename-command` has changed what this name means to clients.
    #[inline]
    pub(super) fn is_renaming(&self, runner: &Runner, name: &[u8]) -> bool {
        runner.config.has_renames() && runner.shared.renames.find(name).is_some()
    }

    #[cold]
    pub(super) fn dispatch_renamed(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        words: &[&[u8]],
    ) -> Dispatch {
        let Some(words) = executor.runner.shared.renames.translate(words) else {
            let error = Error::unknown_command(words);
            self.refuse::<()>(&mut executor.runner, id, None, error);
            self.clients[id].end_command();
            return Dispatch::Taken;
        };
        let (mut frame, mut args) = (Vec::new(), Args::new());
        Writer::new(&mut frame, Default::default()).command(&words);
        split_stored(&frame, &mut args);
        self.dispatch(executor, id, &args, &frame)
    }
}
