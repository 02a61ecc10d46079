//! Who is sent the lines of `MONITOR`.

use crate::base::CoreSet;
use crate::driver::{ClientId, CoreId};

#[derive(Default)]
pub struct Monitors {
    /// The cores that have any, as they have announced.
    pub(super) cores: CoreSet,
    /// Those of this core.
    pub(super) own: Vec<ClientId>,
}

impl Monitors {
    #[inline]
    pub fn are_anywhere(&self) -> bool {
        !self.cores.is_empty()
    }

    pub fn add(&mut self, client: ClientId) {
        self.own.push(client);
    }

    /// Returns whether it was this core's last.
    pub fn remove(&mut self, client: ClientId) -> bool {
        self.own.retain(|other| *other != client);
        self.own.is_empty()
    }

    pub fn add_core(&mut self, core: CoreId) {
        self.cores.insert(core);
    }

    pub fn remove_core(&mut self, core: CoreId) {
        self.cores.remove(core);
    }
}
