//! What a command leaves for the logs that name its client.

use super::SlowCommand;
use crate::acl::Denial;

/// Only a client's own core knows its name and address, so this travels there with the reply.
pub enum Remark {
    Slow(SlowCommand),
    /// For a key that the request does not name, so that only its handler could refuse it.
    Denied(Denial),
}
