//! The runtime, in the shape that openraft asks for.

use std::convert::Infallible;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_channel::oneshot;
use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, lock};
use openraft::async_runtime::{self as rt, AsyncRuntime};

#[derive(Debug)]
pub struct Runtime;

impl AsyncRuntime for Runtime {
    type JoinError = oneshot::Canceled;
    type JoinHandle<T: 'static> = oneshot::Receiver<T>;
    type Sleep = LocalBoxFuture<'static, ()>;
    type Instant = Instant;
    type TimeoutError = Elapsed;
    type Timeout<R, F: Future<Output = R>> = Timeout<F>;
    type ThreadLocalRng = Chance;
    type Mpsc = super::mpsc::Channel;
    type Watch = super::watch::Channel;
    type Oneshot = Oneshot;
    type Mutex<T: 'static> = Mutex<T>;

    fn spawn<F: Future + 'static>(future: F) -> oneshot::Receiver<F::Output> {
        let (report, outcome) = oneshot::channel();
        super::spawn(future.map(|outcome| drop(report.send(outcome))));
        outcome
    }

    fn sleep(duration: Duration) -> Self::Sleep {
        super::sleep(duration)
    }

    fn sleep_until(deadline: Instant) -> Self::Sleep {
        super::platform().sleep_until(deadline.0.saturating_sub(HEAD_START))
    }

    fn timeout<R, F: Future<Output = R>>(duration: Duration, future: F) -> Timeout<F> {
        Timeout(Box::pin(future), Self::sleep(duration))
    }

    fn timeout_at<R, F: Future<Output = R>>(deadline: Instant, future: F) -> Timeout<F> {
        Timeout(Box::pin(future), Self::sleep_until(deadline))
    }

    /// A panic ends the process.
    fn is_panic(_: &oneshot::Canceled) -> bool {
        false
    }

    fn thread_rng() -> Chance {
        Chance
    }

    fn new(_threads: usize) -> Self {
        Self
    }

    fn block_on<F: Future<Output = T>, T>(&mut self, _: F) -> T {
        unreachable!("only openraft's own tests block on a future")
    }
}

/// Lets openraft subtract a timeout from a time that is close to the platform's start.
const HEAD_START: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl rt::Instant for Instant {
    fn now() -> Self {
        Self(HEAD_START + super::now())
    }

    fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.0.checked_add(duration).map(Self)
    }

    fn checked_sub(&self, duration: Duration) -> Option<Self> {
        self.0.checked_sub(duration).map(Self)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration))
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

#[derive(Debug, thiserror::Error)]
#[error("timed out")]
pub struct Elapsed;

pub struct Timeout<F>(Pin<Box<F>>, LocalBoxFuture<'static, ()>);

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        match self.0.poll_unpin(context) {
            Poll::Ready(outcome) => Poll::Ready(Ok(outcome)),
            Poll::Pending => self.1.poll_unpin(context).map(|()| Err(Elapsed)),
        }
    }
}

pub struct Chance;

impl rand_core::TryRng for Chance {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(u32::from_le_bytes(super::random()))
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(u64::from_le_bytes(super::random()))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        super::platform().fill_random(bytes);
        Ok(())
    }
}

pub struct Oneshot;

pub struct OneshotSender<T>(oneshot::Sender<T>);

impl rt::Oneshot for Oneshot {
    type Sender<T> = OneshotSender<T>;
    type Receiver<T> = oneshot::Receiver<T>;
    type ReceiverError = oneshot::Canceled;

    fn channel<T>() -> (OneshotSender<T>, oneshot::Receiver<T>) {
        let (sender, receiver) = oneshot::channel();
        (OneshotSender(sender), receiver)
    }
}

impl<T> rt::OneshotSender<T> for OneshotSender<T> {
    fn send(self, value: T) -> Result<(), T> {
        self.0.send(value)
    }
}

pub struct Mutex<T>(lock::Mutex<T>);

impl<T: 'static> rt::Mutex<T> for Mutex<T> {
    type Guard<'a> = lock::MutexGuard<'a, T>;

    fn new(value: T) -> Self {
        Self(lock::Mutex::new(value))
    }

    fn lock(&self) -> impl Future<Output = Self::Guard<'_>> {
        self.0.lock()
    }
}
