//! Moving a connection to the core that owns its keys, where its commands need no hop.

use super::Frontend;
use crate::base::{ClientId, CoreId};
use crate::client::{Client, Stage};
use crate::driver::Action;
use crate::executor::{Executor, Runner};

/// A connection between two cores. It must be given to `Core::attach`.
#[must_use]
pub struct MovingClient(Box<Client>);

/// Whether nothing of the connection is under way, and nothing on its core refers to it.
fn is_at_rest(client: &Client) -> bool {
    client.stage == Stage::Open
        && client.output.is_drained()
        && !client.output.is_gated()
        && !client.hears_messages()
        && !client.is_in_fan_out
        && !client.has_paused_script
}

impl Frontend {
    #[inline]
    pub(super) fn consider_move(&mut self, runner: &Runner, id: ClientId, to: CoreId) {
        let client = &mut self.clients[id];
        if to == self.id || client.is_held || client.input.is_paused || !is_at_rest(client) {
            return;
        }
        client.affinity.start_over();
        let has_scrape = self.holds.scrape_of(client.serial).is_some();
        if !has_scrape && runner.shared.placement.has_room_on(to) {
            client.is_held = true;
            self.actions.push_back(Action::Move { client: id, to });
        }
    }

    pub fn detach(&mut self, runner: &Runner, id: ClientId) -> Option<MovingClient> {
        let (client, placement) = (self.clients.touch(id)?, &runner.shared.placement);
        client.is_held = false;
        if !is_at_rest(client) || client.input.is_paused || !placement.begin_move() {
            return None;
        }
        self.has_worked = true;
        placement.count_departure(self.id);
        Some(MovingClient(self.clients.remove(id)))
    }

    /// Its commands run from the next turn on, which follows the arrival of their bytes.
    pub fn attach(&mut self, executor: &mut Executor, moving: MovingClient) -> ClientId {
        self.has_worked = true;
        self.refresh_config(executor);
        let MovingClient(mut client) = moving;
        client.affinity.count_move();
        let id = self.clients.insert(client);
        self.clients.touch(id);
        let runner = &mut executor.runner;
        runner.stats.moved_connections += 1;
        runner.shared.placement.count_arrival(self.id);
        runner.shared.placement.end_move();
        if !self.follows_user(runner, id) {
            self.close(executor, id);
        }
        id
    }
}
