//! Reads `--metrics-port` as Prometheus would.

use std::collections::BTreeMap;
use std::io::Read;

use socket2::Socket;

use crate::{Client, Launch, Server, reserve_port};

pub struct Scraper {
    pub port: u16,
    _reservation: Option<Socket>,
}

impl Scraper {
    /// Starts a server that has a metrics port.
    pub fn start(launch: Launch) -> (Server, Self) {
        let (reservation, port) = reserve_port();
        let _reservation = Some(reservation);
        let server = launch.flags(&["--metrics-port", &port.to_string()]).start();
        (server, Self { port, _reservation })
    }

    /// For a port that the caller has reserved.
    pub fn at(port: u16) -> Self {
        let _reservation = None;
        Self { port, _reservation }
    }

    /// Sends a request such as `GET /healthz`, and returns the status and the body.
    pub fn request(&self, line: &str) -> (u16, String) {
        let mut client = Client::try_connect(self.port).expect("cannot connect");
        client.send_bytes(format!("{line} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes());
        let mut response = String::new();
        let read = client.socket().read_to_string(&mut response);
        read.expect("the response is text");
        let (head, body) = response.split_once("\r\n\r\n").expect("a head");
        let status = head.split(' ').nth(1).and_then(|code| code.parse().ok());
        (status.expect("a status"), body.to_owned())
    }

    /// Each series with its labels, without the leading `ringtide_`. None may come twice.
    pub fn scrape(&self) -> BTreeMap<String, f64> {
        let (status, page) = self.request("GET /metrics");
        assert_eq!(status, 200, "{page}");
        let mut all = BTreeMap::new();
        for line in page.lines().filter(|line| !line.starts_with('#')) {
            let sample = line.strip_prefix("ringtide_").expect(line);
            let (series, value) = sample.rsplit_once(' ').expect(line);
            let earlier = all.insert(series.to_owned(), value.parse().expect(line));
            assert_eq!(earlier, None, "{series} comes twice");
        }
        all
    }
}
