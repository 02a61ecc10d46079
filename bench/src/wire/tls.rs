//! TLS towards a server that this program has started.

use std::io::{BufRead, Write};
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

pub const CERTIFICATE_FILE: &str = "server.crt";
pub const KEY_FILE: &str = "server.key";

/// Writes a certificate for the loopback address and its key, and returns a trust in it alone.
pub fn certify(dir: &Path) -> Result<Arc<ClientConfig>> {
    let made = rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string()])?;
    std::fs::write(dir.join(CERTIFICATE_FILE), made.cert.pem())?;
    std::fs::write(dir.join(KEY_FILE), made.signing_key.serialize_pem())?;
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone())?;
    #[expect(deprecated, reason = "the server uses the same provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    Ok(Arc::new(config.with_no_client_auth()))
}

/// Appends the records of `plain`.
pub fn encrypt(tls: &mut ClientConnection, plain: &[u8], out: &mut Vec<u8>) {
    let written = tls.writer().write_all(plain);
    written.expect("the buffer has no limit");
    while tls.wants_write() {
        tls.write_tls(out).expect("a vector takes any write");
    }
}

/// Hands `take` the plain bytes of each record that `received` completes.
pub fn decrypt(
    tls: &mut ClientConnection,
    mut received: &[u8],
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    while !received.is_empty() {
        tls.read_tls(&mut received)?;
        tls.process_new_packets()?;
        let mut reader = tls.reader();
        while let Ok(plain @ [_, ..]) = reader.fill_buf() {
            let len = plain.len();
            take(plain)?;
            reader.consume(len);
        }
    }
    Ok(())
}
