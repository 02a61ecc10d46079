//! TLS, with certificates that each test makes for itself.

use std::fs;
use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use ringtide_tests::{
    Command, Launch, PATIENCE, Reply, Server, THREAD_COUNTS, reserve_port, wait_until,
};
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion,
};
use tempfile::TempDir;

use crate::top::run_top;

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

/// An authority, and the files of a server that it has signed for.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    files: TempDir,
}

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "test");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let files = TempDir::new().unwrap();
        let authority = Self { issuer, files };
        let (certificate, key) = authority.sign();
        fs::write(authority.path("ca"), authority.issuer.pem()).unwrap();
        fs::write(authority.path("cert"), certificate.pem()).unwrap();
        fs::write(authority.path("key"), key.serialize_pem()).unwrap();
        authority
    }

    pub fn path(&self, name: &str) -> String {
        self.files.path().join(name).display().to_string()
    }

    fn sign(&self) -> (rcgen::Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["localhost".to_owned()]).unwrap();
        (params.signed_by(&key, &self.issuer).unwrap(), key)
    }

    fn identity(&self) -> Option<Identity> {
        let (certificate, key) = self.sign();
        let key = key.serialize_der().try_into().unwrap();
        Some((vec![certificate.der().clone()], key))
    }

    fn launch(&self, threads: usize, port: u16) -> Launch {
        Launch::ringtide(threads)
            .flags(&["--tls-port", &port.to_string()])
            .flags(&["--tls-cert-file", &self.path("cert")])
            .flags(&["--tls-key-file", &self.path("key")])
            .flags(&["--tls-ca-cert-file", &self.path("ca")])
    }
}

struct Fixture {
    server: Server,
    authority: Authority,
    port: u16,
}

impl Fixture {
    fn start(threads: usize, flags: &[&str]) -> Self {
        let (authority, (_reservation, port)) = (Authority::new(), reserve_port());
        Self {
            server: authority.launch(threads, port).flags(flags).start(),
            authority,
            port,
        }
    }

    fn socket(&self) -> TcpStream {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    fn client(&self) -> Client {
        self.client_as(self.authority.identity(), &TLS13)
    }

    fn client_as(
        &self,
        identity: Option<Identity>,
        version: &'static SupportedProtocolVersion,
    ) -> Client {
        let mut roots = RootCertStore::empty();
        roots.add(self.authority.issuer.der().clone()).unwrap();
        #[expect(deprecated, reason = "the server uses the same provider")]
        let provider = Arc::new(ring::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[version])
            .unwrap()
            .with_root_certificates(roots);
        let config = match identity {
            // Unlike `with_client_auth_cert`, this shows any certificate.
            Some((chain, key)) => {
                let key = ring::sign::any_supported_type(&key).unwrap();
                let identity = SingleCertAndKey::from(CertifiedKey::new(chain, key));
                config.with_client_cert_resolver(Arc::new(identity))
            }
            None => config.with_no_client_auth(),
        };
        let session = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap());
        let stream = StreamOwned::new(session.unwrap(), self.socket());
        Client(BufReader::new(stream))
    }
}

