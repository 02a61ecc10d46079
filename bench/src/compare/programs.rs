//! Where the servers' programs are.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::catalog::Product;

#[derive(clap::Args)]
pub struct Programs {
    /// The ringtide binary [default: the one beside this program]
    #[arg(long)]
    ringtide: Option<PathBuf>,
    /// The folder that scripts/install-peers filled
    #[arg(long, env = "RINGTIDE_PEERS", default_value = "target/peers")]
    peers: PathBuf,
}

impl Programs {
    pub fn find(&self, product: Product) -> Result<PathBuf> {
        let install = "run scripts/install-peers, or set --peers";
        let (path, fix) = match product {
            Product::Ringtide => {
                let beside = std::env::current_exe()?.with_file_name("ringtide");
                (
                    self.ringtide.clone().unwrap_or(beside),
                    "build it, or set --ringtide",
                )
            }
            Product::Redis => (self.peers.join("redis/bin/redis-server"), install),
            Product::Valkey => (self.peers.join("valkey/bin/valkey-server"), install),
        };
        existing(product.label(), path, fix)
    }

    pub fn nats(&self) -> Result<PathBuf> {
        let path = self.peers.join("nats/usr/sbin/nats-server");
        existing(
            "NATS",
            path,
            "run scripts/compare-replication, or set --peers",
        )
    }
}

fn existing(label: &str, path: PathBuf, fix: &str) -> Result<PathBuf> {
    ensure!(
        path.is_file(),
        "{label} is not at {}: {fix}",
        path.display()
    );
    Ok(std::path::absolute(path)?)
}
