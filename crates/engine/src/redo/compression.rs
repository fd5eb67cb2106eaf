//! PostgreSQL's three compressors, at its settings.
//!
//! Each call starts afresh, as PostgreSQL's do, so the output depends on the input alone.

use flushlab_platform::Compressor;
use zstd::zstd_safe;

use crate::page::PAGE_SIZE;

/// Room for whatever any of them makes of a page. `lz4_flex` asks for the most.
pub(super) const LONGEST_OUTPUT: usize = lz4_flex::block::get_maximum_output_size(PAGE_SIZE);
const PGLZ: pglz::Strategy = pglz::Strategy::DEFAULT;
const ZSTD_LEVEL: i32 = 3;

/// What a compressor did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Attempt {
    /// It wrote this many bytes, which may be more than it read.
    Finished(usize),
    /// pglz stops when it can no longer save a quarter, and so after about this many bytes.
    Abandoned(usize),
}

impl Attempt {
    /// The bytes that it took time to write.
    pub(super) fn written(self) -> usize {
        let (Self::Finished(bytes) | Self::Abandoned(bytes)) = self;
        bytes
    }
}

/// Compresses at most a page.
pub(super) fn compress(
    compressor: Compressor,
    input: &[u8],
    output: &mut [u8; LONGEST_OUTPUT],
) -> Attempt {
    const FITS: &str = "the output has room for any page";
    match compressor {
        Compressor::Pglz => {
            let limit = input.len() * (100 - PGLZ.min_comp_rate as usize) / 100;
            pglz::compress_into(input, output, &PGLZ)
                .map_or(Attempt::Abandoned(limit), Attempt::Finished)
        }
        Compressor::Lz4 => {
            Attempt::Finished(lz4_flex::block::compress_into(input, output).expect(FITS))
        }
        Compressor::Zstd => {
            Attempt::Finished(zstd_safe::compress(&mut output[..], input, ZSTD_LEVEL).expect(FITS))
        }
        _ => unreachable!("no setting chooses {compressor:?}"),
    }
}

/// Gives `None` unless `input` fills `output` exactly. No size that `input` states is trusted, so
/// damaged bytes can't make it allocate.
pub(super) fn decompress(compressor: Compressor, input: &[u8], output: &mut [u8]) -> Option<()> {
    let written = match compressor {
        Compressor::Pglz => pglz::decompress_into(input, output, true),
        Compressor::Lz4 => lz4_flex::block::decompress_into(input, output).ok(),
        Compressor::Zstd => zstd_safe::decompress(output, input).ok(),
        _ => None,
    };
    (written? == output.len()).then_some(())
}
