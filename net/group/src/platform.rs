//! All that a group asks of the machine that it runs on. The server and the simulator each have one.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::{AsyncRead, AsyncWrite};

pub trait Platform {
    /// The time since some start. It never goes back.
    fn now(&self) -> Duration;

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()>;

    fn fill_random(&self, bytes: &mut [u8]);

    fn connect(&self, address: &str) -> LocalBoxFuture<'static, io::Result<Box<dyn Socket>>>;

    fn accept(&self) -> LocalBoxFuture<'static, io::Result<Arrival>>;

    fn disk(&self) -> Arc<dyn Disk>;

    /// Starts a job that may block, away from the group's thread.
    fn start_blocking(&self, job: Box<dyn FnOnce() + Send>);
}

pub trait Socket: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Socket for T {}

/// A connection from another host.
pub struct Arrival {
    /// Where it comes from, for the log.
    pub origin: String,
    /// Ready once the handshake of TLS, if any, is over.
    pub socket: LocalBoxFuture<'static, io::Result<Box<dyn Socket>>>,
    /// Under TLS, and once the socket is ready: whether the caller's certificate is for this host name.
    pub is_certified_as: Option<NameCheck>,
}

pub type NameCheck = Box<dyn Fn(&str) -> bool>;

/// The data folder, as blocking calls. Paths are relative to it.
///
/// A power cut may undo whatever has not been synced. A name is synced with its folder.
pub trait Disk: Send + Sync {
    /// Makes the folder and its parents, and syncs their names.
    fn create_folder(&self, path: &str) -> io::Result<()>;

    /// The names in a folder. One that does not exist has none.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;

    fn sync_folder(&self, path: &str) -> io::Result<()>;

    /// Opens a file for reading. It stays readable if it is removed.
    fn open(&self, path: &str) -> io::Result<Box<dyn File>>;

    /// Opens a file for reading and writing, and makes it if there is none.
    fn create(&self, path: &str) -> io::Result<Box<dyn File>>;

    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    /// Removes a file or a whole folder, if there is one.
    fn remove(&self, path: &str) -> io::Result<()>;

    fn space(&self) -> io::Result<Space>;
}

#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub free_bytes: u64,
    pub total_bytes: u64,
}

pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;

    /// Fills the whole buffer.
    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    fn truncate(&self, size: u64) -> io::Result<()>;

    fn sync(&self) -> io::Result<()>;
}
