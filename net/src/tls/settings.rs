//! Reads the certificates and the key that the settings name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use ringtide_engine::{ClientCertificates, Config};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::host::read_small_file;

/// The settings from which a server's side of TLS is made.
#[derive(Debug)]
pub struct Sources {
    cert_file: PathBuf,
    key_file: PathBuf,
    ca_cert_file: PathBuf,
    auth_clients: ClientCertificates,
    has_peers: bool,
}

#[derive(Debug)]
pub struct Loaded {
    pub clients: Arc<ServerConfig>,
    pub peers: Option<Peers>,
}

/// The two ends of a link between hosts. Each asks for a certificate, whatever clients are asked for.
#[derive(Clone, Debug)]
pub struct Peers {
    pub accepting: Arc<ServerConfig>,
    pub connecting: Arc<ClientConfig>,
}

impl Sources {
    pub fn of(config: &Config) -> Self {
        Self {
            cert_file: config.tls_cert_file.clone(),
            key_file: config.tls_key_file.clone(),
            ca_cert_file: config.tls_ca_cert_file.clone(),
            auth_clients: config.tls_auth_clients,
            has_peers: config.is_in_group() && config.tls_replication,
        }
    }

    /// Reading a pipe or a device might never end, which a running server cannot afford.
    pub fn refuse_special_files(&self) -> anyhow::Result<()> {
        for path in [&self.cert_file, &self.key_file, &self.ca_cert_file] {
            ensure!(path.is_file() || !path.exists(), "{path:?} is not a file");
        }
        Ok(())
    }
}

pub fn load(sources: &Sources) -> anyhow::Result<Loaded> {
    let chain = read("tls-cert-file", &sources.cert_file, certificates)?;
    let key = read("tls-key-file", &sources.key_file, |pem| {
        PrivateKeyDer::from_pem_slice(pem)
            .map_err(|_| anyhow!("it holds no unencrypted private key in PEM form"))
    })?;
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, as the docs say"
    )]
    let provider = Arc::new(ring::default_provider());
    let server = |asked| -> anyhow::Result<_> {
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(client_verifier(sources, asked, provider.clone())?)
            .with_single_cert(chain.clone(), key.clone_key())
            .context("cannot use --tls-key-file as the key of --tls-cert-file")?;
        Ok(Arc::new(server))
    };
    let peers = || -> anyhow::Result<_> {
        let connecting = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots(sources)?)
            .with_client_auth_cert(chain.clone(), key.clone_key())?;
        Ok(Peers {
            accepting: server(ClientCertificates::Required)?,
            connecting: Arc::new(connecting),
        })
    };
    Ok(Loaded {
        clients: server(sources.auth_clients)?,
        peers: sources.has_peers.then(peers).transpose()?,
    })
}

fn client_verifier(
    sources: &Sources,
    asked: ClientCertificates,
    provider: Arc<CryptoProvider>,
) -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
    if asked == ClientCertificates::NotAsked {
        return Ok(WebPkiClientVerifier::no_client_auth());
    }
    ensure!(
        !sources.ca_cert_file.as_os_str().is_empty(),
        "--tls-port needs --tls-ca-cert-file to check clients against, or --tls-auth-clients no"
    );
    let roots = roots(sources)?;
    let mut verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider);
    if asked == ClientCertificates::Optional {
        verifier = verifier.allow_unauthenticated();
    }
    Ok(verifier.build()?)
}

fn roots(sources: &Sources) -> anyhow::Result<RootCertStore> {
    read("tls-ca-cert-file", &sources.ca_cert_file, |pem| {
        let mut roots = RootCertStore::empty();
        for certificate in certificates(pem)? {
            roots.add(certificate)?;
        }
        Ok(roots)
    })
}

fn read<T>(
    flag: &str,
    path: &Path,
    parse: impl FnOnce(&[u8]) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    ensure!(!path.as_os_str().is_empty(), "--tls-port needs --{flag}");
    read_small_file(path)
        .map_err(anyhow::Error::from)
        .and_then(|pem| parse(&pem))
        .with_context(|| format!("cannot use {path:?} as --{flag}"))
}

pub fn certificates(pem: &[u8]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>()?;
    ensure!(!found.is_empty(), "it holds no certificate in PEM form");
    Ok(found)
}
