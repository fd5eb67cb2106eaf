//! What the controller says about itself and the namespace.

use std::io::{self, ErrorKind};

use flushlab_platform::{Nanos, Threads};

use crate::PAGE;
use crate::command::Command;
use crate::controller::Controller;
use crate::queue::QueuePair;

/// The bounds on the wait for a shutdown, which are Linux's. A controller may state no time at all.
const SHORTEST_SHUTDOWN: Nanos = Nanos::seconds(5);
const LONGEST_SHUTDOWN: Nanos = Nanos::seconds(60);

/// Bits of NSFEAT: the namespace states an atomic size of its own, and a preferred one.
const STATES_ATOMIC_SIZE: u8 = 1 << 1;
const STATES_PREFERRED_SIZE: u8 = 1 << 4;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub(crate) serial_number: String,
    /// The most bytes in one command, if there is a limit.
    pub(crate) largest_transfer: Option<usize>,
    pub(crate) volatile_cache: bool,
    pub(crate) can_deallocate: bool,
    pub(crate) shutdown_limit: Nanos,
    pub(crate) block_size: usize,
    pub(crate) physical_block_size: usize,
    pub(crate) blocks: u64,
}

impl Identity {
    pub(crate) fn ask<P: Threads>(
        controller: &Controller,
        admin: &mut QueuePair,
        number: u32,
    ) -> io::Result<Self> {
        let page = controller.allocate(1)?;
        let mut ask = |command| {
            let mut answer = [0; PAGE];
            admin.execute::<P>(controller, &[command])?;
            page.bytes.load(0, &mut answer);
            io::Result::Ok(answer)
        };
        let of_controller = ask(Command::identify_controller(page.address))?;
        if number > u32::from_le_bytes(field(&of_controller, 516)) {
            return Err(missing(number));
        }
        Self::decode(
            &of_controller,
            &ask(Command::identify_namespace(number, page.address))?,
            number,
        )
    }

    fn decode(controller: &[u8; PAGE], namespace: &[u8; PAGE], number: u32) -> io::Result<Self> {
        let blocks = u64::from_le_bytes(field(namespace, 0));
        if blocks == 0 {
            return Err(missing(number));
        }
        // The number of the format in use has four low bits, a flag, and two high bits.
        let format = usize::from(namespace[26] & 0xf | namespace[26] >> 1 & 0x30);
        let [low, high, block_bits, _] = field(namespace, 128 + 4 * format);
        let metadata = u16::from_le_bytes([low, high]);
        if metadata != 0 || !(9..=12).contains(&block_bits) {
            let cause = format!(
                "NVMe namespace {number} has blocks of 2^{block_bits} bytes with {metadata} of \
                 metadata; format it with blocks of 512 to 4096 bytes and no metadata"
            );
            return Err(io::Error::new(ErrorKind::Unsupported, cause));
        }
        let shutdown_time = Nanos::micros(u32::from_le_bytes(field(controller, 88)).into());
        Ok(Self {
            serial_number: String::from_utf8_lossy(&controller[4..24])
                .trim_matches([' ', '\0'])
                .to_owned(),
            largest_transfer: (controller[77] != 0).then(|| PAGE << controller[77].min(16)),
            volatile_cache: controller[525] & 1 != 0,
            can_deallocate: controller[520] & 4 != 0,
            shutdown_limit: shutdown_time.clamp(SHORTEST_SHUTDOWN, LONGEST_SHUTDOWN),
            block_size: 1 << block_bits,
            physical_block_size: blocks_per_physical_block(controller, namespace) << block_bits,
            blocks,
        })
    }
}

/// The preferred write granularity (NPWG), as far as a write of it is atomic in a power cut (NAWUPF,
/// or the controller's AWUPF). Linux derives a drive's physical block size in the same way.
fn blocks_per_physical_block(controller: &[u8; PAGE], namespace: &[u8; PAGE]) -> usize {
    let number = |page: &[u8; PAGE], offset| usize::from(u16::from_le_bytes(field(page, offset)));
    let features = namespace[24];
    if features & STATES_PREFERRED_SIZE == 0 {
        return 1;
    }
    // The sizes are stated less one. With a boundary offset (NABO), an aligned write may not be atomic.
    let preferred = number(namespace, 64) + 1;
    let has_own_atomic_size = features & STATES_ATOMIC_SIZE != 0 && number(namespace, 42) == 0;
    let own_atomic = if has_own_atomic_size { number(namespace, 36) } else { 0 };
    let atomic = own_atomic.max(number(controller, 528)) + 1;
    1 << preferred.trailing_zeros().min(atomic.ilog2())
}

fn missing(number: u32) -> io::Error {
    io::Error::new(ErrorKind::NotFound, format!("the NVMe controller has no namespace {number}"))
}

fn field<const SIZE: usize>(bytes: &[u8], offset: usize) -> [u8; SIZE] {
    std::array::from_fn(|index| bytes[offset + index])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_namespace_of_plain_blocks_is_taken() {
        let decode = |blocks: u8, format: [u8; 4]| {
            let mut namespace = [0; PAGE];
            namespace[0] = blocks;
            namespace[26] = 0b010_0001;
            namespace[128 + 4 * 17..][..4].copy_from_slice(&format);
            let identity = Identity::decode(&[0; PAGE], &namespace, 1);
            identity.map(|it| (it.block_size, it.largest_transfer)).map_err(|error| error.kind())
        };
        assert_eq!(decode(1, [0, 0, 9, 0]), Ok((512, None)));
        assert_eq!(decode(0, [0, 0, 9, 0]), Err(ErrorKind::NotFound));
        assert_eq!(decode(1, [8, 0, 9, 0]), Err(ErrorKind::Unsupported));
        assert_eq!(decode(1, [0, 0, 14, 0]), Err(ErrorKind::Unsupported));
    }

    #[test]
    fn a_physical_block_is_the_preferred_size_as_far_as_that_is_atomic() {
        let blocks = |features, awupf, nawupf, nabo, npwg| {
            let (mut controller, mut namespace) = ([0; PAGE], [0; PAGE]);
            controller[528] = awupf;
            for (offset, value) in [(24, features), (36, nawupf), (42, nabo), (64, npwg)] {
                namespace[offset] = value;
            }
            blocks_per_physical_block(&controller, &namespace)
        };
        let both = STATES_ATOMIC_SIZE | STATES_PREFERRED_SIZE;
        assert_eq!(blocks(both, 0, 31, 0, 7), 8);
        assert_eq!(blocks(both, 0, 3, 0, 7), 4);
        assert_eq!(blocks(both, 7, 0, 0, 7), 8);
        assert_eq!(blocks(both, 0, 31, 1, 7), 1);
        assert_eq!(blocks(both, 0, 31, 0, 23), 8);
        assert_eq!(blocks(STATES_PREFERRED_SIZE, 1, 31, 0, 7), 2);
        assert_eq!(blocks(STATES_ATOMIC_SIZE, 0, 31, 0, 7), 1);
    }
}
