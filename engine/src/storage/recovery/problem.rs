//! What can be wrong with a data folder.

use std::sync::Mutex;

use crate::disk::frame::FORMAT;
use crate::disk::{DiskError, FileName};
use crate::keyspace::Db;

/// How much of a key's name a message shows.
const SHOWN_NAME_LEN: usize = 128;

pub fn describe_key(db: Db, name: &[u8]) -> String {
    let name = name[..name.len().min(SHOWN_NAME_LEN)].escape_ascii();
    format!("key \"{name}\" of database {}", db.index())
}

/// Data that was synced, and is not as it was written.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{file} is damaged at offset {offset}: {what}")]
pub struct Damage {
    /// The file.
    pub file: FileName,
    /// Where the damage starts.
    pub offset: u64,
    /// What is wrong, and what it affects.
    pub what: String,
}

/// Why a data folder cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    /// The disk failed.
    #[error(transparent)]
    Disk(#[from] DiskError),
    /// A repair may help.
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// A later version wrote the file.
    #[error("{file} has format {format}, and this version reads only formats up to {FORMAT}")]
    NewerFormat {
        /// The file.
        file: FileName,
        /// Its format.
        format: u32,
    },
    /// No client could reach the keys of the database with this number.
    #[error("database {0} holds keys, so --databases must be at least {least}", least = .0 + 1)]
    TooFewDatabases(usize),
}

/// Decides what damage leads to.
pub enum Verdicts {
    /// The first is an error.
    Strict,
    /// Each is noted, and reading goes on without what it affects.
    Salvage(Mutex<Vec<Damage>>),
}

impl Verdicts {
    pub fn report(&self, file: FileName, offset: u64, what: impl ToString) -> Result<(), Damage> {
        let what = what.to_string();
        let damage = Damage { file, offset, what };
        let Self::Salvage(found) = self else {
            return Err(damage);
        };
        found
            .lock()
            .expect("a panic stops the process")
            .push(damage);
        Ok(())
    }

    pub fn into_damage(self) -> Vec<Damage> {
        match self {
            Self::Strict => Vec::new(),
            Self::Salvage(found) => found.into_inner().expect("a panic stops the process"),
        }
    }
}
