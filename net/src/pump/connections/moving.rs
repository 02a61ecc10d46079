//! Handing a connection to another core: its receive is ended here first, so no byte is overtaken.

use ringtide_engine::{ClientId, Core, CoreId, MovingClient};
use socket2::Socket;

use super::encrypted::Encrypted;
use super::{Arrival, Connections, Receive};
use crate::uring::Ring;

pub struct Moved {
    pub(super) client: MovingClient,
    pub(super) socket: Socket,
    pub(super) tls: Option<Box<Encrypted>>,
}

impl Connections {
    pub fn begin_move(&mut self, client: ClientId, to: CoreId, ring: &mut Ring) {
        let slot = client.index();
        let connection = self.get(slot);
        connection.moves_to = Some(to);
        connection.cancel_receive(ring);
        if connection.receive == Receive::Wanted {
            connection.receive = Receive::Stopped;
            self.hungry.retain(|&other| other != slot);
        }
        self.moving.push(slot);
    }

    /// The place in `moving` of a connection that has nothing left in the ring or in its backlog.
    #[inline]
    pub(super) fn next_to_move(&self) -> Option<usize> {
        self.moving.iter().position(|&slot| {
            let connection = self.slots[slot].as_ref().expect("the slot is in use");
            matches!(connection.receive, Receive::Stopped | Receive::Over)
                && connection.backlog.is_empty()
                && !connection.is_sending
        })
    }

    /// The next connection that is ready to leave, and its new core.
    #[inline]
    pub fn finish_move(&mut self, core: &mut Core) -> Option<(CoreId, Arrival)> {
        while let Some(place) = self.next_to_move() {
            let slot = self.moving.swap_remove(place);
            let connection = self.get(slot);
            let to = connection.moves_to.take().expect("it is moving");
            let Some(client) = core.detach(connection.client) else {
                self.want_input(slot);
                continue;
            };
            let connection = self.slots[slot].take().expect("the slot is in use");
            let (socket, tls) = (connection.socket, connection.tls);
            return Some((
                to,
                Arrival::Moved(Moved {
                    client,
                    socket,
                    tls,
                }),
            ));
        }
        None
    }
}
