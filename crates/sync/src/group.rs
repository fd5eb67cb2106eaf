//! A list on which threads leave their work, so that one of them takes a busy lock for all.

use std::iter::successors;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use atomic_refcell::AtomicRefCell;
use flushlab_platform::{Atomic, Footprint, Semaphore, Threads, WaitEvent};

const NOBODY: u64 = u64::MAX;

/// The leader and followers of PostgreSQL's group update and group clear.
///
/// A member stores its request where the others can find it by its number, and joins. Whoever finds
/// the list empty leads: it waits for the lock, detaches the list, serves every member, releases
/// the lock and wakes the rest. So the longer the lock takes, the larger the batch.
///
/// What a member wrote before joining is visible to its leader, and what the leader wrote before
/// waking is visible to the member. The group declares one cache line for each member, which stands
/// for its link and for a request of a few words beside it.
pub struct Group<P: Threads> {
    /// The member that joined last.
    head: P::Atomic,
    members: Box<[Member<P>]>,
    follower_event: WaitEvent,
}

#[repr(align(64))]
struct Member<P: Threads> {
    /// Who joined just before. Plain data, which `head` and the semaphore order.
    next: AtomicU64,
    /// The member's until it is on the list, and then its leader's until the wake-up.
    sleeper: AtomicRefCell<Option<P::Semaphore>>,
    line: P::Footprint,
}

/// What came of [`Group::join_if`].
#[must_use = "a leader's followers sleep until it wakes them"]
#[non_exhaustive]
pub enum Joined<'a, P: Threads> {
    /// The list was empty, so the caller leads.
    Leading(Leader<'a, P>),
    /// The caller slept, and a leader did its work.
    Served,
    /// The caller did not join, and must do its own work.
    Declined,
}

impl<P: Threads> Group<P> {
    /// An empty list for members numbered below `members`. Followers sleep under `follower_event`.
    pub fn new(members: usize, follower_event: WaitEvent) -> Self {
        let member = |_| Member {
            next: AtomicU64::new(NOBODY),
            sleeper: AtomicRefCell::new(None),
            line: P::Footprint::new(),
        };
        let members = (0..members).map(member).collect();
        Self { head: P::Atomic::new(NOBODY), members, follower_event }
    }

    /// Joins as `member`, a number that no other thread is using. `None` means that this thread
    /// slept, and a leader did its work.
    #[must_use = "a leader's followers sleep until it wakes them"]
    pub fn join(&self, member: usize) -> Option<Leader<'_, P>> {
        match self.push(member, |_| true) {
            Joined::Leading(leader) => Some(leader),
            Joined::Served | Joined::Declined => None,
        }
    }

    /// Joins if the list is empty, or if `suits` accepts the member at its head.
    ///
    /// That member may be served and join again meanwhile, so `suits` can only make a mixed batch
    /// rare. The leader must still cope with one.
    pub fn join_if(&self, member: usize, mut suits: impl FnMut(usize) -> bool) -> Joined<'_, P> {
        self.push(member, |head| {
            self.members[head].line.read(1);
            suits(head)
        })
    }

    fn push(&self, member: usize, mut suits: impl FnMut(usize) -> bool) -> Joined<'_, P> {
        let (me, own) = (&self.members[member], P::own_semaphore());
        *me.sleeper.borrow_mut() = Some(own.clone());
        me.line.write(1);
        let mut head = self.head.load(Relaxed);
        loop {
            if head != NOBODY && !suits(head as usize) {
                return Joined::Declined;
            }
            me.next.store(head, Relaxed);
            match self.head.compare_exchange(head, member as u64, Release, Relaxed) {
                Ok(_) => break,
                Err(current) => head = current,
            }
        }
        if head == NOBODY {
            return Joined::Leading(Leader { group: self });
        }
        P::waiting(self.follower_event, || own.wait());
        // PostgreSQL's follower now checks a flag that the leader cleared.
        me.line.read(1);
        Joined::Served
    }
}

/// The duty to serve a list that others are still joining.
#[must_use = "the followers sleep until they are woken"]
pub struct Leader<'a, P: Threads> {
    group: &'a Group<P>,
}

impl<'a, P: Threads> Leader<'a, P> {
    /// Takes everybody off the list, so that the next to come leads a new one. Call it once the
    /// lock is held.
    pub fn detach(self) -> Batch<'a, P> {
        let head = self.group.head.swap(NOBODY, Acquire) as usize;
        Batch { members: &self.group.members, head }
    }
}

/// The members that one leader serves.
#[must_use = "the followers sleep until they are woken"]
pub struct Batch<'a, P: Threads> {
    members: &'a [Member<P>],
    head: usize,
}

impl<P: Threads> Batch<'_, P> {
    /// The members, from the last to join back to the leader itself.
    pub fn members(&self) -> impl Iterator<Item = usize> {
        successors(Some(self.head), |&member| self.after(member))
            .inspect(|&member| self.members[member].line.read(1))
    }

    /// Wakes the followers one by one. Call it after releasing the lock, since that is slow.
    pub fn wake(self) {
        let mut member = self.head;
        // The link is read first: a woken member may join again at once, and overwrite it.
        while let Some(next) = self.after(member) {
            let follower = &self.members[member];
            follower.line.write(1);
            let sleeper = follower.sleeper.borrow_mut().take();
            sleeper.expect("a member leaves its semaphore before it joins").post();
            member = next;
        }
    }

    fn after(&self, member: usize) -> Option<usize> {
        let next = self.members[member].next.load(Relaxed);
        (next != NOBODY).then_some(next as usize)
    }
}
