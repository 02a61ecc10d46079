//! Where a host is reached.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU16;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadAddress(pub(crate) &'static str);

/// A host name or an IP address, and a port. It is safe to put in any reply or line of a log.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    /// In lower case. An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// The one spelling of a host that others can connect to.
    pub(crate) fn host(text: &str) -> Result<String, BadAddress> {
        if text.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified()) {
            return Err(BadAddress(
                "others cannot connect to the unspecified address; name this machine",
            ));
        }
        match text.parse::<Ipv6Addr>() {
            Ok(ip) => Ok(ip.to_string()),
            Err(_) if is_name(text) => Ok(text.to_ascii_lowercase()),
            Err(_) => Err(BadAddress(
                "a host must be an IP address, or a name of letters, digits, '.', '-' and '_'",
            )),
        }
    }

    /// Whether it is certain, without asking a resolver, that this names the local machine.
    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        const FORM: BadAddress = BadAddress("an address must be HOST:PORT, or [IPV6]:PORT");
        let (name, port) = text.rsplit_once(':').ok_or(FORM)?;
        let name = match name.strip_prefix('[') {
            Some(rest) => rest.strip_suffix(']').ok_or(FORM)?,
            None if name.contains(':') => return Err(FORM),
            None => name,
        };
        Ok(Self {
            host: Self::host(name)?,
            port: port.parse().map(NonZeroU16::get).map_err(|_| FORM)?,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(out, "[{}]:{}", self.host, self.port),
            false => write!(out, "{}:{}", self.host, self.port),
        }
    }
}

pub fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
    (1..=253).contains(&text.len()) && text.chars().all(is_allowed)
}
