//! Where the server listens.

use super::{I32_MAX, Setting};
use crate::config::BindAddress;
use crate::config::transports::permissions;
use crate::config::value::integer;

pub const SETTINGS: &[Setting] = &[
    Setting {
        name: "port",
        aliases: &[],
        syntax: "PORT",
        help: "The TCP port to listen on; 0 turns TCP off",
        is_mutable: false,
        parse: |config, text| integer(text, 0..=65535).map(|value| config.port = value),
        show: |config| config.port.to_string(),
    },
    Setting {
        name: "bind",
        aliases: &[],
        syntax: "ADDRESS ...",
        help: "Addresses to listen on: * is all of IPv4, ::* all of IPv6, -ADDRESS is optional",
        is_mutable: false,
        parse: |config, text| BindAddress::parse_list(text).map(|value| config.bind = value),
        show: |config| BindAddress::show_list(&config.bind),
    },
    Setting {
        name: "tcp-backlog",
        aliases: &[],
        syntax: "COUNT",
        help: "How many connections may wait to be accepted",
        is_mutable: false,
        parse: |config, text| integer(text, 0..=I32_MAX).map(|value| config.tcp_backlog = value),
        show: |config| config.tcp_backlog.to_string(),
    },
    Setting {
        name: "tcp-keepalive",
        aliases: &[],
        syntax: "SECONDS",
        help: "Probe a new connection once it has been silent this long; 0 never does",
        is_mutable: true,
        parse: |config, text| integer(text, 0..=I32_MAX).map(|value| config.tcp_keepalive = value),
        show: |config| config.tcp_keepalive.to_string(),
    },
    Setting {
        name: "tls-port",
        aliases: &[],
        syntax: "PORT",
        help: "The port to listen on for TLS, at the addresses of bind; 0 turns TLS off",
        is_mutable: false,
        parse: |config, text| integer(text, 0..=65535).map(|value| config.tls_port = value),
        show: |config| config.tls_port.to_string(),
    },
    Setting {
        name: "tls-cert-file",
        aliases: &[],
        syntax: "PATH",
        help: "The server's certificate and then its intermediates, in PEM form",
        is_mutable: true,
        parse: |config, text| {
            config.tls_cert_file = text.into();
            Ok(())
        },
        show: |config| config.tls_cert_file.display().to_string(),
    },
    Setting {
        name: "tls-key-file",
        aliases: &[],
        syntax: "PATH",
        help: "The server's private key, in PEM form and not encrypted",
        is_mutable: true,
        parse: |config, text| {
            config.tls_key_file = text.into();
            Ok(())
        },
        show: |config| config.tls_key_file.display().to_string(),
    },
    Setting {
        name: "tls-ca-cert-file",
        aliases: &[],
        syntax: "PATH",
        help: "The authorities that sign clients' certificates, in PEM form",
        is_mutable: true,
        parse: |config, text| {
            config.tls_ca_cert_file = text.into();
            Ok(())
        },
        show: |config| config.tls_ca_cert_file.display().to_string(),
    },
    Setting {
        name: "tls-ca-cert-dir",
        aliases: &[],
        syntax: "PATH",
        help: "A folder of more such authorities, under the names that openssl rehash gives them",
        is_mutable: true,
        parse: |config, text| {
            config.tls_ca_cert_dir = text.into();
            Ok(())
        },
        show: |config| config.tls_ca_cert_dir.display().to_string(),
    },
    Setting {
        name: "tls-protocols",
        aliases: &[],
        syntax: "VERSION ...",
        help: "Which of TLSv1.2 and TLSv1.3 are spoken; an empty value means both",
        is_mutable: true,
        parse: |config, text| text.parse().map(|value| config.tls_protocols = value),
        show: |config| config.tls_protocols.to_string(),
    },
    Setting {
        name: "tls-auth-clients",
        aliases: &[],
        syntax: "yes|no|optional",
        help: "Whether a TLS client has to show a certificate",
        is_mutable: true,
        parse: |config, text| text.parse().map(|value| config.tls_auth_clients = value),
        show: |config| config.tls_auth_clients.to_string(),
    },
    Setting {
        name: "tls-handshake-timeout",
        aliases: &[],
        syntax: "SECONDS",
        help: "Close a connection whose TLS handshake takes longer than this",
        is_mutable: true,
        parse: |config, text| {
            integer(text, 1..=I32_MAX).map(|value| config.tls_handshake_timeout = value)
        },
        show: |config| config.tls_handshake_timeout.to_string(),
    },
    Setting {
        name: "unixsocket",
        aliases: &[],
        syntax: "PATH",
        help: "A Unix socket to listen on",
        is_mutable: false,
        parse: |config, text| {
            config.unixsocket = text.into();
            Ok(())
        },
        show: |config| config.unixsocket.display().to_string(),
    },
    Setting {
        name: "unixsocketperm",
        aliases: &[],
        syntax: "OCTAL",
        help: "The Unix socket's permissions; 0 leaves them to the umask",
        is_mutable: false,
        parse: |config, text| permissions(text).map(|value| config.unixsocketperm = value),
        show: |config| format!("{:o}", config.unixsocketperm),
    },
];
