//! An io_uring as its owner sees it: submitting requests, and waiting for their completions.
//!
//! One system call submits any number of requests and waits. A completion interrupts the processor
//! that submitted, and those that arrive while the handler runs share that interrupt. So at depth a
//! thread is held back by its own processor, and with one request in flight by the wake-up.
//!
//! Omitted: the cost of setting a ring up, and the cost of each look at a polled device.

use std::cell::RefMut;
use std::collections::{BTreeMap, VecDeque};
use std::io::Result;

use flushlab_platform::{Layer, Layers, Nanos, QueueOptions, RingOptions};

use super::chain::Chain;
use super::direct::Route;
use super::ring_threads::Order;
use super::unsupported;
use crate::filesystems::Allocation;
use crate::{Host, Storage, Volume, WaiterId, Word};

/// An open ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RingId(pub u32);

/// How a ring was set up.
#[derive(Clone, Copy, Debug)]
pub struct RingSetup {
    pub(super) poll_submissions: bool,
    pub(super) poll_completions: bool,
    pub(super) passthrough: bool,
    registered_buffers: bool,
    /// Whether its owner spins for completions, and does not sleep.
    spins: bool,
}

impl From<RingOptions> for RingSetup {
    fn from(RingOptions { poll_submissions, poll_completions, .. }: RingOptions) -> Self {
        Self {
            poll_submissions,
            poll_completions,
            passthrough: false,
            registered_buffers: true,
            spins: false,
        }
    }
}

impl From<QueueOptions> for RingSetup {
    fn from(options: QueueOptions) -> Self {
        Self {
            poll_submissions: options.poll_submissions,
            poll_completions: options.poll_completions,
            passthrough: options.passthrough,
            registered_buffers: options.register_buffers,
            spins: options.poll_submissions,
        }
    }
}

impl RingSetup {
    pub(super) fn route(self) -> Route {
        Route { is_pinned: self.registered_buffers, is_passthrough: self.passthrough }
    }
}

#[derive(Default)]
pub(crate) struct Rings {
    open: BTreeMap<RingId, Ring>,
    opened: u32,
}

struct Ring {
    setup: RingSetup,
    device: usize,
    /// By when they arrive. The number keeps equal times in order.
    coming: BTreeMap<(Nanos, u64), Completion>,
    posted: u64,
    /// Those that have arrived, and have nothing left to do.
    finished: VecDeque<Completion>,
    /// The chains that kernel threads have.
    lent: usize,
    /// What those threads have spent on the owner's behalf.
    spent: Layers,
    /// The owner, while it waits for them.
    waiter: Option<WaiterId>,
    /// Until when a completion shares the last interrupt.
    handled_until: Nanos,
}

/// A chain of which a step has ended.
pub(super) struct Completion {
    pub chain: Chain,
    pub result: Result<()>,
    /// Whether it interrupts the owner's processor.
    pub interrupts: bool,
}

impl Completion {
    pub(super) fn is_last(&self) -> bool {
        self.result.is_err() || self.chain.is_done()
    }
}

impl Ring {
    fn expect(&mut self, due: Nanos, completion: Completion) {
        self.coming.insert((due, self.posted), completion);
        self.posted += 1;
    }

    fn first_due(&self) -> Option<Nanos> {
        self.coming.first_key_value().map(|(&(due, _), _)| due)
    }

    /// When the owner next has something to do, if it wants `count` completions.
    fn next_useful(&self, count: usize) -> Nanos {
        let mut wanted = self.coming.iter().take(count - self.finished.len());
        let unfinished = wanted.clone().find(|(_, completion)| !completion.is_last());
        let (&(due, _), _) = unfinished.or(wanted.by_ref().last()).expect("a request is in flight");
        due
    }
}

impl<H: Host> Storage<H> {
    /// Sets up a ring for the files of `volume`, unless its device can't serve one like it.
    pub fn open_ring(&self, volume: Volume, setup: RingSetup) -> Result<RingId> {
        self.system_call();
        let state = &mut *self.state();
        let device = state.folders[volume as usize].device;
        let config = &state.devices[device].config;
        if setup.poll_completions && !config.polled_queues {
            return Err(unsupported(
                "IOPOLL is refused, because the simulated device has no polled queues; choose an \
                 NVMe model, or do without polling",
            ));
        }
        if setup.passthrough && (!config.nvme || config.persistent_memory) {
            return Err(unsupported(
                "passthrough is refused, because the simulated device is not an NVMe drive; choose \
                 an NVMe model, or do without passthrough",
            ));
        }
        if setup.passthrough && self.policy.allocation == Allocation::CopyOnWrite {
            return Err(unsupported(
                "passthrough is refused, because this filesystem moves a file's blocks with each \
                 write; set hardware.filesystem.kind to ext4 or xfs",
            ));
        }
        let ring = Ring {
            setup,
            device,
            coming: BTreeMap::new(),
            posted: 0,
            finished: VecDeque::new(),
            lent: 0,
            spent: Layers::default(),
            waiter: None,
            handled_until: Nanos::ZERO,
        };
        let id = RingId(state.rings.opened);
        state.rings.opened += 1;
        state.rings.open.insert(id, ring);
        Ok(id)
    }

