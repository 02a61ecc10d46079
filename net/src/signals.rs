//! What each signal does.

use std::sync::Arc;
use std::thread;

use anyhow::Context;
use ringtide_engine::Server;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::iterator::Signals;
use tracing::info;

use crate::group::Group;
use crate::pump::Mailboxes;
use crate::tls::Credentials;

/// The signals that have come and are not yet acted on, by whether they ask for a stop.
pub struct Caught {
    pub stops: Signals,
    others: Signals,
}

impl Caught {
    /// From here on, none of these signals ends the process by itself.
    pub fn start() -> anyhow::Result<Self> {
        let catch = || -> std::io::Result<_> {
            // A limit on the size of files then shows as an error, like a full disk.
            signal_hook::flag::register(SIGXFSZ, Arc::default())?;
            Ok(Self {
                stops: Signals::new([SIGTERM, SIGINT])?,
                others: Signals::new([SIGHUP, SIGUSR1, SIGUSR2])?,
            })
        };
        catch().context("cannot handle signals")
    }

    /// A reload has a thread of its own, so that one which hangs on its files delays no stop.
    pub fn act_on(
        self,
        server: Server,
        mailboxes: Mailboxes,
        group: Option<Group>,
        tls: Option<Arc<Credentials>>,
    ) -> anyhow::Result<()> {
        watch("signals", self.stops, move |_, name| {
            info!("received {name}, shutting down");
            if let Some(group) = &group {
                return group.leave();
            }
            server.request_shutdown();
            mailboxes.wake_all();
        })?;
        watch("reload", self.others, move |signal, name| match &tls {
            Some(tls) if signal == SIGHUP => {
                info!("received {name}");
                tls.reload();
            }
            None if signal == SIGHUP => info!("received {name}, and has no certificates to reload"),
            _ => info!("received {name}, which has no effect"),
        })
    }
}

fn watch(
    thread_name: &str,
    mut signals: Signals,
    act: impl Fn(i32, &str) + Send + 'static,
) -> anyhow::Result<()> {
    let watch = move || {
        for signal in &mut signals {
            let name = signal_hook::low_level::signal_name(signal);
            act(signal, name.unwrap_or("a signal"));
        }
    };
    let builder = thread::Builder::new().name(thread_name.to_owned());
    builder.spawn(watch).context("cannot start a thread")?;
    Ok(())
}
