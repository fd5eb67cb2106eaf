//! All the threads of a world, with a short way to the current one.

#![allow(unsafe_code, reason = "an operation looks its own thread up several times")]

use std::ops::{Deref, DerefMut};

use flushlab_numa::TaskId;

use super::Thread;

#[derive(Default)]
pub(crate) struct ThreadTable {
    /// It only grows.
    all: Vec<Thread>,
    /// The current thread's distance from the first, in bytes.
    offset: usize,
}

impl ThreadTable {
    pub(super) fn push(&mut self, thread: Thread) {
        self.all.push(thread);
    }

    #[inline(always)]
    pub(super) fn make_current(&mut self, task: TaskId) {
        assert!((task.0 as usize) < self.all.len());
        self.offset = task.0 as usize * size_of::<Thread>();
    }

    /// At first that is the first thread.
    #[inline(always)]
    pub(crate) fn current(&mut self) -> &mut Thread {
        assert!(!self.all.is_empty());
        // SAFETY: the offset is 0, or `make_current` has checked it, and no thread is ever removed.
        unsafe { &mut *self.all.as_mut_ptr().byte_add(self.offset) }
    }
}

impl Deref for ThreadTable {
    type Target = [Thread];

    #[inline]
    fn deref(&self) -> &[Thread] {
        &self.all
    }
}

impl DerefMut for ThreadTable {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Thread] {
        &mut self.all
    }
}
