//! Certificates from before version 3 of X.509. Redis takes them and rustls does not, and
//! `openssl x509 -req` made them by default until OpenSSL 3.2, so the refusal has to explain itself.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};
use tracing::warn;

const ADVICE: &str = "is an X.509 v1 (or v2) certificate, and only v3 is accepted; sign it again \
    with an extension, such as by giving `openssl x509 -req` an -extfile with the line \
    subjectAltName=DNS:localhost";
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

fn is_about_version(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(cause)) = error else {
        return false;
    };
    matches!(
        cause.0.downcast_ref(),
        Some(webpki::Error::UnsupportedCertVersion)
    )
}

/// Why the files that these two flags name make no identity.
pub fn explain_identity(error: Error, cert_flag: &str, key_flag: &str) -> anyhow::Error {
    match error {
        _ if is_about_version(&error) => anyhow!("{cert_flag} {ADVICE}"),
        Error::InvalidCertificate(_) => anyhow!("cannot use {cert_flag}: {error}"),
        _ => anyhow!("cannot use {key_flag} as the key of {cert_flag}: {error}"),
    }
}

/// Decides as the verifier in it does. A client learns only that it is refused, so this logs why.
#[derive(Debug)]
pub struct ExplainingVerifier {
    inner: Arc<dyn ClientCertVerifier>,
    last_warning: Mutex<Option<Instant>>,
}

impl ExplainingVerifier {
    pub fn new(inner: Arc<dyn ClientCertVerifier>) -> Self {
        let last_warning = Mutex::default();
        Self {
            inner,
            last_warning,
        }
    }

    fn explain(&self, error: &Error) {
        let mut last = self.last_warning.lock().expect("a panic stops the process");
        if is_about_version(error) && last.is_none_or(|it| it.elapsed() >= WARNING_INTERVAL) {
            *last = Some(Instant::now());
            warn!("refusing a TLS client: what it has shown {ADVICE}");
        }
    }
}

impl ClientCertVerifier for ExplainingVerifier {
    fn client_auth_mandatory(&self) -> bool {
        self.inner.client_auth_mandatory()
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.inner.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let verdict = self
            .inner
            .verify_client_cert(certificate, intermediates, now);
        verdict.inspect_err(|error| self.explain(error))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.inner
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.inner
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.inner.supported_verify_schemes()
    }
}
