//! What the controller says about itself and the namespace.

use std::io::{self, ErrorKind};

use flushlab_platform::Threads;

use crate::PAGE;
use crate::command::Command;
use crate::controller::Controller;
use crate::queue::QueuePair;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub(crate) serial_number: String,
    /// The most bytes in one command, if there is a limit.
    pub(crate) largest_transfer: Option<usize>,
    pub(crate) volatile_cache: bool,
    pub(crate) can_deallocate: bool,
    pub(crate) block_size: usize,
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
        Ok(Self {
            serial_number: String::from_utf8_lossy(&controller[4..24])
                .trim_matches([' ', '\0'])
                .to_owned(),
            largest_transfer: (controller[77] != 0).then(|| PAGE << controller[77].min(16)),
            volatile_cache: controller[525] & 1 != 0,
            can_deallocate: controller[520] & 4 != 0,
            block_size: 1 << block_bits,
            blocks,
        })
    }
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
            (namespace[0], namespace[26]) = (blocks, 0b010_0001);
            namespace[128 + 4 * 17..][..4].copy_from_slice(&format);
            let identity = Identity::decode(&[0; PAGE], &namespace, 1);
            identity.map(|it| (it.block_size, it.largest_transfer)).map_err(|error| error.kind())
        };
        assert_eq!(decode(1, [0, 0, 9, 0]), Ok((512, None)));
        assert_eq!(decode(0, [0, 0, 9, 0]), Err(ErrorKind::NotFound));
        assert_eq!(decode(1, [8, 0, 9, 0]), Err(ErrorKind::Unsupported));
        assert_eq!(decode(1, [0, 0, 14, 0]), Err(ErrorKind::Unsupported));
    }
}
