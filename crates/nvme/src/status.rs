//! What a completion says about its command.

use std::fmt;

/// The type of a status code, and the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status {
    kind: u8,
    code: u8,
}

impl Status {
    /// From a completion's last 16 bits, of which the lowest is the phase.
    pub(crate) fn decode(bits: u16) -> Self {
        Self { kind: (bits >> 9 & 7) as u8, code: (bits >> 1) as u8 }
    }

    pub(crate) fn is_success(self) -> bool {
        (self.kind, self.code) == (0, 0)
    }

    fn meaning(self) -> &'static str {
        match (self.kind, self.code) {
            (0, 0x01) => "invalid opcode",
            (0, 0x02) => "invalid field in the command",
            (0, 0x04) => "data transfer error",
            (0, 0x05) => "aborted by a loss of power",
            (0, 0x06) => "internal error",
            (0, 0x0b) => "invalid namespace or format",
            (0, 0x13) => "invalid offset in a page address",
            (0, 0x20) => "the namespace is write protected",
            (0, 0x80) => "block address out of range",
            (0, 0x81) => "capacity exceeded",
            (0, 0x82) => "the namespace is not ready",
            (0, 0x83) => "another host has reserved the namespace",
            (1, 0x00) => "invalid completion queue",
            (1, 0x01) => "invalid queue identifier",
            (1, 0x02) => "invalid queue size",
            (1, 0x82) => "the range is read-only",
            (2, 0x80) => "write fault",
            (2, 0x81) => "unrecovered read error",
            (2, 0x86) => "access denied",
            (2, 0x87) => "the block is deallocated or unwritten",
            (2, _) => "media error",
            _ => "error",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (status type {}, code {:#04x})", self.meaning(), self.kind, self.code)
    }
}
