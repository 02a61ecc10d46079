//! Walking this core's shard for the dumps that are being sent, from this core or another.

use super::{Executor, Message, Reply};
use crate::base::CoreSet;

impl Executor {
    #[inline]
    pub(super) fn has_export_work(&self) -> bool {
        self.shard.as_ref().is_some_and(|it| it.has_export_work())
    }

    /// The keys need no gate: the dump as a whole waits for the commit of its cut.
    #[cold]
    pub(super) fn feed_exports(&mut self) {
        self.has_worked = true;
        let (shard, outbox) = (self.shard.as_mut(), &mut self.gate.outbox);
        let shard = shard.expect("the shard is here");
        shard.feed_exports(|core| outbox.push((core, Message::Reply(Reply::ExportedKeys))));
    }

    /// Makes these cores take a turn, in which they see that a dump wants more keys.
    pub fn wake(&mut self, cores: CoreSet) {
        let others = cores.into_iter().filter(|&core| core != self.id);
        (self.gate.outbox).extend(others.map(|core| (core, Message::Wake)));
    }
}
