//! io_uring's kernel threads: the workers, and the one that polls for submissions.
//!
//! They are scheduled like any other thread, so their wake-ups and the poller's processor are not
//! assumed. What they do for a caller is booked to the caller's layers, and the rest of its wait to
//! waking.

use std::collections::VecDeque;

use flushlab_platform::{Layer, Layers, Nanos};

use super::chain::Chain;
use super::ring::{RingId, RingSetup};
use crate::kernel_threads::Role;
use crate::{Host, KernelThread, Storage, WaiterId, Word};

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

/// A chain, and the ring that it came from.
pub(super) struct Order {
    pub chain: Chain,
    pub ring: RingId,
    pub setup: RingSetup,
}

impl<H: Host> Storage<H> {
    /// Has the poller submit chains. No other thread runs afterwards.
    pub(super) fn leave_to_poller(&self, orders: impl ExactSizeIterator<Item = Order>) {
        H::settle();
        if orders.len() == 0 {
            return;
        }
        let outer = H::book(Some(Layer::Wakeup));
        let threads = &mut self.state().ring_threads;
        threads.submissions.extend(orders);
        if std::mem::replace(&mut threads.poller_is_awake, true) {
            H::alert(Word::Submissions);
        } else {
            let spawn = || H::spawn(KernelThread(Role::RingPoller), H::socket());
            H::wake(*threads.poller.get_or_insert_with(spawn));
        }
        H::book(outer);
    }

    /// Gives an order to a blocked worker on this thread's socket, and returns it to be woken.
    pub(super) fn assign(&self, order: Order) -> WaiterId {
        let (workers, socket) = (&mut self.state().ring_threads.workers, H::socket());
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
            let order = self.state().ring_threads.workers[index].order.take();
            if let Some(Order { mut chain, ring, setup }) = order {
                let result = self.on_behalf_of(ring, || self.finish_chain(&mut chain, setup));
                self.post(ring, H::now(), chain, result);
                H::settle();
            }
            self.count_cpu(&mut counted);
            self.state().ring_threads.workers[index].is_idle = true;
            H::block();
        }
    }

    pub(crate) fn serve_as_poller(&self) -> ! {
        let (mut counted, mut last_work) = (Nanos::ZERO, H::now());
        loop {
            H::settle();
            self.count_cpu(&mut counted);
            let order = self.state().ring_threads.submissions.pop_front();
            let bedtime = last_work + self.cache.ring_poller_idle;
            if let Some(order) = order {
                self.submit_for(order);
                last_work = H::now();
            } else if H::now() < bedtime {
                H::spin(Word::Submissions, bedtime);
            } else {
                self.state().ring_threads.poller_is_awake = false;
                H::block();
            }
        }
    }

    /// The poller does not wait for the device. It sets the timer of whoever goes on.
    fn submit_for(&self, Order { mut chain, ring, setup }: Order) {
        let submitted = self.on_behalf_of(ring, || self.submit_chain(&mut chain, setup));
        let (mut next, mut interrupt) = (H::now(), Nanos::ZERO);
        if let Some(&done) = submitted.as_ref().ok().filter(|&&done| done > next) {
            let arrives = done + H::round_trip(self.socket_of(self.device_of(chain.file)));
            let mut in_device = Layers::default();
            in_device[Layer::Device] = arrives - next;
            self.bill(ring, &in_device);
            interrupt = if setup.poll_completions { Nanos::ZERO } else { H::interrupt() };
            next = arrives + interrupt;
        }
        if submitted.is_err() || chain.is_done() {
            self.post(ring, next, chain, submitted.map(drop));
        } else {
            H::wake_at(self.assign(Order { chain, ring, setup }), next);
        }
        // The poller's processor will take the interrupt, and can submit nothing meanwhile.
        H::run(interrupt);
    }

    /// Runs `work` for a ring's owner. Returns settled.
    fn on_behalf_of<T>(&self, ring: RingId, work: impl FnOnce() -> T) -> T {
        let before = H::layers();
        let outer = H::book(Some(Layer::Filesystem));
        let result = work();
        H::book(outer);
        self.bill(ring, &H::layers().since(&before));
        H::settle();
        result
    }

    fn count_cpu(&self, counted: &mut Nanos) {
        let used = H::cpu_time();
        self.state().ring_threads.cpu += used.saturating_sub(std::mem::replace(counted, used));
    }
}
