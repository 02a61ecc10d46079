//! How other threads reach the one that runs the group.
//!
//! The queue has no limit of its own, as nobody may wait for it. The data has few proposals under way,
//! each request has a client that waits for it, and publishes are counted here.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ringtide_engine::{GroupRequest, ToGroup};
use tracing::warn;

/// With so much waiting for the group's thread, further publishes stay on this host.
const PUBLISHED_BYTES: usize = 64 << 20;

pub enum Input {
    Data(ToGroup),
    Request(GroupRequest),
    Stop,
}

#[derive(Clone)]
pub struct Handle {
    inputs: async_channel::Sender<Input>,
    published_bytes: Arc<AtomicUsize>,
    dropped_count: Arc<AtomicUsize>,
}

pub struct Inbox {
    inputs: async_channel::Receiver<Input>,
    /// Also keeps the queue open.
    handle: Handle,
}

pub fn channel() -> (Handle, Inbox) {
    let (sender, inputs) = async_channel::unbounded();
    let handle = Handle {
        inputs: sender,
        published_bytes: Arc::default(),
        dropped_count: Arc::default(),
    };
    (handle.clone(), Inbox { inputs, handle })
}

impl Handle {
    pub fn send(&self, message: ToGroup) {
        if let ToGroup::Publish { bytes } = &message {
            if self.published_bytes.load(Ordering::Relaxed) >= PUBLISHED_BYTES {
                let count = self.dropped_count.fetch_add(1, Ordering::Relaxed) + 1;
                if count.is_power_of_two() {
                    warn!(
                        count,
                        "publishes come too fast, and batches of them stay on this host"
                    );
                }
                return;
            }
            (self.published_bytes).fetch_add(bytes.len(), Ordering::Relaxed);
        }
        self.push(Input::Data(message));
    }

    pub fn request(&self, request: GroupRequest) {
        self.push(Input::Request(request));
    }

    /// Has the host hand leadership over, if it has it, and then end.
    pub fn stop(&self) {
        self.push(Input::Stop);
    }

    /// A host that has ended needs nothing more.
    fn push(&self, input: Input) {
        drop(self.inputs.try_send(input));
    }
}

impl Inbox {
    pub(crate) async fn next(&self) -> Input {
        let input = self.inputs.recv().await.expect("the inbox has a handle");
        if let Input::Data(ToGroup::Publish { bytes }) = &input {
            (self.handle.published_bytes).fetch_sub(bytes.len(), Ordering::Relaxed);
        }
        input
    }
}
