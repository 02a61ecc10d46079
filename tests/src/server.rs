//! A server process that lives as long as one test.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;

use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use crate::wait::eventually;
use crate::{Client, binary, key_on};

/// What to run. The harness adds `--port` and `--dir`.
#[derive(Clone)]
pub struct Launch {
    program: PathBuf,
    threads: usize,
    flags: Vec<String>,
    resident_limit_bytes: Option<u64>,
}

impl Launch {
    /// A server whose replies wait for no sync, which would take most of the time of most tests.
    pub fn ringtide(threads: usize) -> Self {
        Self::with_defaults(threads).flags(&["--appendfsync", "everysec"])
    }

    pub fn with_defaults(threads: usize) -> Self {
        Self {
            program: binary().to_owned(),
            threads,
            flags: vec!["--threads".into(), threads.to_string()],
            resident_limit_bytes: None,
        }
    }

    /// A Redis that keeps nothing on disk.
    pub fn redis(program: &Path) -> Self {
        Self {
            program: program.to_owned(),
            threads: 1,
            flags: ["--bind", "127.0.0.1", "--save", ""].map(Into::into).into(),
            resident_limit_bytes: None,
        }
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    /// As `ulimit -m`, which stands in for a small machine, since it needs no rights.
    pub fn resident_limit(mut self, bytes: u64) -> Self {
        self.resident_limit_bytes = Some(bytes);
        self
    }

    /// Starts the server in a new directory, and waits until it accepts connections.
    pub fn start(self) -> Server {
        let mut server = self.spawn();
        server.wait_until_ready();
        server
    }

    /// Starts a server that should refuse to run, and returns its status and what it printed.
    pub fn refusal(self) -> (ExitStatus, String) {
        let mut server = self.spawn();
        (server.wait_for_exit(), server.log())
    }

    /// Starts the server in a new directory, and waits for nothing.
    pub fn spawn(self) -> Server {
        let home = TempDir::with_prefix("ringtide-test-").expect("a temporary directory");
        fs::create_dir(home.path().join(DATA)).expect("a data directory");
        let (reservation, port) = reserve_port();
        Server {
            child: Some(self.run(port, home.path())),
            launch: self,
            port,
            home,
            _reservation: reservation,
        }
    }

    fn run(&self, port: u16, home: &Path) -> Child {
        let log = File::create(home.join(LOG)).expect("a log file");
        let mut command = Command::new(&self.program);
        if !self.flags.iter().any(|flag| flag == "--port") {
            command.args(["--port", &port.to_string()]);
        }
        command
            .arg("--dir")
            .arg(home.join(DATA))
            .args(&self.flags)
            .env("RUST_BACKTRACE", "1")
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("a second handle"))
            .stderr(log);
        if let Some(bytes) = self.resident_limit_bytes {
            let limit = libc::rlimit {
                rlim_cur: bytes,
                rlim_max: bytes,
            };
            // SAFETY: the closure makes one system call, which only reads `limit`.
            unsafe {
                command.pre_exec(move || match libc::setrlimit(libc::RLIMIT_RSS, &limit) {
                    0 => Ok(()),
                    _ => Err(std::io::Error::last_os_error()),
                })
            };
        }
        // A test run that is itself killed must leave no server behind.
        let die_with_parent = || {
            // SAFETY: this option of prctl takes a signal number and touches no memory.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
            Ok(())
        };
        // SAFETY: the closure makes one system call, which is safe between fork and exec.
        let child = unsafe { command.pre_exec(die_with_parent) }.spawn();
        child.unwrap_or_else(|error| panic!("cannot run {}: {error}", self.program.display()))
    }
}

const DATA: &str = "data";
const LOG: &str = "log";

/// A bound socket that never listens. The kernel gives its port to nobody who asks for a free
/// one, yet a server with `SO_REUSEADDR` can listen there, and again after a restart.
pub fn reserve_port() -> (Socket, u16) {
    let reserve = || -> std::io::Result<_> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
        let address = socket.local_addr()?.as_socket().expect("an IP address");
        Ok((socket, address.port()))
    };
    reserve().expect("a free port")
}

