//! The processor time of io_uring's kernel threads: this process's pollers and workers.
//!
//! The kernel forgets a thread's time when it ends, so a running total is kept. A worker that ends
//! by itself, after idle seconds, loses what it did since the last look.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use flushlab_platform::Nanos;

use crate::host::read;
use crate::lock;

/// A look reads a file for every thread, so rings that close together share one.
const FRESH_FOR: Duration = Duration::from_millis(1);

/// `None` until there has been a ring.
static ACCOUNT: Mutex<Option<Account>> = Mutex::new(None);

#[derive(Default)]
struct Account {
    total: u64,
    /// Each thread's time at the last look.
    seen: BTreeMap<PathBuf, u64>,
    looked: Option<Instant>,
}

impl Account {
    fn look(&mut self) {
        let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        let helpers = (threads.map(|thread| thread.path()))
            .filter(|thread| read(thread.join("comm")).starts_with("iou-"));
        let seen =
            BTreeMap::from_iter(helpers.filter_map(|at| time_of(&at).map(|time| (at, time))));
        for (thread, time) in &seen {
            self.total += time.saturating_sub(self.seen.get(thread).copied().unwrap_or(0));
        }
        self.seen = seen;
        self.looked = Some(Instant::now());
    }
}

fn time_of(thread: &Path) -> Option<u64> {
    read(thread.join("schedstat")).split(' ').next()?.parse().ok()
}

pub(super) fn start_watching() {
    lock(&ACCOUNT).get_or_insert_default();
}

pub(super) fn look_before_they_end() {
    let is_stale =
        |account: &&mut Account| account.looked.is_none_or(|at| at.elapsed() > FRESH_FOR);
    if let Some(account) = lock(&ACCOUNT).as_mut().filter(is_stale) {
        account.look();
    }
}

/// The total so far, if the kernel tells.
pub(crate) fn cpu() -> Option<Nanos> {
    let mut account = lock(&ACCOUNT);
    let Some(account) = account.as_mut() else { return Some(Nanos::ZERO) };
    time_of(Path::new("/proc/self"))?;
    account.look();
    Some(Nanos(account.total))
}