    /// Closes a ring. It takes no time.
    pub fn close_ring(&self, id: RingId) {
        self.state().rings.open.remove(&id);
    }

    /// Submits `chains`, waits until `count` have completed, and hands exactly so many to `reap`. If
    /// the device fails a write, that is left to be [collected](Self::collect_error).
    pub fn enter_ring(
        &self,
        id: RingId,
        chains: Vec<Chain>,
        count: usize,
        mut reap: impl FnMut(Chain, Result<()>),
    ) {
        let before = H::layers();
        let setup = self.ring(id).setup;
        if setup.poll_submissions {
            self.ring(id).lent += chains.len();
            self.leave_to_poller(chains.into_iter().map(|chain| Order { chain, ring: id, setup }));
            if !setup.spins {
                // The call in which it sleeps is made while the poller is at work.
                H::run_in(Layer::Wakeup, self.cache.system_call);
            }
        } else {
            self.system_call();
            chains.into_iter().for_each(|chain| self.submit_inline(id, chain, setup));
        }
        loop {
            self.take_arrived(id);
            if self.ring(id).finished.len() >= count {
                break;
            }
            self.await_completion(id, count);
        }
        let spent = std::mem::take(&mut self.ring(id).spent);
        H::rebook(H::layers().since(&before)[Layer::Wakeup], &spent);
        for Completion { chain, result, .. } in self.ring(id).finished.drain(..count) {
            reap(chain, result);
        }
    }

    fn submit_inline(&self, id: RingId, mut chain: Chain, setup: RingSetup) {
        let submitted = self.submit_chain(&mut chain, setup);
        let due = submitted.as_ref().map_or(H::now(), |&done| done.max(H::now()));
        let interrupts = due > H::now() && !setup.poll_completions;
        self.ring(id).expect(due, Completion { chain, result: submitted.map(drop), interrupts });
    }

    /// Pays for the completions that have arrived, and has workers go on with what they leave to do.
    /// Returns settled.
    fn take_arrived(&self, id: RingId) {
        loop {
            H::settle();
            let mut ring = self.ring(id);
            let arrived = ring.coming.first_entry().filter(|entry| entry.key().0 <= H::now());
            let Some(((due, _), completion)) = arrived.map(|entry| entry.remove_entry()) else {
                return;
            };
            if completion.interrupts && due > ring.handled_until {
                ring.handled_until = due + H::interrupt();
                H::run_in(Layer::Wakeup, H::interrupt());
            }
            if completion.is_last() {
                ring.finished.push_back(completion);
                continue;
            }
            ring.lent += 1;
            let order = Order { chain: completion.chain, ring: id, setup: ring.setup };
            drop(ring);
            H::settle();
            let outer = H::book(Some(Layer::Wakeup));
            H::wake(self.assign(order));
            H::book(outer);
        }
    }

    /// Waits until there may be news. The caller is settled, and so it returns.
    fn await_completion(&self, id: RingId, count: usize) {
        let mut ring = self.ring(id);
        let (setup, device) = (ring.setup, ring.device);
        if ring.lent == 0 && !setup.poll_submissions {
            let due = ring.next_useful(count);
            drop(ring);
            if setup.poll_completions {
                return H::poll_device(due, self.socket_of(device));
            }
            self.await_device(device, due);
            // The interrupts until now found the processor idle.
            self.ring(id).handled_until = H::now();
            return;
        }
        ring.waiter = Some(H::waiter());
        let known = ring.first_due();
        drop(ring);
        let outer = H::book(Some(Layer::Wakeup));
        if setup.spins {
            H::spin(Word::Completions(id), known.unwrap_or(Nanos(u64::MAX)));
        } else {
            known.map_or_else(H::block, H::sleep_until);
        }
        H::book(outer);
        self.ring(id).waiter = None;
    }

    /// A kernel thread gives a chain back, which the owner learns at `due`. The caller is settled,
    /// and no other thread runs.
    pub(super) fn post(&self, id: RingId, due: Nanos, chain: Chain, result: Result<()>) {
        let rings = &mut self.state().rings;
        let Some(ring) = rings.open.get_mut(&id) else { return };
        ring.lent -= 1;
        ring.expect(due, Completion { chain, result, interrupts: false });
        match ring.waiter {
            Some(_) if ring.setup.spins => H::alert(Word::Completions(id)),
            Some(waiter) if due <= H::now() => H::wake(waiter),
            Some(waiter) => H::wake_at(waiter, ring.first_due().unwrap_or(due)),
            None => {}
        }
    }

    /// Notes what a kernel thread has spent for a ring's owner.
    pub(super) fn bill(&self, id: RingId, spent: &Layers) {
        if let Some(ring) = self.state().rings.open.get_mut(&id) {
            ring.spent.add(spent);
        }
    }

    fn ring(&self, id: RingId) -> RefMut<'_, Ring> {
        RefMut::map(self.state(), |state| state.rings.open.get_mut(&id).expect("the ring is open"))
    }
}
