//! Coroutine stacks whose tops fall into different cache sets of the host.

#![allow(unsafe_code, reason = "corosensei's stack trait is unsafe to implement")]

use std::io;

use corosensei::stack::{DefaultStack, Stack, StackPointer};

/// Only the touched pages take memory.
const SIZE: usize = 1 << 20;
const STAGGER: usize = 320;

/// A guarded stack with a little left unused at its top. Page-aligned tops would all compete for
/// the same few sets of the host's first-level cache.
pub(crate) struct StaggeredStack {
    stack: DefaultStack,
    unused: usize,
}

impl StaggeredStack {
    pub(crate) fn new(number: usize) -> io::Result<Self> {
        Ok(Self { stack: DefaultStack::new(SIZE)?, unused: number * STAGGER % 4096 })
    }
}

// SAFETY: this is part of a `DefaultStack` with the same guard page. `unused` is under a page and a
// multiple of 64, so the base keeps its alignment and nearly all of the size remains.
unsafe impl Stack for StaggeredStack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.stack.base().get() - self.unused).expect("a stack is not at zero")
    }

    fn limit(&self) -> StackPointer {
        self.stack.limit()
    }
}
