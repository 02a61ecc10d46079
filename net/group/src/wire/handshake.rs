//! How two hosts prove to each other that they know the secret, and that they mean each other.
//!
//! Each proof covers a nonce of either end, its sender's side and the address that was dialled, so it
//! is of no use on another connection. Hosts without a secret go through the same steps.

use std::io::{self, ErrorKind};

use ring::hmac;
use ringtide_engine::Address;
use serde::{Deserialize, Serialize};

use super::connection::{Connection, bad};
use crate::platform::Socket;
use crate::runtime;
use crate::settings::Settings;
use crate::types::{GroupId, HostId};

const PROTOCOL: [u8; 12] = *b"ringtide\x01\0\0\0";
const OTHER_SECRET: &str = "the two hosts have different values of peer-secret";

type Nonce = [u8; 32];

/// The member that a connection is for. Without one, only a report can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Addressee {
    pub group: GroupId,
    pub host: HostId,
}

#[derive(Clone, Serialize, Deserialize)]
struct Greeting {
    protocol: [u8; 12],
    nonce: Nonce,
    dialled: String,
    addressee: Option<Addressee>,
}

/// The acceptor's proof, or why it refuses.
type Verdict = Result<Vec<u8>, String>;

#[derive(Serialize)]
enum Side {
    Connector,
    Acceptor,
}

struct Transcript<'a>(&'a Settings, Greeting, Nonce);

impl Transcript<'_> {
    fn signed(&self, side: Side) -> (hmac::Key, Vec<u8>) {
        let bytes = postcard::to_stdvec(&(side, &self.1, self.2)).expect("a vector takes anything");
        (hmac::Key::new(hmac::HMAC_SHA256, &self.0.secret), bytes)
    }

    fn proof(&self, side: Side) -> Vec<u8> {
        let (key, bytes) = self.signed(side);
        hmac::sign(&key, &bytes).as_ref().to_vec()
    }

    fn is_proved(&self, side: Side, proof: &[u8]) -> bool {
        let (key, bytes) = self.signed(side);
        hmac::verify(&key, &bytes, proof).is_ok()
    }
}

fn refusal(reason: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, reason.into())
}

pub async fn connect(
    settings: &Settings,
    address: &str,
    addressee: Option<Addressee>,
) -> io::Result<Connection> {
    let is_loopback = address.parse().is_ok_and(|it: Address| it.is_loopback());
    if !is_loopback && settings.secret.is_empty() && !settings.has_tls {
        return Err(refusal(
            "an address that is not loopback needs peer-secret or tls-replication",
        ));
    }
    let socket = runtime::platform().connect(address);
    let socket = runtime::io_within(settings.patience(), socket).await?;
    let connection = Connection::new(socket, settings.patience());
    let greeting = Greeting {
        protocol: PROTOCOL,
        nonce: runtime::random(),
        dialled: address.to_owned(),
        addressee,
    };
    connection.send(greeting.clone()).await?;
    let transcript = Transcript(settings, greeting, connection.receive().await?);
    connection.send(transcript.proof(Side::Connector)).await?;
    let proof = connection.receive::<Verdict>().await?.map_err(refusal)?;
    match transcript.is_proved(Side::Acceptor, &proof) {
        true => Ok(connection.trusted()),
        false => Err(refusal(OTHER_SECRET)),
    }
}

/// `objection` says why this host is not that addressee. Returns whether the connection has one.
pub async fn accept(
    settings: &Settings,
    socket: Box<dyn Socket>,
    objection: impl FnOnce(Addressee) -> Option<String>,
) -> io::Result<(Connection, bool)> {
    let connection = Connection::new(socket, settings.patience());
    let greeting: Greeting = connection.receive().await?;
    if greeting.protocol != PROTOCOL {
        return Err(bad("it speaks another version of the peer protocol"));
    }
    let transcript = Transcript(settings, greeting, runtime::random());
    connection.send(transcript.2).await?;
    let proof: Vec<u8> = connection.receive().await?;
    let Greeting {
        dialled, addressee, ..
    } = &transcript.1;
    let own = settings.address.to_string();
    let reason = if !transcript.is_proved(Side::Connector, &proof) {
        Some(OTHER_SECRET.to_owned())
    } else if *dialled != own {
        Some(format!(
            "the host that was dialled as {dialled:?} has the peer-address {own}"
        ))
    } else {
        addressee.and_then(objection)
    };
    if let Some(reason) = reason {
        connection.send(Verdict::Err(reason.clone())).await?;
        return Err(refusal(reason));
    }
    (connection.send(Verdict::Ok(transcript.proof(Side::Acceptor)))).await?;
    Ok((connection.trusted(), addressee.is_some()))
}
