//! This server's end of a link to the Redis that it follows.

use std::path::Path;
use std::sync::Arc;

use ringtide_engine::Config;
use rustls::crypto::ring;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use super::explain_identity;
use super::settings::{self, Sources};

/// Reads the files anew. Without authorities of its own the server trusts those of the system, and
/// without a certificate it shows none.
pub fn for_master(config: &Config) -> anyhow::Result<Arc<ClientConfig>> {
    let (sources, is_unset) = (Sources::of(config), |path: &Path| {
        path.as_os_str().is_empty()
    });
    sources.refuse_special_files()?;
    let mut roots = RootCertStore::empty();
    if is_unset(&config.tls_ca_cert_file) && is_unset(&config.tls_ca_cert_dir) {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    } else {
        roots = settings::roots(&sources)?;
    }
    #[expect(deprecated, reason = "the listeners use the same provider")]
    let builder = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_protocol_versions(&sources.versions()?)?
        .with_root_certificates(roots);
    if is_unset(&config.tls_cert_file) {
        return Ok(Arc::new(builder.with_no_client_auth()));
    }
    let chain = settings::read(
        "tls-cert-file",
        &config.tls_cert_file,
        settings::certificates,
    )?;
    let key = settings::read("tls-key-file", &config.tls_key_file, |pem| {
        Ok(PrivateKeyDer::from_pem_slice(pem)?)
    })?;
    let identified = builder.with_client_auth_cert(chain, key);
    let explain = |error| explain_identity(error, "--tls-cert-file", "--tls-key-file");
    identified.map(Arc::new).map_err(explain)
}
