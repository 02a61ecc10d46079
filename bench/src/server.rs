//! A server process that this program starts, watches and ends.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, killpg};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::wire::{Endpoint, interrupted, tls};

const LONGEST_START: Duration = Duration::from_secs(120);
const OUTPUT_FILE: &str = "server-output.txt";

/// How to start a server. The port and the folder are added to `args`.
pub struct Launch {
    pub program: PathBuf,
    pub protocol: Protocol,
    pub args: Vec<String>,
    pub cpus: CpuSet,
}

#[derive(Clone, Copy)]
pub enum Protocol {
    Resp,
    /// With a certificate that is made for this server.
    RespOverTls,
    /// The host of a group serves no reads until the others run too.
    RespInGroup,
    Nats,
}

pub struct Server {
    child: Child,
    launch: Launch,
    port: u16,
    endpoint: Endpoint,
    dir: TempDir,
}

impl Server {
    /// Starts a server with a new folder under `parent`, and waits until it serves.
    pub fn start(launch: Launch, parent: &Path) -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("data-")
            .tempdir_in(parent)?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
            .local_addr()?
            .port();
        let mut endpoint = Endpoint::loopback(port);
        if let Protocol::RespOverTls = launch.protocol {
            endpoint.tls = Some(tls::certify(dir.path())?);
        }
        let child = spawn(&launch, port, dir.path())?;
        let mut server = Self {
            child,
            launch,
            port,
            endpoint,
            dir,
        };
        server.wait_until_serving()?;
        Ok(server)
    }

    pub fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        ensure!(self.child.try_wait()?.is_none(), "the server has ended");
        Ok(killpg(self.pid(), signal)?)
    }

    /// `kill -9`, then a new start. Returns the time from that start until a key could be read.
    pub fn crash(&mut self) -> Result<Duration> {
        self.kill();
        // io_uring may hold a dead process's listener and file locks a little longer.
        let killed = Instant::now();
        while TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).is_err() {
            ensure!(
                killed.elapsed() < LONGEST_START,
                "the killed server's port stays taken"
            );
            std::thread::sleep(Duration::from_millis(1));
        }
        let start = Instant::now();
        self.child = spawn(&self.launch, self.port, self.dir.path())?;
        self.wait_until_serving()?;
        Ok(start.elapsed())
    }

    /// The CPU time of all threads, in user space and in the kernel.
    pub fn cpu_time(&self) -> Result<Duration> {
        Ok(clock_getcpuclockid(self.pid())?.now()?.into())
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        let memory = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.pid()))?;
        let line = memory.lines().find_map(|line| line.strip_prefix("Rss:"));
        let kib = line
            .and_then(|line| line.split_whitespace().next())
            .context("no Rss in /proc")?;
        Ok(kib.parse::<u64>()? * 1024)
    }

    /// Each thread's ID, with the nanoseconds for which it has run.
    pub fn threads(&self) -> Result<Vec<(i32, u64)>> {
        let thread = |task: std::io::Result<fs::DirEntry>| {
            let task = task?;
            let stat = fs::read_to_string(task.path().join("schedstat"))?;
            let ran_ns = stat.split(' ').next().unwrap_or_default().parse()?;
            Ok((task.file_name().to_string_lossy().parse()?, ran_ns))
        };
        fs::read_dir(format!("/proc/{}/task", self.pid()))?
            .map(thread)
            .collect()
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    fn wait_until_serving(&mut self) -> Result<()> {
        let start = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait()? {
                let output = fs::read(self.dir.path().join(OUTPUT_FILE))?;
                let last = output.trim_ascii().rsplit(|&byte| byte == b'\n').take(4);
                let mut lines: Vec<_> = last.map(|line| line.escape_ascii().to_string()).collect();
                lines.reverse();
                bail!(
                    "the server ended at its start ({status}): {}",
                    lines.join(" ")
                );
            }
            let read = self
                .endpoint()
                .connect()
                .and_then(|server| match self.launch.protocol {
                    Protocol::Resp | Protocol::RespOverTls => {
                        server.call(&["XLEN", "none"]).map(drop)
                    }
                    Protocol::RespInGroup | Protocol::Nats => Ok(()),
                });
            ensure!(!interrupted(), "interrupted");
            if read.is_ok() || start.elapsed() > LONGEST_START {
                return read.context("the server did not start serving");
            }
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    /// Ends the server, and with it any child that it forked for a checkpoint.
    fn kill(&mut self) {
        // Once the process is reaped its ID may be somebody else's.
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = killpg(self.pid(), Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(launch: &Launch, port: u16, dir: &Path) -> Result<Child> {
    let output = File::create(dir.join(OUTPUT_FILE))?;
    let mut command = Command::new(&launch.program);
    let (port_flag, dir_flag) = match launch.protocol {
        Protocol::Resp | Protocol::RespInGroup => ("--port", "--dir"),
        Protocol::Nats => ("--port", "--store_dir"),
        Protocol::RespOverTls => {
            let dir = std::path::absolute(dir)?;
            command.args(["--port", "0", "--tls-auth-clients", "no"]);
            command
                .arg("--tls-cert-file")
                .arg(dir.join(tls::CERTIFICATE_FILE));
            command.arg("--tls-key-file").arg(dir.join(tls::KEY_FILE));
            ("--tls-port", "--dir")
        }
    };
    command.args(&launch.args);
    command
        .args([port_flag, &port.to_string(), dir_flag])
        .arg(dir);
    command
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output)
        .process_group(0);
    let cpus = launch.cpus;
    // SAFETY: between fork and exec the closure makes two system calls and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            set_pdeathsig(Signal::SIGKILL)?;
            Ok(sched_setaffinity(Pid::from_raw(0), &cpus)?)
        });
    }
    command
        .spawn()
        .with_context(|| format!("cannot start {}", launch.program.display()))
}
