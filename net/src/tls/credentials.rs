//! The certificates that new connections get. Those that are open keep theirs.

use std::sync::{Arc, Mutex, MutexGuard};

use ringtide_engine::{Config, TlsLoader};
use rustls::ServerConfig;
use tracing::{info, warn};

use super::settings::{self, Loaded, Peers, Sources};

#[derive(Debug)]
pub struct Credentials {
    /// Held while files are read, so that the last to read them wins.
    sources: Mutex<Sources>,
    current: Mutex<Loaded>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic stops the process")
}

impl Credentials {
    /// `None` if TLS is off.
    pub fn open(config: &Config) -> anyhow::Result<Option<Arc<Self>>> {
        if config.tls_port == 0 && !(config.is_in_group() && config.tls_replication) {
            return Ok(None);
        }
        let sources = Sources::of(config);
        Ok(Some(Arc::new(Self {
            current: Mutex::new(settings::load(&sources)?),
            sources: Mutex::new(sources),
        })))
    }

    pub fn current(&self) -> Arc<ServerConfig> {
        lock(&self.current).clients.clone()
    }

    /// `None` unless the hosts of a group speak TLS.
    pub fn for_peers(&self) -> Option<Peers> {
        lock(&self.current).peers.clone()
    }

    /// Reads the same files again.
    pub fn reload(&self) {
        self.replace(&lock(&self.sources));
    }

    fn replace(&self, sources: &Sources) -> bool {
        let loaded = sources.refuse_special_files();
        match loaded.and_then(|()| settings::load(sources)) {
            Ok(loaded) => {
                *lock(&self.current) = loaded;
                info!("reloaded the TLS certificates");
                true
            }
            Err(error) => {
                warn!("keeping the former TLS certificates: {error:#}");
                false
            }
        }
    }
}

impl TlsLoader for Credentials {
    fn load(&self, config: &Config) -> bool {
        let (mut sources, new) = (lock(&self.sources), Sources::of(config));
        let is_loaded = self.replace(&new);
        if is_loaded {
            *sources = new;
        }
        is_loaded
    }
}
