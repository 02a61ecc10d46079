//! Which server to ask, and how to get in. No error repeats the URL: it may hold a password.

use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt};

use anyhow::{Context, bail, ensure};
use clap::{Arg, ArgMatches, value_parser};
use hyper::Uri;
use percent_encoding::percent_decode_str;
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

const BAD_URL: &str = "the URL must be HOST:PORT, redis://[[USER]:PASSWORD@]HOST[:PORT], rediss://... or \
                       unix://PATH; in a password, write / ? # and spaces as %2F %3F %23 %20";

pub enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

pub struct Target {
    pub address: Address,
    pub user: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
    pub tls: Option<Arc<ClientConfig>>,
}

impl Target {
    pub fn flags() -> [Arg; 4] {
        let file = |name, help| {
            let flag = Arg::new(name).long(name).value_name("PATH").help(help);
            flag.value_parser(value_parser!(PathBuf))
        };
        let url = Arg::new("url")
            .value_name("URL")
            .default_value("redis://127.0.0.1:6379")
            .help(
                "HOST:PORT, redis://[[USER]:PASSWORD@]HOST[:PORT], rediss://... for TLS, or unix://PATH. \
             REDISCLI_AUTH may hold the password",
            );
        [
            url,
            file(
                "cacert",
                "The authorities to trust, in PEM form [default: the system's]",
            ),
            file("cert", "A client certificate, in PEM form").requires("key"),
            file("key", "Its private key, in PEM form").requires("cert"),
        ]
    }

    pub fn from_flags(flags: &ArgMatches) -> anyhow::Result<Self> {
        let url: &String = flags.get_one("url").expect("it has a default");
        let mut target = Self::parse(url).context(BAD_URL)?;
        if target.password.is_none() {
            target.password = env::var_os("REDISCLI_AUTH").map(OsStringExt::into_vec);
        }
        let file = |name| flags.get_one::<PathBuf>(name).map(PathBuf::as_path);
        if url.starts_with("rediss://") {
            let identity = file("cert").zip(file("key"));
            target.tls = Some(Arc::new(tls_settings(file("cacert"), identity)?));
        } else if file("cacert").or(file("cert")).is_some() {
            bail!("--cacert and --cert need a URL that begins with rediss://");
        }
        Ok(target)
    }

    fn parse(url: &str) -> Option<Self> {
        let Some(parts) = url.split_once("://") else {
            // A word without a port is more likely a slip than a host.
            url.rsplit_once(':')?.1.parse::<u16>().ok()?;
            return Self::parse(&format!("redis://{url}"));
        };
        let (address, login) = match parts {
            ("unix", path) if path.starts_with('/') => (Address::Unix(path.into()), None),
            ("unix", rest) => {
                let (login, path) = rest.split_once("@/")?;
                (
                    Address::Unix(Path::new("/").join(path)),
                    Some(login.to_owned()),
                )
            }
            ("redis" | "rediss", _) => parse_tcp(url)?,
            _ => return None,
        };
        let (user, password) = match &login {
            Some(login) => login.split_once(':').unwrap_or(("", login)),
            None => ("", ""),
        };
        let decode = |text: &str| (!text.is_empty()).then(|| percent_decode_str(text).collect());
        Some(Self {
            address,
            user: decode(user),
            password: decode(password),
            tls: None,
        })
    }
}

/// The address, and what stands before the `@`. A database may be named, though all are shown.
fn parse_tcp(url: &str) -> Option<(Address, Option<String>)> {
    let uri: Uri = url.parse().ok().filter(|_| !url.contains(['?', '#']))?;
    let database = uri.path().trim_start_matches('/');
    let (authority, host) = (uri.authority()?.as_str(), uri.host()?);
    if host.is_empty() || !database.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (login, place) = authority.rsplit_once('@').unzip();
    let port = match place.unwrap_or(authority) == host {
        true => 6379,
        false => uri.port_u16()?,
    };
    let host = host.trim_matches(['[', ']']).to_owned();
    Some((Address::Tcp { host, port }, login.map(str::to_owned)))
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.address {
            Address::Tcp { host, port } if host.contains(':') => write!(out, "[{host}]:{port}"),
            Address::Tcp { host, port } => write!(out, "{host}:{port}"),
            Address::Unix(path) => write!(out, "{}", path.display()),
        }
    }
}

fn tls_settings(
    authorities: Option<&Path>,
    identity: Option<(&Path, &Path)>,
) -> anyhow::Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match authorities {
        Some(path) => certificates("cacert", path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    ensure!(
        !roots.is_empty(),
        "no authority to trust; name one with --cacert"
    );
    #[expect(deprecated, reason = "the server uses the same provider")]
    let provider = Arc::new(ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let Some((cert, key)) = identity else {
        return Ok(builder.with_no_client_auth());
    };
    let key = PrivateKeyDer::from_pem_file(key)
        .with_context(|| format!("cannot use {key:?} as --key"))?;
    builder
        .with_client_auth_cert(certificates("cert", cert)?, key)
        .map_err(|error| crate::tls::explain_identity(error, "--cert", "--key"))
}

fn certificates(flag: &str, path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let read = || crate::tls::certificates(&std::fs::read(path)?);
    read().with_context(|| format!("cannot use {path:?} as --{flag}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Option<String> {
        let target = Target::parse(url)?;
        let [user, password] = [&target.user, &target.password]
            .map(|part| String::from_utf8(part.clone().unwrap_or_default()).unwrap());
        Some(format!("{target}|{user}|{password}"))
    }

    #[test]
    fn a_url_gives_the_address_the_user_and_the_password() {
        for (url, parts) in [
            ("host:7000", "host:7000||"),
            ("[::1]:7000", "[::1]:7000||"),
            ("redis://host", "host:6379||"),
            ("rediss://[::1]:7000/3", "[::1]:7000||"),
            ("redis://secret@host:1/", "host:1||secret"),
            ("redis://:a:b@c@host", "host:6379||a:b@c"),
            ("redis://ann:p%40%2F@host", "host:6379|ann|p@/"),
            ("redis://ann:@host", "host:6379|ann|"),
            ("unix:///run/a@/b.sock", "/run/a@/b.sock||"),
            ("unix://ann:secret@/run/a.sock", "/run/a.sock|ann|secret"),
        ] {
            assert_eq!(parse(url).as_deref(), Some(parts), "{url}");
        }
    }

    #[test]
    fn a_doubtful_url_is_refused() {
        for url in [
            "host",
            "host:",
            ":6379",
            "::1:6379",
            "http://host",
            "redis://",
            "redis://:6379",
            "redis://host:65536",
            "redis://host:port",
            "redis://host/jobs",
            "redis://host?password=x",
            "redis://ann:12#3@host",
            "redis://ann:12/3@host",
            "unix://a.sock",
        ] {
            assert_eq!(parse(url), None, "{url}");
        }
    }
}
