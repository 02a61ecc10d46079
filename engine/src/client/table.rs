//! The connections of one core.

use std::ops::{Index, IndexMut};

use super::{Client, Stage};
use crate::driver::ClientId;
use crate::keyspace::ReplyTo;

#[derive(Default)]
pub struct Clients {
    places: Vec<Option<Box<Client>>>,
    vacant: Vec<ClientId>,
    /// Those to look at when the turn ends.
    touched: Vec<ClientId>,
}

impl Clients {
    pub fn insert(&mut self, mut client: Box<Client>) -> ClientId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.places.push(None);
            ClientId(self.places.len() as u32 - 1)
        });
        client.is_touched = false;
        self.places[id.index()] = Some(client);
        id
    }

    pub fn remove(&mut self, id: ClientId) -> Box<Client> {
        self.vacant.push(id);
        self.places[id.index()].take().expect("the client is open")
    }

    /// The client, unless it has been closed.
    #[inline]
    pub fn get_mut(&mut self, id: ClientId) -> Option<&mut Client> {
        self.places[id.index()]
            .as_deref_mut()
            .filter(|client| client.stage != Stage::Closed)
    }

    /// Like [`Self::get_mut`], and notes that the client may have something to send or to run.
    #[inline]
    pub fn touch(&mut self, id: ClientId) -> Option<&mut Client> {
        let client = self.places[id.index()]
            .as_deref_mut()
            .filter(|client| client.stage != Stage::Closed)?;
        if !client.is_touched {
            client.is_touched = true;
            self.touched.push(id);
        }
        Some(client)
    }

    /// Touches the very connection that a reply is meant for, if it is still there.
    #[inline]
    pub fn addressee(&mut self, to: ReplyTo) -> Option<&mut Client> {
        self.touch(to.client)
            .filter(|client| client.serial == to.serial)
    }

    /// Lets the commands of a client that was held run again.
    pub fn release(&mut self, to: ReplyTo) {
        if let Some(client) = self.addressee(to) {
            client.is_held = false;
        }
    }

    /// The client at that address, without a touch.
    pub fn at(&self, to: ReplyTo) -> Option<&Client> {
        let client = self.places.get(to.client.index())?.as_deref()?;
        (client.serial == to.serial && client.stage < Stage::Closed).then_some(client)
    }

    /// The most clients that there have been at once.
    pub fn capacity(&self) -> usize {
        self.places.len()
    }

    pub fn has_touched(&self) -> bool {
        !self.touched.is_empty()
    }

    /// Moves the touched clients into `list`, which must be empty.
    pub fn take_touched(&mut self, list: &mut Vec<ClientId>) {
        std::mem::swap(&mut self.touched, list);
        for id in list {
            if let Some(client) = &mut self.places[id.index()] {
                client.is_touched = false;
            }
        }
    }

    /// The clients that have not been closed.
    pub fn iter(&self) -> impl Iterator<Item = (ClientId, &Client)> {
        let places = (0..).map(ClientId).zip(&self.places);
        places
            .filter_map(|(id, place)| Some((id, place.as_deref()?)))
            .filter(|(_, client)| client.stage != Stage::Closed)
    }
}

impl Index<ClientId> for Clients {
    type Output = Client;

    #[inline]
    fn index(&self, id: ClientId) -> &Client {
        self.places[id.index()]
            .as_deref()
            .expect("the client is open")
    }
}

impl IndexMut<ClientId> for Clients {
    #[inline]
    fn index_mut(&mut self, id: ClientId) -> &mut Client {
        self.places[id.index()]
            .as_deref_mut()
            .expect("the client is open")
    }
}
