//! Reads of cold blocks: they go out to the driver, and wake the replies that wait for them.

use std::io;

use super::Core;
use crate::disk::cold::ReadRequest;
use crate::driver::Action;

impl Core {
    /// Gives back the request of an [`Action::Read`], between `begin_turn` and `end_turn`.
    pub fn handle_read(&mut self, request: ReadRequest, outcome: io::Result<()>) {
        self.has_worked = true;
        let storage = self.storage.as_mut().expect("only a log makes requests");
        storage
            .store
            .complete_read(request, outcome, &mut self.block_cache);
        for id in self.disk_waiters.drain(..) {
            if let Some(client) = self.clients.touch(id) {
                client.output.waits_for_disk = false;
            }
        }
    }

    /// Comes last in a turn.
    #[inline]
    pub(super) fn request_reads(&mut self) {
        while self.block_cache.has_read_to_start() {
            let request = self.block_cache.poll_read();
            self.actions.extend(request.map(Action::Read));
        }
    }
}
