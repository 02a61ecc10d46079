//! Keeping out strangers: other machines, clients that do not log in, and web pages.

use std::net::SocketAddr;

use ringtide_resp::{Limits, ProtocolError};

use super::Frontend;
use crate::acl::Users;
use crate::command::Error;
use crate::config::Config;
use crate::driver::{ClientId, Peer};
use crate::executor::Executor;

pub const PROTECTED: Error = Error::fixed(
    "DENIED This server is in protected mode: while the default user has no password, it takes connections from the loopback interface only. Set one with requirepass or ACL SETUSER, or set protected-mode to no if nobody untrusted can reach the port.",
);

/// What a request may be while its connection has to log in.
pub const LOGIN_LIMITS: Limits = Limits {
    max_args: 10,
    max_bulk_len: 16 << 10,
    max_inline_len: 64 << 10,
};
/// What may pile up for a connection that has never been let in.
const STRANGER_INPUT_BYTES: usize = 1 << 20;
const STRANGER_OUTPUT_BYTES: usize = 64 << 10;
const HTTP_WARNING_INTERVAL_NS: u64 = 60_000_000_000;

/// Whether protected mode turns the peer away. The Unix socket is on this machine.
pub fn is_protected_from(config: &Config, users: &Users, peer: &Peer) -> bool {
    let is_remote = |address: SocketAddr| !address.ip().to_canonical().is_loopback();
    config.protected_mode
        && users.default_user().takes_any_password()
        && !peer.is_unix
        && peer.address.parse().is_ok_and(is_remote)
}

impl Frontend {
    /// The limits on the next request of a client that has to log in. `None` if it has been closed
    /// for what it has piled up.
    #[cold]
    pub(super) fn login_limits(&mut self, executor: &mut Executor, id: ClientId) -> Option<Limits> {
        let client = &self.clients[id];
        let (input, output) = (client.input.len(), client.output.unsent_bytes());
        let stats = &mut executor.runner.stats;
        let count = match client.login.is_stranger() {
            true if output > STRANGER_OUTPUT_BYTES => &mut stats.output_limit_disconnections,
            true if input > STRANGER_INPUT_BYTES => &mut stats.query_limit_disconnections,
            _ => return Some(LOGIN_LIMITS),
        };
        *count += 1;
        tracing::warn!(
            id = client.serial,
            address = client.peer.address,
            "closing a client that keeps sending without logging in"
        );
        self.close(executor, id);
        None
    }

    #[cold]
    pub(super) fn protocol_error(&self, id: ClientId, error: ProtocolError) -> Error {
        match (error, self.clients[id].login.needs_password()) {
            (ProtocolError::TooManyArguments, true) => {
                Error::fixed("ERR Protocol error: unauthenticated multibulk length")
            }
            (ProtocolError::BulkTooLong, true) => {
                Error::fixed("ERR Protocol error: unauthenticated bulk length")
            }
            _ => Error::new(format!("ERR {error}")),
        }
    }

    /// A web page can make a browser send a request whose body holds commands. One of these words
    /// comes before any body. Returns whether the client was closed.
    #[cold]
    pub(super) fn drops_http(
        &mut self,
        executor: &mut Executor,
        id: ClientId,
        word: &[u8],
    ) -> bool {
        let is_http = word.eq_ignore_ascii_case(b"POST") || word.eq_ignore_ascii_case(b"Host:");
        if !is_http {
            return false;
        }
        let now_ns = executor.runner.now.monotonic_ns;
        if now_ns >= self.upkeep.next_http_warning_ns {
            self.upkeep.next_http_warning_ns = now_ns + HTTP_WARNING_INTERVAL_NS;
            let client = &self.clients[id];
            tracing::warn!(
                id = client.serial,
                address = client.peer.address,
                "closing a client that sent an HTTP request, which may be a cross-protocol attack"
            );
        }
        self.close(executor, id);
        true
    }
}
