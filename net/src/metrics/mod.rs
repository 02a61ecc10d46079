//! `--metrics-port`: HTTP on a thread of its own, so that no core waits for a scraper.

mod pages;
mod text;

use std::cell::Cell;
use std::convert::Infallible;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures_util::future::{Either, join_all, select};
use glommio::net::{TcpListener, TcpStream};
use glommio::sync::Semaphore;
use glommio::timer::sleep;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use ringtide_engine::{Config, Peer};
use smol_hyper::rt::FuturesIo;
use socket2::Socket;
use tracing::{debug, info};

pub use pages::Pages;

use crate::{cores, listen};

/// On each address. Others wait to be accepted.
const MOST_CONNECTIONS: u64 = 32;
const REQUEST_BYTES: usize = 16 * 1024;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection carries one request.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(60);
/// After a failure, such as a lack of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Starts to answer, if there is a port. The pages say "starting" until [`Pages::open`].
pub fn start(config: &Config) -> anyhow::Result<Option<Arc<Pages>>> {
    let port = config.metrics_port;
    if port == 0 {
        return Ok(None);
    }
    ensure!(
        port != config.port && port != config.tls_port,
        "clients already use port {port}; choose another --metrics-port"
    );
    let sockets = listen::open_tcp(config, "metrics-port", port)?;
    ensure!(
        !sockets.is_empty(),
        "--metrics-port has nothing to listen on: give --bind an address of this machine"
    );
    let pages = Arc::new(Pages::new(config));
    for socket in &sockets {
        let address = socket.local_addr()?.as_socket();
        let address = address.expect("it is a TCP socket");
        info!("serving metrics on http://{address}/metrics");
    }
    let served = pages.clone();
    let serve = async move || {
        join_all(sockets.into_iter().map(|socket| accept(socket, &served))).await;
    };
    cores::spawn_service("metrics", serve).context("cannot serve --metrics-port")?;
    Ok(Some(pages))
}

async fn accept(socket: Socket, pages: &Arc<Pages>) {
    // SAFETY: the socket listens, and nothing else owns its descriptor.
    let listener = unsafe { TcpListener::from_raw_fd(socket.into_raw_fd()) };
    let seats = Rc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(seat) = seats.acquire_static_permit(1).await {
        match listener.accept().await {
            Ok(stream) => {
                let pages = pages.clone();
                let task = async move {
                    if let Err(error) = converse(stream, &pages).await {
                        debug!("lost a scraper: {error}");
                    }
                    drop(seat);
                };
                glommio::spawn_local(task).detach();
            }
            Err(error) => {
                debug!("cannot accept a scraper: {error}");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn converse(stream: TcpStream, pages: &Pages) -> anyhow::Result<()> {
    let peer = &Peer {
        address: stream.peer_addr().map_err(io::Error::from)?.to_string(),
        local_address: stream.local_addr().map_err(io::Error::from)?.to_string(),
        descriptor: stream.as_raw_fd(),
        is_unix: false,
    };
    let has_asked = &Cell::new(false);
    let service = service_fn(|request| async move {
        has_asked.set(true);
        let response = pages.get(request.method(), request.uri().path(), peer);
        Ok::<_, Infallible>(response.await)
    });
    let connection = http1::Builder::new()
        .header_read_timeout(None)
        .max_buf_size(REQUEST_BYTES)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(FuturesIo::new(stream), service);
    let patience = async {
        sleep(REQUEST_TIMEOUT).await;
        if has_asked.get() {
            sleep(CONNECTION_TIMEOUT - REQUEST_TIMEOUT).await;
        }
    };
    match select(pin!(connection), pin!(patience)).await {
        Either::Left((outcome, _)) => Ok(outcome?),
        Either::Right(_) => bail!("{} took too long", peer.address),
    }
}
