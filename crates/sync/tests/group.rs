//! The group's memory orderings and wake-ups, under every schedule that loom finds.

#[path = "loom/platform.rs"]
mod platform;

use std::rc::Rc;

use flushlab_platform::{Nanos, Semaphore, Threads, WaitClass, WaitEvent};
use flushlab_sync::{Group, Joined, Leader};
use loom::cell::Cell;
use platform::Loom;

/// Loom fails a model in which two accesses to a request are unordered.
struct Desk {
    group: Group<Loom>,
    requests: [Cell<u32>; 3],
}

impl Desk {
    /// Has the member's request incremented, exactly once, by itself or by a leader.
    fn ask(&self, member: usize, suits: impl Fn(usize) -> bool) {
        self.requests[member].set(10);
        match self.group.join_if(member, suits) {
            Joined::Leading(leader) => self.lead(leader),
            Joined::Declined => self.serve(member),
            _ => {}
        }
        assert_eq!(self.requests[member].get(), 11);
    }

    fn lead(&self, leader: Leader<'_, Loom>) {
        let batch = leader.detach();
        batch.members().for_each(|member| self.serve(member));
        batch.wake();
    }

    fn serve(&self, member: usize) {
        self.requests[member].set(self.requests[member].get() + 1);
    }
}

fn model(members: usize, body: fn(&Desk, usize)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let group = Group::new(members, WaitEvent::new(WaitClass::Ipc, "Test"));
        let desk = Rc::new(Desk { group, requests: [0; 3].map(Cell::new) });
        let start = |member| {
            let desk = Rc::clone(&desk);
            loom::thread::spawn(move || {
                body(&desk, member);
                Loom::own_semaphore()
            })
        };
        let threads: Vec<_> = (0..members).map(start).collect();
        let semaphores: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
        let stray = semaphores.iter().any(|semaphore| semaphore.wait_timeout(Nanos::ZERO));
        assert!(!stray, "a post was left for the next lock to trip over");
    });
}

#[test]
fn every_member_is_served_once() {
    model(3, |desk, member| desk.ask(member, |_| true));
}

#[test]
fn a_woken_member_can_join_again_at_once() {
    model(2, |desk, member| (0..2).for_each(|_| desk.ask(member, |_| true)));
}

#[test]
fn a_member_that_declines_is_left_alone() {
    model(3, |desk, member| desk.ask(member, |head| head % 2 == member % 2));
}
