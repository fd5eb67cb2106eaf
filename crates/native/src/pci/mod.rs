//! Real NVMe controllers, through Linux's VFIO.
//!
//! One is opened only if its address was named, the destruction of its contents was confirmed for
//! that very address, and its owner has already taken it from the kernel. Nothing here ever unbinds
//! a driver.

mod bus;
#[cfg(target_os = "linux")]
mod vfio;

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};

pub use bus::PciBus;
use flushlab_platform::{PciAddress, PciController};

/// The controller whose contents a folder's user has agreed to lose.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Consent {
    pub(crate) address: PciAddress,
    pub(crate) owner: u64,
}

impl Consent {
    /// With an owner that no earlier run had, whatever its seed.
    pub(crate) fn for_one_run(address: PciAddress) -> Self {
        Self { address, owner: RandomState::new().hash_one(std::time::SystemTime::now()) | 1 }
    }
}

pub(crate) fn open(
    named: Option<PciAddress>,
    consent: Option<Consent>,
) -> io::Result<Box<dyn PciController>> {
    let bus = PciBus::of_host();
    let (address, group) = bus.admit(named, consent.map(|consent| consent.address))?;
    take(bus, address, &group, consent.map_or(0, |consent| consent.owner))
}

#[cfg(target_os = "linux")]
use vfio::take;

#[cfg(not(target_os = "linux"))]
fn take(
    _: PciBus,
    _: PciAddress,
    _: &std::path::Path,
    _: u64,
) -> io::Result<Box<dyn PciController>> {
    Err(refusal("VFIO needs Linux".to_owned()))
}

fn refusal(reason: String) -> io::Error {
    io::Error::new(ErrorKind::Unsupported, reason)
}
