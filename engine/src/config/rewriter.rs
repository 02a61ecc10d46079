//! The driver's side of `CONFIG REWRITE`.

use std::fmt;
use std::path::Path;

use super::Config;

/// The configuration file that the server was started with.
pub trait ConfigFile: fmt::Debug + Send + Sync {
    /// An absolute one.
    fn path(&self) -> &Path;

    /// Makes the file give these settings, or says why not and leaves it as it was. `users` are as
    /// in `ACL LIST`, and are `None` if they have a file of their own.
    fn rewrite(&self, config: &Config, users: Option<&[Vec<u8>]>) -> Result<(), String>;
}
