//! Clients are futures, polled as events of the world. Here too are the checks for progress.

use std::cell::{Cell, RefCell, RefMut};
use std::ops::RangeBounds;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};

use super::{Event, SECOND, World};
use crate::client::Outcome;

/// No client waits this long for anything, though the server's own timers do come round in it.
const HANG_NS: u64 = 60 * SECOND;
/// Some ten times what the longest run takes.
const STEP_LIMIT: u64 = 3_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId(usize);

struct Task {
    name: &'static str,
    future: Option<Pin<Box<dyn Future<Output = Outcome>>>>,
    is_done: bool,
    joiner: Option<TaskId>,
    /// For the report of a hang.
    activity: String,
}

struct Shared {
    world: RefCell<World>,
    tasks: RefCell<Vec<Task>>,
    unfinished: Cell<usize>,
    /// When a client last ran.
    polled_ns: Cell<u64>,
    current: Cell<TaskId>,
    scheduler: RefCell<Option<Weak<dyn Scheduler>>>,
}

/// Moves several worlds on one clock.
pub trait Scheduler {
    /// Notes what has been done to the worlds since their last step.
    fn attend_all(&self);

    /// Takes the next step, in whichever world.
    fn step(&self);
}

/// A handle to the world, for clients, with the number of demotions before they began.
#[derive(Clone)]
pub struct Sim(Rc<Shared>, u64);

impl Sim {
    pub fn new(world: World) -> Self {
        let shared = Shared {
            world: RefCell::new(world),
            tasks: RefCell::default(),
            unfinished: Cell::new(0),
            polled_ns: Cell::new(0),
            current: Cell::default(),
            scheduler: RefCell::default(),
        };
        Self(Rc::new(shared), 0)
    }

    /// For clients that begin now.
    pub fn renewed(&self) -> Self {
        Self(self.0.clone(), self.world().demotions)
    }

    /// For the clients of a leader that has handed over, it is as good as gone.
    pub fn is_demoted(&self) -> bool {
        self.world().demotions > self.1
    }

    /// From now on, running this world runs all of the scheduler's.
    pub fn run_under(&self, scheduler: Weak<dyn Scheduler>) {
        self.0.scheduler.replace(Some(scheduler));
    }

    pub fn has_clients(&self) -> bool {
        self.0.unfinished.get() > 0
    }

    /// Takes this world's next step.
    pub fn step(&self) {
        let task = self.world().step();
        if let Some(task) = task {
            self.0.polled_ns.set(self.world().now_ns);
            self.poll(task);
        }
    }

    pub fn world(&self) -> RefMut<'_, World> {
        self.0.world.borrow_mut()
    }

    pub fn pick(&self, range: impl RangeBounds<usize>) -> usize {
        self.world().random.usize(range)
    }

    pub fn one_in(&self, count: usize) -> bool {
        self.pick(..count) == 0
    }

    pub fn choose<'a, T>(&self, items: &'a [T]) -> &'a T {
        &items[self.pick(..items.len())]
    }

    /// A number above all earlier ones.
    pub fn stamp(&self) -> u64 {
        let mut world = self.world();
        world.last_stamp += 1;
        world.last_stamp
    }

    /// A key that has not been used, on a random shard.
    pub fn new_key(&self, stem: &str) -> String {
        format!("{stem}:{}:{}", self.stamp(), self.pick(..1000))
    }

    pub fn is_down(&self) -> bool {
        self.is_demoted() || self.world().end.is_some()
    }

    pub fn current(&self) -> TaskId {
        self.0.current.get()
    }

    pub fn describe(&self, activity: String) {
        self.0.tasks.borrow_mut()[self.current().0].activity = activity;
    }

    pub fn spawn(
        &self,
        name: &'static str,
        future: impl Future<Output = Outcome> + 'static,
    ) -> TaskId {
        let mut tasks = self.0.tasks.borrow_mut();
        let id = TaskId(tasks.len());
        tasks.push(Task {
            name,
            future: Some(Box::pin(future)),
            is_done: false,
            joiner: None,
            activity: String::new(),
        });
        self.0.unfinished.update(|count| count + 1);
        self.world().schedule(Event::Poll(id), 20_000);
        id
    }

    pub fn is_done(&self, task: TaskId) -> bool {
        self.0.tasks.borrow()[task.0].is_done
    }

    pub async fn join(&self, task: TaskId) {
        self.0.tasks.borrow_mut()[task.0].joiner = Some(self.current());
        self.describe(format!("waits for client {}", task.0));
        self.until(|| self.is_done(task).then_some(())).await;
    }

    /// Mostly for less than `usual_ns`.
    pub async fn pause(&self, usual_ns: u64) {
        let delay_ns = self.world().delay_ns(usual_ns);
        self.sleep(delay_ns).await;
    }

    pub async fn sleep(&self, duration_ns: u64) {
        let end_ns = self.world().now_ns + duration_ns;
        self.world()
            .schedule_at(Event::Timer(self.current()), end_ns);
        self.until(|| (self.world().now_ns >= end_ns).then_some(()))
            .await;
    }

    /// Polls `check` each time that this client is woken.
    pub async fn until<T>(&self, mut check: impl FnMut() -> Option<T>) -> T {
        std::future::poll_fn(|_| check().map_or(Poll::Pending, Poll::Ready)).await
    }

    /// Runs until every client has finished.
    pub fn run(&self) {
        self.run_until(|_| self.0.unfinished.get() == 0, "clients still wait");
    }

    /// Runs until the process has ended.
    pub fn run_out(&self) {
        self.run_until(|world| world.end.is_some(), "the server does not stop");
    }

    /// Runs until every core sleeps and the disk is idle.
    pub fn settle(&self) {
        let is_idle = |world: &World| world.pending == 0 || world.end.is_some();
        self.run_until(is_idle, "the cores do not go to sleep");
    }

    fn run_until(&self, is_over: impl Fn(&World) -> bool, complaint: &str) {
        self.0.polled_ns.set(self.world().now_ns);
        let scheduler = self.0.scheduler.borrow().as_ref().and_then(Weak::upgrade);
        scheduler.iter().for_each(|it| it.attend_all());
        for _ in 0..STEP_LIMIT {
            let world = self.world();
            if is_over(&world) {
                return;
            }
            let is_stuck = world.end.is_some() && world.event_queue.is_empty();
            assert!(
                world.now_ns < self.0.polled_ns.get() + HANG_NS && !is_stuck,
                "a hang: {complaint}{}",
                self.roll_call()
            );
            drop(world);
            match &scheduler {
                Some(scheduler) => scheduler.step(),
                None => self.step(),
            }
        }
        panic!(
            "starvation: after {STEP_LIMIT} steps {complaint}{}",
            self.roll_call()
        );
    }

    fn poll(&self, id: TaskId) {
        let Some(mut future) = self.0.tasks.borrow_mut()[id.0].future.take() else {
            return;
        };
        self.0.current.set(id);
        let is_done = future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_ready();
        let task = &mut self.0.tasks.borrow_mut()[id.0];
        if !is_done {
            task.future = Some(future);
            return;
        }
        task.is_done = true;
        self.0.unfinished.update(|count| count - 1);
        if let Some(joiner) = task.joiner {
            self.world().schedule(Event::Poll(joiner), 1000);
        }
    }

    pub fn roll_call(&self) -> String {
        let tasks = self.0.tasks.borrow();
        let waiting = tasks.iter().enumerate().filter(|(_, task)| !task.is_done);
        waiting
            .map(|(id, task)| format!("\n  client {id} ({}) {}", task.name, task.activity))
            .collect()
    }
}
