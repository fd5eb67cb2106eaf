//! io_uring's kernel threads: the workers, and the one that polls for submissions.
//!
//! They are scheduled like any other thread, so their wake-ups and the poller's processor are not
//! assumed. What they do for a caller is booked to the caller's layers, and the rest of its wait to
//! waking.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::Result;
use std::rc::Rc;

use flushlab_platform::{Layer, Layers, Nanos};

use super::ring::Chain;
use crate::kernel_threads::Role;
use crate::{Host, KernelThread, Storage, WaiterId};

#[derive(Default)]
pub(crate) struct RingThreads {
    workers: Vec<Worker>,
    poller: Option<WaiterId>,
    poller_is_awake: bool,
    submissions: VecDeque<Order>,
    /// Their processor time, up to when each last looked for work.
    pub cpu: Nanos,
}

struct Worker {
    waiter: WaiterId,
    socket: u32,
    is_idle: bool,
    order: Option<Order>,
}

/// A chain, and whom it is done for.
struct Order(Chain, Rc<Ticket>);

struct Ticket {
    caller: WaiterId,
    /// When the caller learns of the result, and that.
    outcome: RefCell<Option<(Nanos, Result<()>)>>,
    layers: Cell<Layers>,
}

impl Ticket {
    fn new<H: Host>() -> Rc<Self> {
        Rc::new(Self { caller: H::waiter(), outcome: RefCell::new(None), layers: Cell::default() })
    }

    /// Runs `work` for the caller. Returns settled.
    fn charge<H: Host, T>(&self, work: impl FnOnce() -> T) -> T {
        let (before, outer) = (H::layers(), H::book(Some(Layer::Filesystem)));
        let result = work();
        H::book(outer);
        let mut layers = self.layers.get();
        layers.add(&H::layers().since(&before));
        self.layers.set(layers);
        H::settle();
        result
    }

    /// The caller's wait, for an order that it gives by calling `place`.
    fn redeem<H: Host>(&self, place: impl FnOnce()) -> Result<()> {
        let (before, outer) = (H::layers(), H::book(Some(Layer::Wakeup)));
        place();
        H::settle();
        let known = self.outcome.borrow().as_ref().map(|(time, _)| *time);
        known.map_or_else(H::block, H::sleep_until);
        H::book(outer);
        H::rebook(H::layers().since(&before)[Layer::Wakeup], &self.layers.get());
        self.outcome.take().map_or(Ok(()), |(_, result)| result)
    }
}

impl<H: Host> Storage<H> {
    /// Has a worker finish a chain, and waits for it. The caller is settled.
    pub(super) fn leave_to_worker(&self, chain: Chain) -> Result<()> {
        let ticket = Ticket::new::<H>();
        ticket.redeem::<H>(|| H::wake(self.assign(Order(chain, Rc::clone(&ticket)))))
    }

    /// Has the poller submit a chain, and waits for it.
    pub(super) fn leave_to_poller(&self, chain: Chain) -> Result<()> {
        let ticket = Ticket::new::<H>();
        H::settle();
        ticket.redeem::<H>(|| {
            let rings = &mut self.state().rings;
            rings.submissions.push_back(Order(chain, Rc::clone(&ticket)));
            if std::mem::replace(&mut rings.poller_is_awake, true) {
                H::alert_poller();
            } else {
                let spawn = || H::spawn(KernelThread(Role::RingPoller), H::socket());
                H::wake(*rings.poller.get_or_insert_with(spawn));
            }
            // The call in which it sleeps is made while the poller is at work.
            H::run(self.cache.system_call);
        })
    }

    /// Gives an order to a blocked worker on this thread's socket, and returns it to be woken.
    fn assign(&self, order: Order) -> WaiterId {
        let (workers, socket) = (&mut self.state().rings.workers, H::socket());
        let idle = workers.iter().position(|worker| worker.is_idle && worker.socket == socket);
        let index = idle.unwrap_or_else(|| {
            let waiter = H::spawn(KernelThread(Role::RingWorker(workers.len())), socket);
            workers.push(Worker { waiter, socket, is_idle: true, order: None });
            workers.len() - 1
        });
        workers[index].is_idle = false;
        workers[index].order = Some(order);
        workers[index].waiter
    }

    pub(crate) fn serve_as_worker(&self, index: usize) -> ! {
        let mut counted = Nanos::ZERO;
        loop {
            H::settle();
            let order = self.state().rings.workers[index].order.take();
            if let Some(Order(chain, ticket)) = order {
                let result = ticket.charge::<H, _>(|| self.finish_chain(chain));
                ticket.outcome.replace(Some((H::now(), result)));
                H::wake(ticket.caller);
                H::settle();
            }
            self.count_cpu(&mut counted);
            self.state().rings.workers[index].is_idle = true;
            H::block();
        }
    }

    pub(crate) fn serve_as_poller(&self) -> ! {
        let (mut counted, mut last_work) = (Nanos::ZERO, H::now());
        loop {
            H::settle();
            self.count_cpu(&mut counted);
            let (order, bedtime) = (
                self.state().rings.submissions.pop_front(),
                last_work + self.cache.ring_poller_idle,
            );
            if let Some(order) = order {
                self.submit_for(order);
                last_work = H::now();
            } else if H::now() < bedtime {
                H::spin_as_poller(bedtime);
            } else {
                self.state().rings.poller_is_awake = false;
                H::block();
            }
        }
    }

    /// The poller does not wait for the device. It sets the timer of whoever goes on.
    fn submit_for(&self, Order(mut chain, ticket): Order) {
        let submitted = ticket.charge::<H, _>(|| self.submit_chain(&mut chain));
        let mut next = H::now();
        if let Some(&done) = submitted.as_ref().ok().filter(|&&done| done > next) {
            let arrives = done + H::round_trip(self.socket_of(self.device_of(chain.file)));
            let mut layers = ticket.layers.get();
            layers[Layer::Device] += arrives - next;
            ticket.layers.set(layers);
            next = if chain.is_polled { arrives } else { arrives + H::interrupt() };
        }
        if submitted.is_err() || chain.is_done() {
            ticket.outcome.replace(Some((next, submitted.map(drop))));
            H::wake_at(ticket.caller, next);
        } else {
            H::wake_at(self.assign(Order(chain, ticket)), next);
        }
    }

    fn count_cpu(&self, counted: &mut Nanos) {
        let used = H::cpu_time();
        self.state().rings.cpu += used.saturating_sub(std::mem::replace(counted, used));
    }
}
