//! Whether the settings of a group fit together.

use anyhow::{Context, ensure};
use ringtide_engine::{Config, Setting};

use super::Origins;

/// Redis has these too, and a file that it was given may well be used for a lone server.
const HARMLESS_ALONE: [&str; 2] = ["replica-announce-ip", "replica-announce-port"];

pub fn check(config: &Config, origins: &mut Origins) -> anyhow::Result<()> {
    match config.is_in_group() {
        true => check_member(config),
        false => check_lone(config, origins),
    }
}

fn check_lone(config: &Config, origins: &mut Origins) -> anyhow::Result<()> {
    let defaults = Config::default();
    let is_set = |it: &&Setting| it.needs_peers() && it.show(config) != it.show(&defaults);
    for Setting { name, .. } in Setting::all().filter(is_set) {
        ensure!(HARMLESS_ALONE.contains(name), "--{name} needs --peers");
        origins.inapplicable.push((*name).to_owned());
    }
    Ok(())
}

fn check_member(config: &Config) -> anyhow::Result<()> {
    let own = (config.peer_address.as_ref())
        .context("--peers needs --peer-address, which says which of them this server is")?;
    ensure!(
        config.peers.contains(own),
        "--peer-address {own} is not among --peers; spell it the same in both"
    );
    ensure!(
        config.appendonly,
        "a host of a group keeps its data on disk; drop --appendonly no, or --peers"
    );
    ensure!(
        config.client_address().is_some(),
        "a host of a group needs a --port or a --tls-port to send clients to"
    );
    if let Some(remote) = config.peers.iter().find(|peer| !peer.is_loopback()) {
        ensure!(
            config.tls_replication || !config.peer_secret().is_empty(),
            "{remote} in --peers is not a loopback address, so the hosts have to authenticate \
             each other: give all of them the same --peer-secret, or --tls-replication yes"
        );
    }
    let authorities = match config.tls_ca_cert_dir.as_os_str().is_empty() {
        true => &config.tls_ca_cert_file,
        false => &config.tls_ca_cert_dir,
    };
    let files = [
        ("tls-cert-file", &config.tls_cert_file),
        ("tls-key-file", &config.tls_key_file),
        ("tls-ca-cert-file", authorities),
    ];
    for (name, path) in files {
        let is_missing = config.tls_replication && path.as_os_str().is_empty();
        ensure!(!is_missing, "--tls-replication needs --{name}");
    }
    ensure!(
        config.min_replicas_to_write < config.peers.len(),
        "--min-replicas-to-write {} would refuse every write: --peers has {} replicas",
        config.min_replicas_to_write,
        config.peers.len() - 1
    );
    ensure!(
        config.sentinel_port == 0 || !config.cluster_enabled,
        "Sentinel clients do not follow the redirections of a cluster; \
         choose --sentinel-port or --cluster-enabled yes"
    );
    ensure!(
        config.sentinel_port != 0 || config.sentinel_announce_port == 0,
        "--sentinel-announce-port needs --sentinel-port"
    );
    Ok(())
}
