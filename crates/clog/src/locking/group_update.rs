//! `group-update`: one of those who find the lock busy takes it for all, as in PostgreSQL 11.
//!
//! The lock changes hands once for a batch, and the page's lines stay in the leader's cache.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use atomic_refcell::AtomicRefCell;
use flushlab_platform::{Footprint, Platform};
use flushlab_settings::{Key, Section, section};
use flushlab_sync::{Group, Joined, Leader};

use super::{Locking, Pages, Setup, Update, Updater};
use crate::events::XACT_GROUP_UPDATE;

section! {
    /// Where the patch of 2016 differed from what was merged.
    struct Config in "clog.group" {
        /// Whether a transaction first tries the lock, and joins a group only if it is busy. The
        /// patch of 2016 always joined.
        try_first: bool = "on";
        /// The most sub-transactions that a member of a group may have. The patch of 2016 allowed
        /// 64.
        most_subtransactions: usize = "5", within "0" to "64";
    }
}

pub(crate) struct GroupUpdate;

impl Locking for GroupUpdate {
    fn name(&self) -> &str {
        "group-update"
    }

    fn keys(&self) -> Vec<Key> {
        Config::keys()
    }

    fn open<P: Platform>(&self, setup: &Setup<'_>) -> io::Result<Box<dyn Updater<P>>> {
        let request = |_| Request {
            page: AtomicU32::new(0),
            pending: AtomicRefCell::new(None),
            subxids: P::Footprint::new(),
        };
        Ok(Box::new(Groups {
            config: Config::read(setup.settings),
            group: Group::new(setup.sessions, XACT_GROUP_UPDATE),
            requests: (0..setup.sessions).map(request).collect(),
        }))
    }
}

struct Groups<P: Platform> {
    config: Config,
    group: Group<P>,
    requests: Box<[Request<P>]>,
}

/// What a session leaves for its leader. The group declares the cache line of all but the list of
/// sub-transactions.
#[repr(align(64))]
struct Request<P: Platform> {
    /// Apart from the update, because newcomers read it at any time.
    page: AtomicU32,
    /// Taken away once it is applied.
    pending: AtomicRefCell<Option<Update>>,
    subxids: P::Footprint,
}

impl<P: Platform> Updater<P> for Groups<P> {
    fn update(&self, pages: &mut Pages<'_, P>, update: &Update) -> io::Result<()> {
        // A large tree would keep the whole group waiting.
        let is_small = update.subtransactions() <= self.config.most_subtransactions;
        if update.is_whole_transaction() && is_small {
            if self.config.try_first
                && let Some(mut lock) = pages.try_lock(update)
            {
                return pages.apply(&mut lock, update);
            }
            if self.update_in_group(pages, update) {
                return Ok(());
            }
        }
        pages.apply(&mut pages.lock(update), update)
    }
}

impl<P: Platform> Groups<P> {
    /// Returns whether the update was applied. It is not if the group is for another page, or if
    /// the leader met an error, which the session then meets or escapes by itself.
    fn update_in_group(&self, pages: &mut Pages<'_, P>, update: &Update) -> bool {
        let request = &self.requests[update.session()];
        request.page.store(update.page(), Relaxed);
        *request.pending.borrow_mut() = Some(update.clone());
        if update.subtransactions() > 0 {
            request.subxids.write(1);
        }
        let same_page = |head: usize| self.requests[head].page.load(Relaxed) == update.page();
        if let Joined::Leading(leader) = self.group.join_if(update.session(), same_page) {
            self.lead(leader, pages, update);
        }
        request.pending.borrow_mut().take().is_none()
    }

    fn lead(&self, leader: Leader<'_, P>, pages: &mut Pages<'_, P>, own: &Update) {
        // The batch forms during this wait.
        let mut lock = pages.lock(own);
        let batch = leader.detach();
        for request in batch.members().map(|member| &self.requests[member]) {
            request.pending.borrow_mut().take_if(|update| {
                if update.subtransactions() > 0 {
                    request.subxids.read(1);
                }
                pages.apply(&mut lock, update).is_ok()
            });
        }
        drop(lock);
        batch.wake();
    }
}
