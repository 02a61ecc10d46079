//! Reads the certificates and the key that the settings name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use ringtide_engine::{ClientCertificates, Config, TlsProtocols};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, ServerConfig, SupportedProtocolVersion};

use super::old_certificates::{ExplainingVerifier, explain_identity};
use crate::host::read_small_file;

/// The settings from which a server's side of TLS is made.
#[derive(Debug)]
pub struct Sources {
    cert_file: PathBuf,
    key_file: PathBuf,
    ca_cert_file: PathBuf,
    ca_cert_dir: PathBuf,
    protocols: TlsProtocols,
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
            ca_cert_dir: config.tls_ca_cert_dir.clone(),
            protocols: config.tls_protocols.clone(),
            auth_clients: config.tls_auth_clients,
            has_peers: config.is_in_group() && config.tls_replication,
        }
    }

    pub(super) fn versions(&self) -> anyhow::Result<Vec<&'static SupportedProtocolVersion>> {
        let known = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)].into_iter();
        let allowed = known.filter(|(name, _)| self.protocols.allows(name));
        let versions: Vec<_> = allowed.map(|(_, version)| version).collect();
        ensure!(
            !versions.is_empty(),
            "--tls-protocols needs TLSv1.2 or TLSv1.3; earlier versions are not spoken"
        );
        Ok(versions)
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
            .with_protocol_versions(&sources.versions()?)?
            .with_client_cert_verifier(client_verifier(sources, asked, provider.clone())?)
            .with_single_cert(chain.clone(), key.clone_key())
            .map_err(|error| explain_identity(error, "--tls-cert-file", "--tls-key-file"))?;
        Ok(Arc::new(server))
    };
    let peers = || -> anyhow::Result<_> {
        let connecting = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&sources.versions()?)?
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
        !sources.ca_cert_file.as_os_str().is_empty() || !sources.ca_cert_dir.as_os_str().is_empty(),
        "--tls-port needs --tls-ca-cert-file to check clients against, or --tls-auth-clients no"
    );
    let roots = roots(sources)?;
    let mut verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider);
    if asked == ClientCertificates::Optional {
        verifier = verifier.allow_unauthenticated();
    }
    if !sources.ca_cert_dir.as_os_str().is_empty() {
        // The names of all that a system trusts would fill several records of each handshake.
        verifier = verifier.clear_root_hint_subjects();
    }
    Ok(Arc::new(ExplainingVerifier::new(verifier.build()?)))
}

pub(super) fn roots(sources: &Sources) -> anyhow::Result<RootCertStore> {
    let (file, dir) = (&sources.ca_cert_file, &sources.ca_cert_dir);
    let mut roots = RootCertStore::empty();
    if !file.as_os_str().is_empty() || dir.as_os_str().is_empty() {
        read("tls-ca-cert-file", file, |pem| {
            (certificates(pem)?.into_iter()).try_for_each(|it| Ok(roots.add(it)?))
        })?;
    }
    if !dir.as_os_str().is_empty() {
        add_folder(&mut roots, dir)
            .with_context(|| format!("cannot use {dir:?} as --tls-ca-cert-dir"))?;
    }
    Ok(roots)
}

/// OpenSSL finds an authority only under a name such as `5ed36f99.0`, so Redis trusts no other file.
fn add_folder(roots: &mut RootCertStore, dir: &Path) -> anyhow::Result<()> {
    let is_hashed = |name: &str| {
        name.split_once('.').is_some_and(|(hash, serial)| {
            hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && serial.parse::<u8>().is_ok()
        })
    };
    for entry in std::fs::read_dir(dir)? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        // A link may have outlived its certificate.
        if name.to_str().is_some_and(is_hashed) && path.is_file() {
            let mut add = || -> anyhow::Result<()> {
                let found = certificates(&read_small_file(&path)?)?;
                found.into_iter().try_for_each(|it| Ok(roots.add(it)?))
            };
            add().with_context(|| format!("{name:?}"))?;
        }
    }
    ensure!(
        !roots.is_empty(),
        "it holds no certificate under the name of its hash; run `openssl rehash` on it"
    );
    Ok(())
}

pub(super) fn read<T>(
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
