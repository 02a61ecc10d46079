//! What a command on the connection or the server works with.

use ringtide_resp::Writer;

use super::Error;
use crate::acl::Users;
use crate::client::Client;
use crate::config::Config;
use crate::driver::{ClientId, CoreId, Time};
use crate::group::GroupStatus;
use crate::keyspace::{Keyspace, ReplyTo};
use crate::pubsub::Hub;
use crate::script::Interpreters;
use crate::server::Shared;
use crate::stats::{CoreReport, Part, ShardReport};
use crate::stream_subscription::Feeds;

/// Such a command runs on the connection's own core, after all its earlier commands.
pub struct Session<'a> {
    pub reply: Writer<'a>,
    pub core: CoreId,
    pub id: ClientId,
    pub client: &'a mut Client,
    /// Holds only the shards of the keys that the command declares.
    pub keys: Keyspace<'a>,
    pub hub: &'a mut Hub,
    pub feeds: &'a mut Feeds,
    pub interpreters: &'a mut Interpreters,
    pub server: &'a Shared,
    pub config: &'a Config,
    pub users: &'a Users,
    pub now: Time,
    /// One for each core, if the command's flags ask for a scrape.
    pub parts: &'a [&'a Part],
    /// The counts of those parts, renewed as far as this core has them at hand.
    pub reports: &'a [(&'a CoreReport, &'a ShardReport)],
    /// Every core carries these out before the reply is sent.
    pub orders: &'a mut Vec<Order>,
}

impl Session<'_> {
    /// `None` for a lone server.
    pub fn group(&self) -> Option<GroupStatus> {
        Some(self.server.group.as_ref()?.status().clone())
    }

    /// Whether the data is a leader's. Winning an election is not enough: a client that is told so
    /// counts on fresh reads, and on a close of its connection when they end.
    pub fn is_leading(&self) -> bool {
        self.server.is_leading()
    }
}

#[derive(Clone, Debug)]
pub enum Order {
    /// Closes that connection. The ticket is not looked at.
    Kill(ReplyTo),
    /// Answers a blocked request that the sender has claimed: with an error, or as on a timeout.
    Unblock(ReplyTo, Option<Error>),
    ResetStats,
    /// That core has a monitor.
    ShowCommands(CoreId),
    /// It has none any more.
    HideCommands(CoreId),
    /// Starts a checkpoint, or another after the one that is running.
    Checkpoint,
    /// Asks for nothing more: a core takes up new settings before it reads any order.
    TakeUpSettings,
    /// The same, and whatever a core has sent to the shards before then comes before the reply.
    TakeUpPause,
}