struct Client(BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl Client {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)?;
        self.0.get_mut().flush()
    }

    fn read(&mut self) -> Reply {
        Reply::read(&mut self.0).unwrap()
    }

    fn call(&mut self, command: impl Into<Command>) -> io::Result<Reply> {
        self.send(&command.into().encode())?;
        Reply::read(&mut self.0)
    }

    /// rustls reports an end without `close_notify` as an error.
    fn expect_close_notify(&mut self) {
        assert_eq!(self.0.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn pipelines_big_values_and_messages_pass_in_both_versions_beside_plain_clients() {
    let mut value = vec![0; 3 << 20];
    fastrand::Rng::with_seed(1).fill(&mut value);
    for threads in THREAD_COUNTS {
        let fixture = Fixture::start(threads, &[]);
        for (version, name) in [(&TLS12, "old"), (&TLS13, "new")] {
            let mut client = fixture.client_as(fixture.authority.identity(), version);
            client.call(Command::from("SET big").arg(&value)).unwrap();
            let counting = format!("INCR {name}\r\n").repeat(5000);
            client.send(b"GET big\r\n").unwrap();
            client.send(counting.as_bytes()).unwrap();
            assert!(client.read().bytes() == value);
            (1..=5000).for_each(|count| assert_eq!(client.read().integer(), count));

            client.call(format!("SUBSCRIBE {name}")).unwrap();
            let publish = format!("PUBLISH {name} hello");
            fixture.server.client().check(publish, ":1");
            assert_eq!(client.read().items()[2].text(), "hello");
        }
    }
}

#[test]
fn a_connection_keeps_its_session_as_it_moves_between_cores() {
    let fixture = Fixture::start(2, &[]);
    let mut client = fixture.client();
    for shard in [0, 1, 0] {
        let key = fixture.server.key_on(shard, "count");
        client.call(format!("DEL {key}")).unwrap();
        for count in 1..=600 {
            assert_eq!(client.call(format!("INCR {key}")).unwrap().integer(), count);
        }
    }
    assert!(crate::moves::count(&mut fixture.server.client()) >= 2);
}

#[test]
fn close_notify_follows_the_last_reply_whichever_side_ends() {
    let fixture = Fixture::start(2, &["--port", "0"]);
    let mut client = fixture.client();
    assert!(client.call("QUIT").unwrap().matches("+OK"));
    client.expect_close_notify();

    let mut client = fixture.client();
    client.send(b"PING\r\n").unwrap();
    client.0.get_mut().conn.send_close_notify();
    client.0.get_mut().flush().unwrap();
    assert!(client.read().matches("+PONG"));
    client.expect_close_notify();
}

#[test]
fn tls_auth_clients_decides_who_gets_in() {
    let stranger = Authority::new();
    for (flags, expected) in [
        (&[][..], [true, false, false]),
        (&["--tls-auth-clients", "optional"], [true, true, false]),
        (&["--tls-auth-clients", "no"], [true, true, true]),
    ] {
        let fixture = Fixture::start(1, flags);
        for version in [&TLS12, &TLS13] {
            let identities = [fixture.authority.identity(), None, stranger.identity()];
            let admitted =
                identities.map(|who| fixture.client_as(who, version).call("PING").is_ok());
            assert_eq!(admitted, expected, "{flags:?}");
        }
    }
}

#[test]
fn plain_text_and_an_oversized_hello_get_an_alert() {
    const ALERT: u8 = 21;
    let fixture = Fixture::start(2, &[]);
    for bytes in [&b"SET k v\r\n"[..], b"\x16\x03\x01\x00\x04\x01\xff\xff\xff"] {
        let (mut socket, mut answer) = (fixture.socket(), Vec::new());
        socket.write_all(bytes).unwrap();
        socket.read_to_end(&mut answer).unwrap();
        assert_eq!(answer.first(), Some(&ALERT));
    }
    assert!(fixture.client().call("GET k").unwrap().is_null());
}

#[test]
fn an_unfinished_handshake_times_out_and_a_finished_one_does_not() {
    let fixture = Fixture::start(1, &[]);
    let mut plain = fixture.server.client();
    plain.check("CONFIG SET tls-handshake-timeout 3", "+OK");
    let mut finished = fixture.client();
    finished.call("PING").unwrap();
    let (silent, mut stalled) = (fixture.socket(), fixture.socket());
    stalled.write_all(b"\x16\x03\x01\x01\x00\x01").unwrap();
    for mut socket in [silent, stalled] {
        socket.read_to_end(&mut Vec::new()).unwrap();
    }
    assert!(finished.call("PING").unwrap().matches("+PONG"));
    assert_eq!(plain.info("clients", "connected_clients"), 2);
}

#[test]
fn a_client_beyond_maxclients_is_told_so_over_tls() {
    let fixture = Fixture::start(2, &["--maxclients", "1"]);
    let mut first = fixture.client();
    first.call("PING").unwrap();
    let refusal = fixture.client().read().to_string();
    assert!(refusal.contains("max number of clients"), "{refusal}");
}

#[test]
fn unusable_settings_are_refused_in_one_line() {
    let (ours, other, (_reservation, port)) = (Authority::new(), Authority::new(), reserve_port());
    for (flag, value, cause) in [
        ("--tls-cert-file", String::new(), "--tls-port needs"),
        ("--tls-cert-file", ours.path("absent"), "No such file"),
        ("--tls-cert-file", ours.path("key"), "no certificate"),
        ("--tls-key-file", ours.path("cert"), "no unencrypted"),
        ("--tls-key-file", other.path("key"), "as the key of"),
        ("--tls-ca-cert-file", String::new(), "--tls-auth-clients no"),
        ("--port", port.to_string(), "are both"),
    ] {
        let (status, log) = ours.launch(1, port).flags(&[flag, &value]).refusal();
        assert_eq!((status.code(), log.lines().count()), (Some(1), 1), "{log}");
        assert!(log.contains(flag) && log.contains(cause), "{log}");
    }
}

#[test]
fn top_checks_the_server_and_shows_its_own_certificate() {
    let (tls, stranger) = (
        Fixture::start(2, &["--requirepass", "secret"]),
        Authority::new(),
    );
    let url = format!("rediss://:secret@localhost:{}", tls.port);
    let [ca, cert, key] = ["ca", "cert", "key"].map(|name| tls.authority.path(name));
    let trusting = |ca: &str| run_top(&[&url, "--cacert", ca, "--cert", &cert, "--key", &key]);
    assert!(trusting(&ca).unwrap().contains("Cores"));
    let error = trusting(&stranger.path("ca")).unwrap_err();
    assert!(error.contains("invalid peer certificate"), "{error}");
    let error = run_top(&[&url, "--cacert", &ca]).unwrap_err();
    assert!(error.contains("cannot connect"), "{error}");
}

#[test]
fn tls_protocols_decides_the_versions_and_can_change_under_open_connections() {
    let fixture = Fixture::start(1, &["--tls-protocols", "TLSv1.3"]);
    let admits = |version| {
        fixture
            .client_as(fixture.authority.identity(), version)
            .call("PING")
            .is_ok()
    };
    assert_eq!([admits(&TLS12), admits(&TLS13)], [false, true]);
    let mut admin = fixture.client();
    assert!(
        admin
            .call("CONFIG SET tls-protocols TLSv1.1")
            .unwrap()
            .is_error()
    );
    assert!(
        admin
            .call("CONFIG SET tls-protocols 'tlsv1 tlsv1.2'")
            .unwrap()
            .matches("+OK")
    );
    assert_eq!([admits(&TLS12), admits(&TLS13)], [true, false]);
    assert!(admin.call("PING").is_ok());
}

#[test]
fn of_a_folder_only_the_authorities_under_hashed_names_are_trusted() {
    let (hashed, plain, folder) = (Authority::new(), Authority::new(), TempDir::new().unwrap());
    fs::copy(hashed.path("ca"), folder.path().join("5ed36f99.0")).unwrap();
    fs::copy(plain.path("ca"), folder.path().join("other.pem")).unwrap();
    let fixture = Fixture::start(1, &["--tls-ca-cert-dir", folder.path().to_str().unwrap()]);
    let admitted = || {
        [&fixture.authority, &hashed, &plain].map(|it| {
            fixture
                .client_as(it.identity(), &TLS13)
                .call("PING")
                .is_ok()
        })
    };
    assert_eq!(admitted(), [true, true, false]);
    let mut admin = fixture.server.client();
    admin.check("CONFIG SET tls-ca-cert-file ''", "+OK");
    admin.check(
        format!("CONFIG SET tls-ca-cert-dir {}", plain.path("")),
        "-ERR ...",
    );
    assert_eq!(admitted(), [false, true, false]);
    assert!(fixture.server.log().contains("openssl rehash"));
}

#[test]
fn a_certificate_of_version_1_is_named_as_the_cause_on_either_side() {
    const PEM: &str = include_str!("../../data/x509-v1.crt");
    let fixture = Fixture::start(1, &[]);
    let old = fixture.authority.path("old");
    fs::write(&old, PEM).unwrap();
    let launch = fixture.authority.launch(1, reserve_port().1);
    let (_, log) = launch.flags(&["--tls-cert-file", &old]).refusal();
    assert!(
        log.contains("--tls-cert-file is an X.509 v1") && log.contains("-extfile"),
        "{log}"
    );

    for version in [&TLS12, &TLS13] {
        let (_, key) = fixture.authority.identity().unwrap();
        let chain = vec![CertificateDer::from_pem_slice(PEM.as_bytes()).unwrap()];
        assert!(
            fixture
                .client_as(Some((chain, key)), version)
                .call("PING")
                .is_err()
        );
    }
    assert_eq!(
        fixture.server.log().matches("shown is an X.509 v1").count(),
        1
    );
}

#[test]
fn sighup_takes_up_new_certificates_keeps_clients_and_survives_bad_files() {
    let mut fixture = Fixture::start(2, &[]);
    let mut old_client = fixture.client();
    old_client.call("PING").unwrap();
    let hang_up = |server: &Server, outcome: &str| {
        server.signal(libc::SIGHUP);
        wait_until(outcome, || server.log().contains(outcome));
    };
    let renewed = Authority::new();
    let renew = |name| fs::copy(renewed.path(name), fixture.authority.path(name)).unwrap();
    renew("cert");
    hang_up(&fixture.server, "keeping the former TLS certificates");
    assert!(fixture.client().call("PING").is_ok());

    renew("key");
    renew("ca");
    hang_up(&fixture.server, "reloaded the TLS certificates");
    assert!(fixture.client().call("PING").is_err());
    fixture.authority = renewed;
    assert!(fixture.client().call("PING").is_ok());
    assert!(old_client.call("PING").is_ok());
}

#[test]
fn config_set_changes_the_certificates_whole_or_not_at_all() {
    let (mut fixture, renewed) = (Fixture::start(2, &[]), Authority::new());
    let mut admin = fixture.client();
    let mut set = |changes: String| admin.call(format!("CONFIG SET {changes}")).unwrap();
    let [ca, cert, key] = ["ca", "cert", "key"].map(|name| renewed.path(name));
    for unusable in [cert.clone(), renewed.path("absent"), renewed.path("")] {
        let reply = set(format!("timeout 99 tls-cert-file {unusable}"));
        assert!(reply.matches("-ERR ...'tls-cert-file'...Unable to update TLS..."));
    }
    let mut plain = fixture.server.client();
    plain.check("CONFIG GET timeout", r#"["timeout" "0"]"#);
    assert!(fixture.client().call("PING").is_ok());

    let files = format!("tls-cert-file {cert} tls-key-file {key} tls-ca-cert-file {ca}");
    assert!(set(files).matches("+OK"));
    fixture.authority = renewed;
    assert!(fixture.client().call("PING").is_ok());
    assert!(fixture.client_as(None, &TLS13).call("PING").is_err());
    assert!(set("tls-auth-clients no".to_owned()).matches("+OK"));

    // A signal reads the files that are set now.
    let reloads = || fixture.server.log().matches("reloaded the TLS").count();
    fixture.server.signal(libc::SIGHUP);
    wait_until("it has reloaded", || reloads() == 3);
    assert!(fixture.client_as(None, &TLS13).call("PING").is_ok());
}
