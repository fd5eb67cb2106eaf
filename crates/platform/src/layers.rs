//! Booking a thread's time in I/O to the layer that takes it.
//!
//! It is a second account beside the wait events, which say what a thread waits for and not why
//! that takes so long.

use std::ops::{Index, IndexMut};

use crate::Nanos;

/// One stretch of the way from a program to a medium.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layer {
    /// Entering and leaving the kernel, and handing it requests through a ring.
    SystemCall,
    /// The page cache, page faults, the filesystem and their locks.
    Filesystem,
    /// The block layer and the driver, be that the kernel's or the program's own.
    Block,
    /// From a completion until the thread runs again, and hand-overs to the kernel's threads.
    Wakeup,
    /// The device has the request, in its queue or in work.
    Device,
}

impl Layer {
    /// From the program down.
    pub const ALL: &[Self] =
        &[Self::SystemCall, Self::Filesystem, Self::Block, Self::Wakeup, Self::Device];
}

/// The time booked to each layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layers([Nanos; Layer::ALL.len()]);

impl Layers {
    /// What was booked after the `earlier` reading of the same thread.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].saturating_sub(earlier.0[index])))
    }

    /// Adds another account.
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own += other);
    }

    /// The time in all layers.
    pub fn total(&self) -> Nanos {
        self.0.iter().fold(Nanos::ZERO, |sum, &time| sum + time)
    }
}

impl Index<Layer> for Layers {
    type Output = Nanos;
    fn index(&self, layer: Layer) -> &Nanos {
        &self.0[layer as usize]
    }
}

impl IndexMut<Layer> for Layers {
    fn index_mut(&mut self, layer: Layer) -> &mut Nanos {
        &mut self.0[layer as usize]
    }
}
