//! The connections between one of pgbench's threads and its clients' backends.
//!
//! They carry no bytes, only the sleeps and wake-ups that a socket would cause. The cost of the
//! socket calls is part of the computing on each side.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use atomic_refcell::{AtomicRefCell, AtomicRefMut};
use flushlab_engine::events;
use flushlab_platform::{Atomic, Nanos, Platform, Semaphore};

use crate::execute::Session;

pub(crate) struct Connections<P: Platform> {
    backends: Vec<BackendEnd<P>>,
    /// A bit for each client whose reply is waiting.
    replies: Vec<P::Atomic>,
    any_reply: P::Semaphore,
}

struct BackendEnd<P: Platform> {
    /// Posted once for each request, and once each time that `is_interrupted` is set.
    wake: P::Semaphore,
    session: AtomicRefCell<Session>,
    is_closed: AtomicBool,
    is_interrupted: AtomicBool,
}

impl<P: Platform> Connections<P> {
    /// The thread sleeps on `any_reply`, which others may post too.
    pub(crate) fn new(sessions: Vec<Session>, any_reply: P::Semaphore) -> Self {
        let clients = sessions.len();
        let backend = |session| BackendEnd {
            session: AtomicRefCell::new(session),
            wake: P::Semaphore::new(),
            is_closed: AtomicBool::new(false),
            is_interrupted: AtomicBool::new(false),
        };
        Self {
            backends: sessions.into_iter().map(backend).collect(),
            replies: (0..clients.div_ceil(64)).map(|_| P::Atomic::new(0)).collect(),
            any_reply,
        }
    }

    /// It is the backend's from a request until the reply, and otherwise the client's.
    #[inline]
    pub(crate) fn session(&self, client: usize) -> AtomicRefMut<'_, Session> {
        self.backends[client].session.borrow_mut()
    }

    pub(crate) fn send(&self, client: usize) {
        self.backends[client].wake.post_synchronously();
    }

    pub(crate) fn close(&self, client: usize) {
        self.backends[client].is_closed.store(true, Release);
        self.send(client);
    }

    /// Wakes a client's backend without a request, as a signal does.
    pub(crate) fn interrupt(&self, client: usize) {
        if !self.backends[client].is_interrupted.swap(true, AcqRel) {
            self.backends[client].wake.post();
        }
    }

    /// Sleeps until some replies have come or the `deadline` has, and puts their clients in `answered`.
    pub(crate) fn poll(&self, deadline: Option<Nanos>, answered: &mut Vec<usize>) {
        P::waiting(events::IDLE, || match deadline {
            None => self.any_reply.wait(),
            Some(deadline) => _ = self.any_reply.wait_timeout(deadline.saturating_sub(P::now())),
        });
        for (first, word) in (0..).step_by(64).zip(&self.replies) {
            let mut bits = word.swap(0, AcqRel);
            while bits != 0 {
                answered.push(first + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }

    /// Sleeps until the client's next statement. Returns `false` if it has disconnected instead.
    pub(crate) fn receive(&self, client: usize, mut on_interrupt: impl FnMut()) -> bool {
        let backend = &self.backends[client];
        loop {
            P::waiting(events::CLIENT_READ, || backend.wake.wait());
            if !backend.is_interrupted.swap(false, AcqRel) {
                return !backend.is_closed.load(Acquire);
            }
            on_interrupt();
        }
    }

    pub(crate) fn reply(&self, client: usize) {
        // If a bit was set already, a wake-up is on its way.
        if self.replies[client / 64].fetch_or(1 << (client % 64), AcqRel) == 0 {
            self.any_reply.post_synchronously();
        }
    }
}
