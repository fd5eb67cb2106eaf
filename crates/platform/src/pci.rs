//! A PCI controller in the hands of a user-space driver: its registers, and memory that it can reach.

use std::fmt;
use std::io;
use std::str::FromStr;
use std::sync::Arc;

use crate::sealed::Sealed;
use crate::{Nanos, SharedBytes};

/// A controller that the caller alone drives, without interrupts. Dropping it stops its transfers.
///
/// Registers are 32 bits wide, at multiples of 4 in its first memory region.
pub trait PciController: Sealed + Send + Sync + 'static {
    /// Reads a register. One that is not there, or a controller that is gone, reads as all ones.
    fn read_register(&self, offset: usize) -> u32;

    /// Writes a register. The controller sees the caller's earlier stores to shared memory first.
    fn write_register(&self, offset: usize, value: u32);

    /// The unit in which memory is [shared](Self::share): a power of two, and at least 4 KiB.
    fn page_size(&self) -> usize;

    /// Lets the controller read and write `memory` from now on, and returns the address by which
    /// it knows the first byte. The rest follows without gaps. The memory's own address and its size
    /// must be multiples of the [page size](Self::page_size).
    fn share(&self, memory: &Arc<SharedBytes>) -> io::Result<u64>;

    /// Spins on the processor until the word at `offset` of shared `memory` has the bits `wanted`
    /// under `mask`, and returns whether that was so by `deadline`. The caller then sees all that the
    /// controller stored before that word.
    fn poll(
        &self,
        memory: &SharedBytes,
        offset: usize,
        mask: u64,
        wanted: u64,
        deadline: Nanos,
    ) -> bool;

    /// Tells runs apart, as their fresh folders do for files. Store it with the data, and disregard
    /// data that bears another. It is the same after a power cut, and 0 outside a real run.
    fn owner(&self) -> u64;

    /// Whether the kernel drives a controller with this serial number: another port or function of
    /// the same drive.
    fn kernel_drives(&self, serial_number: &str) -> io::Result<bool>;
}

/// Where a device is on the PCI bus, written as `0000:5e:00.0`. The domain may be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PciAddress {
    domain: u32,
    bus: u32,
    device: u32,
    function: u32,
}

impl FromStr for PciAddress {
    type Err = io::Error;

    fn from_str(text: &str) -> io::Result<Self> {
        let number = |digits: &str, limit: u32| {
            let is_plain = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
            u32::from_str_radix(digits, 16).ok().filter(|&number| is_plain && number <= limit)
        };
        let parse = || {
            let (rest, function) = text.trim().split_once('.')?;
            let (rest, device) = rest.rsplit_once(':')?;
            let (domain, bus) = rest.split_once(':').unwrap_or(("0", rest));
            Some(Self {
                domain: number(domain, u32::MAX)?,
                bus: number(bus, 0xff)?,
                device: number(device, 0x1f)?,
                function: number(function, 7)?,
            })
        };
        parse().ok_or_else(|| {
            let cause = format!("{text:?} is not a PCI address, such as 0000:5e:00.0");
            io::Error::new(io::ErrorKind::InvalidInput, cause)
        })
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.{}", self.domain, self.bus, self.device, self.function)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_one_spelling_and_is_never_a_path() {
        let canonical = |text: &str| text.parse::<PciAddress>().ok().map(|it| it.to_string());
        for text in ["0000:5e:00.1", "5E:00.1", " 0:5e:0.1 "] {
            assert_eq!(canonical(text).as_deref(), Some("0000:5e:00.1"));
        }
        for text in
            ["", "yes", "5e:00", "5e:20.0", "5e:00.8", "+5e:00.0", "../5e:00.0", "0:0:0:0.0"]
        {
            assert_eq!(canonical(text), None, "{text}");
        }
    }
}
