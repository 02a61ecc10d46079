//! The server's data, as the group sees it: its phase, its checkpoint, and what it waits for.
//!
//! The table at [`ringtide_engine::ToGroup`] says which messages each phase takes.

use std::cell::{Ref, RefCell, RefMut};
use std::collections::VecDeque;
use std::rc::Rc;

use ringtide_engine::{Checkpoint, FromGroup, ToGroup};

use crate::runtime::{self, Signal};
use crate::types::{LogId, Proposal};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Closed,
    Replica,
    Leader {
        term: u64,
    },
    Draining {
        term: u64,
    },
    Drained,
}

impl Phase {
    /// The term in which the data may hold effects that have not committed.
    pub fn term(self) -> Option<u64> {
        match self {
            Self::Leader { term } | Self::Draining { term } => Some(term),
            _ => None,
        }
    }
}

/// What lasts from one opening of the data to its closing.
#[derive(Default)]
pub struct Session {
    /// Random, and zero while the data is closed.
    pub id: u64,
    pub phase: Phase,
    pub applied_index: u64,
    /// The index and the weight of each entry that is on its way to the data.
    pub unapplied: VecDeque<(u64, u64)>,
    pub unapplied_bytes: u64,
    /// Each with its term.
    pub proposals: VecDeque<(u64, Proposal)>,
    /// The term and the number of the latest request for a confirmation.
    pub confirmation: Option<(u64, u64)>,
}

#[derive(Default)]
pub struct State {
    pub session: Session,
    pub checkpoint: Option<Checkpoint>,
    /// The last entry that openraft has passed on as committed.
    pub committed: Option<LogId>,
    /// A proposal is with openraft, and not yet in the log.
    pub is_proposing: bool,
    pub is_handing_over: bool,
    /// The data has opened with less than it had.
    pub has_shrunk: bool,
}

pub struct Data {
    to_data: Rc<dyn Fn(FromGroup)>,
    state: RefCell<State>,
    /// Something has happened that the data may have to be told.
    pub changed: Signal,
    pub proposed: Signal,
    pub confirmation_wanted: Signal,
}

impl Data {
    /// The data is closed.
    pub fn new(to_data: Rc<dyn Fn(FromGroup)>) -> Self {
        Self {
            to_data,
            state: RefCell::default(),
            changed: Signal::default(),
            proposed: Signal::default(),
            confirmation_wanted: Signal::default(),
        }
    }

    pub fn state(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    pub fn state_mut(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    pub fn phase(&self) -> Phase {
        self.state().session.phase
    }

    pub fn session_id(&self) -> u64 {
        self.state().session.id
    }

    pub fn checkpoint_index(&self) -> Option<u64> {
        self.state().checkpoint.as_ref().map(|it| it.position.index)
    }

    /// Sends a message, and follows the change of phase that it brings. Closed data is told nothing.
    pub fn tell(&self, message: FromGroup) {
        {
            let session = &mut self.state_mut().session;
            match (&message, session.phase) {
                (_, Phase::Closed) => return,
                (FromGroup::Depose | FromGroup::Install, _) => *session = Session::default(),
                (&FromGroup::Lead { term }, _) => session.phase = Phase::Leader { term },
                (FromGroup::Drain, Phase::Leader { term }) => {
                    session.phase = Phase::Draining { term }
                }
                (FromGroup::Follow, _) => session.phase = Phase::Replica,
                _ => {}
            }
        }
        (self.to_data)(message);
    }

    pub fn hear(&self, message: ToGroup) {
        let before = self.checkpoint_index();
        let state = &mut *self.state_mut();
        let session = &mut state.session;
        match message {
            ToGroup::Opened { checkpoint } => {
                let index = checkpoint.as_ref().map(|it| it.position.index);
                *session = Session {
                    id: u64::from_le_bytes(runtime::random()) | 1,
                    phase: Phase::Replica,
                    applied_index: index.unwrap_or(0),
                    ..Session::default()
                };
                state.has_shrunk |= index < before;
                state.checkpoint = checkpoint;
                self.changed.notify();
            }
            // It was on its way when the data was closed.
            _ if session.phase == Phase::Closed => {}
            ToGroup::Applied { index } => {
                session.applied_index = session.applied_index.max(index);
                while let Some((_, weight)) = session.unapplied.pop_front_if(|it| it.0 <= index) {
                    session.unapplied_bytes -= weight;
                }
                self.changed.notify();
            }
            ToGroup::Propose {
                term,
                number,
                bytes,
            } => {
                let bytes = bytes.into();
                session
                    .proposals
                    .push_back((term, Proposal { number, bytes }));
                self.proposed.notify();
            }
            ToGroup::Confirm { term, number } => {
                session.confirmation = Some((term, number));
                self.confirmation_wanted.notify();
            }
            ToGroup::Drained => {
                session.phase = Phase::Drained;
                self.changed.notify();
            }
            ToGroup::Checkpointed(checkpoint) => state.checkpoint = Some(checkpoint),
            // The position at which the data opens tells whether an installation has failed.
            ToGroup::InstallFailed | ToGroup::Leading { .. } => {}
            ToGroup::Publish { .. } => unreachable!("the relay takes it"),
        }
    }
}
