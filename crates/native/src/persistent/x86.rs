//! The x86 instructions that take stores out of the caches.
//!
//! The assembly is not marked as leaving memory alone, so the compiler keeps it in order with the
//! stores around it.

use std::arch::asm;
use std::arch::x86_64::{__cpuid, __cpuid_count};
use std::io;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;

use flushlab_platform::LineFlush;

use crate::os;

const LINE: usize = 64;

/// Asked once, since in a virtual machine each question is an exit to the host.
static EXTENDED_FEATURES: LazyLock<u32> =
    LazyLock::new(|| if __cpuid(0).eax >= 7 { __cpuid_count(7, 0).ebx } else { 0 });

/// It holds only an instruction that this processor has.
#[derive(Debug)]
pub(super) struct Instructions(LineFlush);

impl Instructions {
    pub(super) fn choose(wanted: Option<LineFlush>) -> io::Result<Self> {
        let has = |instruction: &LineFlush| match instruction {
            LineFlush::Clwb => *EXTENDED_FEATURES >> 24 & 1 == 1,
            LineFlush::Clflushopt => *EXTENDED_FEATURES >> 23 & 1 == 1,
            other => *other == LineFlush::Clflush,
        };
        let best = [LineFlush::Clwb, LineFlush::Clflushopt].into_iter().find(has);
        let chosen = wanted.or(best).unwrap_or(LineFlush::Clflush);
        if has(&chosen) {
            return Ok(Self(chosen));
        }
        let name = format!("{chosen:?}").to_lowercase();
        Err(os::unsupported(format!("this processor has no {name}; leave the choice to `auto`")))
    }

    #[inline]
    pub(super) fn stream(&self, word: &AtomicU64, value: u64) {
        // SAFETY: it stores one aligned word that may be changed through a shared reference. The
        // store is unordered until a fence, which readers of relaxed words must expect anyway.
        unsafe {
            asm!("movnti [{}], {}", in(reg) word.as_ptr(), in(reg) value, options(nostack, preserves_flags));
        }
    }

    #[inline]
    pub(super) fn write_back(&self, words: &[AtomicU64]) {
        let Some(first) = words.first() else { return };
        let start = first.as_ptr().expose_provenance();
        for line in (start / LINE * LINE..start + size_of_val(words)).step_by(LINE) {
            // SAFETY: the processor has the instruction, a line lies within one mapped page, and
            // no byte changes.
            unsafe {
                match self.0 {
                    LineFlush::Clwb => asm!("clwb [{}]", in(reg) line, options(nostack)),
                    LineFlush::Clflushopt => {
                        asm!("clflushopt [{}]", in(reg) line, options(nostack))
                    }
                    _ => asm!("clflush [{}]", in(reg) line, options(nostack)),
                }
            }
        }
    }

    #[inline]
    pub(super) fn fence(&self) {
        // SAFETY: every x86-64 processor has it, and it only waits.
        unsafe { asm!("sfence", options(nostack, preserves_flags)) }
    }
}