/// A running server. It dies with the thread that started it. Dropping it kills the process, and
/// fails the test if the process had panicked or ended unasked.
pub struct Server {
    launch: Launch,
    /// `None` once the test has seen the process end.
    child: Option<Child>,
    port: u16,
    home: TempDir,
    _reservation: Socket,
}

impl Server {
    pub fn start(threads: usize) -> Self {
        Launch::ringtide(threads).start()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn threads(&self) -> usize {
        self.launch.threads
    }

    /// The directory that `--dir` names.
    pub fn dir(&self) -> PathBuf {
        self.home.path().join(DATA)
    }

    pub fn process_id(&self) -> u32 {
        self.child.as_ref().expect("the server runs").id()
    }

    /// All that the latest process has printed.
    pub fn log(&self) -> String {
        let bytes = fs::read(self.home.path().join(LOG)).expect("a log file");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::try_connect(self.port).expect("cannot connect")
    }

    /// A key that starts with `stem` and lives on `shard`, modulo the number of threads.
    pub fn key_on(&self, shard: usize, stem: &str) -> String {
        key_on(shard, self.threads(), stem)
    }

    pub fn signal(&self, signal: libc::c_int) {
        // SAFETY: kill touches no memory, and the child is not yet reaped, so the ID is its own.
        let result = unsafe { libc::kill(self.process_id().cast_signed(), signal) };
        assert_eq!(result, 0, "cannot signal the server");
    }

    /// Waits for a process that has been told to stop.
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let mut status = None;
        eventually(|| {
            status = self.poll_exit();
            status.is_some()
        });
        status.expect("the server did not exit")
    }

    /// `kill -9`, if the process still runs.
    pub fn kill(&mut self) {
        let early_exit = self.poll_exit();
        self.reap();
        assert_eq!(early_exit, None, "the server ended by itself");
        assert!(!self.log().contains("panicked at"), "the server panicked");
    }

    /// Kills the process if it still runs, and starts another on the same port and directory.
    pub fn restart(&mut self) {
        self.restart_as(self.launch.clone());
    }

    /// Like [`Server::restart`], with other threads or flags.
    pub fn restart_as(&mut self, launch: Launch) {
        self.respawn_as(launch);
        self.wait_until_ready();
    }

    /// Like [`Server::restart_as`], but does not wait for the new process.
    pub fn respawn_as(&mut self, launch: Launch) {
        self.kill();
        self.child = Some(launch.run(self.port, self.home.path()));
        self.launch = launch;
    }

    pub fn is_ready(&mut self) -> bool {
        assert_eq!(self.poll_exit(), None, "the server did not start");
        let log = self.log().to_lowercase();
        log.contains("ready to accept connections")
    }

    /// Kills the process without judging it, and returns what it printed.
    pub fn abandon(mut self) -> String {
        self.reap();
        let log = self.log();
        File::create(self.home.path().join(LOG)).expect("a log file");
        log
    }

    fn wait_until_ready(&mut self) {
        let ready = eventually(|| self.is_ready());
        assert!(ready, "the server did not become ready");
    }

    fn poll_exit(&mut self) -> Option<ExitStatus> {
        let status = self.child.as_mut()?.try_wait().expect("a child process")?;
        self.child = None;
        Some(status)
    }

    fn reap(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().expect("a child process");
            child.wait().expect("a child process");
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let early_exit = self.poll_exit();
        self.reap();
        let log = self.log();
        let failed = early_exit.is_some() || log.contains("panicked at");
        if failed || thread::panicking() {
            eprintln!("--- server log ({})\n{log}", self.launch.flags.join(" "));
            if let Some(status) = early_exit {
                eprintln!("--- the server ended by itself: {status}");
            }
        }
        assert!(!failed || thread::panicking(), "the server died");
    }
}
