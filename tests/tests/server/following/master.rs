//! A master that sends what a test tells it to.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};

use ringtide_tests::{Client, Command, PATIENCE, Reply, wait_until};

pub const ID: &str = "0123456789012345678901234567890123456789";
pub const OTHER_ID: &str = "abcdefabcdefabcdefabcdefabcdefabcdefabcd";
/// Where a history stands when its dump is made.
pub const FIRST_OFFSET: usize = 1000;
const MARK: &str = "feedfacefeedfacefeedfacefeedfacefeedface";

/// A file of these keys, each with the payload that `DUMP` gives for it.
pub fn dump_of(keys: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file = b"REDIS0014\xfe\x00".to_vec();
    for (name, payload) in keys {
        file.extend([payload[0], name.len() as u8]);
        file.extend(name.bytes());
        file.extend(&payload[1..payload.len() - 10]);
    }
    [&file[..], b"\xff", &[0; 8]].concat()
}

/// A file in which the key `k` holds `v`.
pub fn small_dump() -> Vec<u8> {
    dump_of(&[("k", b"\0\x01v0123456789")])
}

pub struct Master(TcpListener);

impl Master {
    pub fn listen() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn port(&self) -> String {
        self.0.local_addr().unwrap().port().to_string()
    }

    pub fn replicaof(&self) -> String {
        format!("REPLICAOF 127.0.0.1 {}", self.port())
    }

    /// Makes the client's server follow, up to the end of the dump.
    pub fn lead(&self, client: &mut Client, dump: &[u8]) -> Link {
        client.check(self.replicaof(), "+OK");
        let mut link = self.accept();
        link.send_dump(ID, dump);
        link.wait_for_ack();
        link
    }

    /// Agrees to all that comes before `PSYNC`.
    pub fn accept(&self) -> Link {
        let mut socket = None;
        wait_until("the follower connects", || {
            socket = self.0.accept().ok();
            socket.is_some()
        });
        let (socket, _) = socket.unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        let mut link = Link {
            socket: BufReader::new(socket),
            requests: Vec::new(),
            offset: 0,
        };
        loop {
            let request = link.read();
            link.requests.push(request.join(" "));
            if request[0] == "PSYNC" {
                link.offset = request[2].parse().map_or(0, |next: usize| next - 1);
                return link;
            }
            link.write(b"+OK\r\n");
        }
    }
}

pub struct Link {
    socket: BufReader<TcpStream>,
    /// The handshake.
    pub requests: Vec<String>,
    /// How far the follower has been sent the history.
    pub offset: usize,
}

impl Link {
    fn read(&mut self) -> Vec<String> {
        let request = Reply::read(&mut self.socket).unwrap();
        Vec::from_iter(request.items().iter().map(|it| it.text().to_owned()))
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.socket.get_mut().write_all(bytes).unwrap();
    }

    pub fn psync(&self) -> &str {
        self.requests.last().unwrap()
    }

    pub fn announce_dump(&mut self, id: &str) {
        self.offset = FIRST_OFFSET;
        self.write(format!("\n+FULLRESYNC {id} {FIRST_OFFSET}\r\n").as_bytes());
    }

    pub fn send_dump(&mut self, id: &str, dump: &[u8]) {
        self.announce_dump(id);
        self.write(&[format!("\n\n${}\r\n", dump.len()).as_bytes(), dump].concat());
    }

    /// Returns once commands may follow.
    pub fn send_marked_dump(&mut self, id: &str, dump: &[u8]) {
        self.announce_dump(id);
        self.write(&[format!("$EOF:{MARK}\r\n").as_bytes(), dump].concat());
        MARK.as_bytes().chunks(7).for_each(|part| self.write(part));
        self.next_ack();
    }

    pub fn go_on(&mut self) {
        self.write(format!("+CONTINUE {ID}\r\n").as_bytes());
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.offset += bytes.len();
        self.write(bytes);
    }

    /// Semicolons part the commands.
    pub fn send(&mut self, commands: &str) {
        self.send_bytes(&encode(commands));
    }

    pub fn next_ack(&mut self) -> usize {
        let request = self.read();
        assert_eq!(request[..2], ["REPLCONF", "ACK"]);
        let offset = request[2].parse().unwrap();
        assert!(offset <= self.offset, "{offset} is beyond what was sent");
        offset
    }

    /// Waits until all that was sent is acknowledged.
    pub fn wait_for_ack(&mut self) {
        wait_until("all is acknowledged", || self.next_ack() == self.offset);
    }

    pub fn run(&mut self, commands: &str) {
        self.send(commands);
        self.wait_for_ack();
    }
}

pub fn encode(commands: &str) -> Vec<u8> {
    let each = commands.split(';').map(|it| Command::from(it).encode());
    each.flatten().collect()
}
