//! What `/metrics`, `/healthz` and `/livez` answer.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use event_listener::Event;
use futures_util::future::select;
use glommio::timer::sleep;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::{Method, Response, StatusCode};
use ringtide_engine::{Config, Metric, Peer, Reading, Scrape, Server};

use super::text;
use crate::pump::Mailboxes;

const PULSE_TIMEOUT: Duration = Duration::from_secs(5);
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(30);
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub struct Pages {
    cores: OnceLock<Cores>,
    /// `None` without a log.
    data_dir: Option<PathBuf>,
}

struct Cores {
    server: Server,
    mailboxes: Mailboxes,
}

impl Pages {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            cores: OnceLock::new(),
            data_dir: config.appendonly.then(|| config.dir.clone()),
        }
    }

    /// For when the data is loaded and all cores run.
    pub fn open(&self, server: Server, mailboxes: Mailboxes) {
        self.cores.get_or_init(|| Cores { server, mailboxes });
    }

    pub(super) async fn get(&self, method: &Method, path: &str, peer: &Peer) -> Response<String> {
        if !matches!(path, "/metrics" | "/healthz" | "/livez") {
            return line(StatusCode::NOT_FOUND, "try /metrics, /healthz or /livez");
        }
        if !matches!(*method, Method::GET | Method::HEAD) {
            let mut response = line(StatusCode::METHOD_NOT_ALLOWED, "use GET or HEAD");
            let allowed = HeaderValue::from_static("GET, HEAD");
            response.headers_mut().insert(ALLOW, allowed);
            return response;
        }
        let outcome = match self.cores.get().filter(|it| !it.server.is_reopening()) {
            None if path == "/livez" => Ok(line(StatusCode::OK, "starting")),
            None => Err("starting".to_owned()),
            Some(cores) if path == "/livez" => cores.pulse().await,
            Some(cores) if path == "/healthz" => cores.health().await,
            Some(cores) if cores.server.is_protected_from(peer) => {
                let advice = "protected mode: set a password, or protected-mode no";
                return line(StatusCode::FORBIDDEN, advice);
            }
            Some(cores) => self.metrics(cores).await,
        };
        outcome.unwrap_or_else(|cause| line(StatusCode::SERVICE_UNAVAILABLE, &cause))
    }

    async fn metrics(&self, cores: &Cores) -> Result<Response<String>, String> {
        let scrape = cores.ask(Server::ask_for_metrics, SCRAPE_TIMEOUT).await?;
        let metrics = cores.server.metrics(&scrape);
        let metrics = metrics.expect("all cores have answered").into_iter();
        let body = text::encode(metrics.chain(self.disk_room()));
        Ok(respond(StatusCode::OK, PROMETHEUS_TEXT, body))
    }

    fn disk_room(&self) -> Option<Metric> {
        let disk = rustix::fs::statvfs(self.data_dir.as_ref()?).ok()?;
        let bytes = disk.f_bavail as f64 * disk.f_frsize as f64;
        Some(Metric {
            name: "disk_available_bytes",
            help: "Room left on the file system of the data.",
            series: vec![(Vec::new(), Reading::Gauge(bytes))],
        })
    }
}

impl Cores {
    async fn pulse(&self) -> Result<Response<String>, String> {
        self.ask(Server::ask_for_pulse, PULSE_TIMEOUT).await?;
        Ok(line(StatusCode::OK, "ok"))
    }

    async fn health(&self) -> Result<Response<String>, String> {
        let response = self.pulse().await?;
        if self.server.is_disk_full() {
            return Err("the disk is full, so writes are refused".to_owned());
        }
        let trouble = self.server.group().and_then(|it| it.status().trouble());
        trouble.map_or(Ok(response), |why| Err(why.to_owned()))
    }

    /// Waits until every core has answered.
    async fn ask(
        &self,
        question: impl FnOnce(&Server, Box<dyn Fn() + Send + Sync>) -> Arc<Scrape>,
        patience: Duration,
    ) -> Result<Arc<Scrape>, String> {
        let event = Arc::new(Event::new());
        let (done, notifier) = (event.listen(), event.clone());
        let scrape = question(&self.server, Box::new(move || _ = notifier.notify(1)));
        self.mailboxes.wake_all();
        select(done, pin!(sleep(patience))).await;
        let silent = scrape.silent_cores().next();
        silent.map_or(Ok(scrape), |core| {
            Err(format!("core {} did not answer in {patience:?}", core.0))
        })
    }
}

fn line(status: StatusCode, text: &str) -> Response<String> {
    respond(status, PLAIN_TEXT, format!("{text}\n"))
}

fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let response = Response::builder().status(status);
    let response = response.header(CONTENT_TYPE, content_type).body(body);
    response.expect("the header is valid")
}
