//! Tasks, time and chance for one group, on whatever [`Platform`] it is given.
//!
//! All tasks of a group live in one future, and run in the order in which they were woken. So the
//! same inputs give the same run, and dropping that future ends everything.

mod adapter;
mod mpsc;
mod watch;

use std::cell::RefCell;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{io, mem};

use futures_channel::oneshot;
use futures_util::future::{Either, LocalBoxFuture, select};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

pub use self::adapter::Runtime;
use crate::platform::{Disk, Platform};

thread_local! {
    /// Set while a [`Tasks`] is polled or dropped.
    static CURRENT: RefCell<Option<Rc<Scope>>> = const { RefCell::new(None) };
}

struct Scope {
    platform: Rc<dyn Platform>,
    spawned: RefCell<Vec<LocalBoxFuture<'static, ()>>>,
    /// Each blocking job holds a clone.
    job_token: async_channel::Sender<()>,
}

/// Runs a future, and the tasks that it spawns for as long as it lasts. Also returns a future that is
/// ready once their blocking jobs have ended.
pub async fn run<T: 'static>(
    platform: Rc<dyn Platform>,
    main: impl Future<Output = T> + 'static,
) -> (T, impl Future<Output = ()>) {
    let (job_token, jobs) = async_channel::bounded(1);
    let (report, outcome) = oneshot::channel();
    let main = main.map(|outcome| drop(report.send(outcome))).boxed_local();
    let tasks = Tasks {
        scope: Rc::new(Scope {
            platform,
            spawned: RefCell::new(vec![main]),
            job_token,
        }),
        running: FuturesUnordered::new(),
        outcome,
    };
    (
        tasks.await,
        async move { while jobs.recv().await.is_ok() {} },
    )
}

struct Tasks<T> {
    scope: Rc<Scope>,
    running: FuturesUnordered<LocalBoxFuture<'static, ()>>,
    outcome: oneshot::Receiver<T>,
}

impl<T> Future for Tasks<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<T> {
        let outer = CURRENT.replace(Some(self.scope.clone()));
        loop {
            let spawned = self.scope.spawned.take();
            self.running.extend(spawned);
            let has_ended = self.running.poll_next_unpin(context) == Poll::Ready(Some(()));
            if !has_ended && self.scope.spawned.borrow().is_empty() {
                break;
            }
        }
        CURRENT.set(outer);
        let outcome = self.outcome.poll_unpin(context);
        outcome.map(|outcome| outcome.expect("the main task is dropped only with the rest"))
    }
}

impl<T> Drop for Tasks<T> {
    fn drop(&mut self) {
        let outer = CURRENT.replace(Some(self.scope.clone()));
        drop(mem::take(&mut self.running));
        drop(self.scope.spawned.take());
        CURRENT.set(outer);
    }
}

fn with_scope<T>(act: impl FnOnce(&Scope) -> T) -> T {
    CURRENT.with_borrow(|scope| act(scope.as_ref().expect("this runs in a task of a group")))
}

pub fn platform() -> Rc<dyn Platform> {
    with_scope(|scope| scope.platform.clone())
}

pub fn spawn(task: impl Future<Output = ()> + 'static) {
    with_scope(|scope| scope.spawned.borrow_mut().push(task.boxed_local()));
}

pub fn now() -> Duration {
    with_scope(|scope| scope.platform.now())
}

pub fn sleep(duration: Duration) -> LocalBoxFuture<'static, ()> {
    platform().sleep_until(now().saturating_add(duration))
}

/// Lets the other tasks run, in a loop whose input may never run dry.
pub async fn yield_now() {
    let mut has_yielded = false;
    let pause = |context: &mut Context| match mem::replace(&mut has_yielded, true) {
        true => Poll::Ready(()),
        false => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    };
    std::future::poll_fn(pause).await
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    platform().fill_random(&mut bytes);
    bytes
}

/// Whichever is ready first. A tie goes to the first.
pub async fn race<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> T {
    let (Either::Left((outcome, _)) | Either::Right((outcome, _))) =
        select(pin!(first), pin!(second)).await;
    outcome
}

/// The timer starts only if `work` has to wait.
pub async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let timer = async { sleep(limit).await };
    race(work.map(Some), timer.map(|()| None)).await
}

pub async fn io_within<T>(
    limit: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let outcome = within(limit, work).await;
    outcome.unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()))
}

/// Runs a job away from the group's thread.
pub async fn blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    let (report, outcome) = oneshot::channel();
    let token = with_scope(|scope| scope.job_token.clone());
    platform().start_blocking(Box::new(move || drop((report.send(job()), token))));
    outcome
        .await
        .expect("a job that has started runs to its end")
}

/// Runs a job on so many bytes: in place if that is too quick to delay a heartbeat.
pub async fn on_bytes<T: Send + 'static>(
    len: usize,
    job: impl FnOnce() -> T + Send + 'static,
) -> T {
    const QUICK_BYTES: usize = 4 << 20;
    match len <= QUICK_BYTES {
        true => job(),
        false => blocking(job).await,
    }
}

/// Looks every millisecond, for the rare waits that span several parts of a host.
pub async fn poll_for<T>(limit: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = now() + limit;
    loop {
        match look() {
            None if now() < deadline => sleep(Duration::from_millis(1)).await,
            found => return found,
        }
    }
}

pub async fn on_disk<T: Send + 'static>(job: impl FnOnce(&dyn Disk) -> T + Send + 'static) -> T {
    let disk = platform().disk();
    blocking(move || job(&*disk)).await
}

/// Wakes the tasks that wait for some state to change.
#[derive(Default)]
pub struct Signal(event_listener::Event);

impl Signal {
    pub fn notify(&self) {
        self.0.notify(usize::MAX);
    }

    pub async fn next(&self) {
        self.0.listen().await;
    }

    pub async fn until(&self, mut holds: impl FnMut() -> bool) {
        while !holds() {
            self.next().await;
        }
    }
}
