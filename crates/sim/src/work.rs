//! What a core of its own takes for work that real code declares.

use flushlab_numa::CpuConfig;
use flushlab_platform::{Compressor, Nanos, Work};
use flushlab_settings::{CostFile, section};

static COSTS: CostFile = CostFile::new(include_str!("../costs.toml"));

section! {
    pub(crate) struct Build in "cost.build" {
        /// How many times longer all of PostgreSQL's own code takes than in an optimised build, as with
        /// `-O0` or `--enable-cassert`. That includes pgbench and pglz, and no library or kernel code.
        slowdown: f64 = COSTS, within "0.1" to "100";
    }
}

/// Nanoseconds for one unit of each kind, so that a charge needs no division.
pub(crate) struct WorkCosts {
    copied_byte: f64,
    checksummed_byte: f64,
    cycle: f64,
    build_slowdown: f64,
    /// The cycles of pglz, LZ4 and Zstandard for each byte of input and of output.
    compressors: [(f64, f64); 3],
}

impl WorkCosts {
    pub(crate) fn new(cpu: &CpuConfig, build_slowdown: f64) -> Self {
        Self {
            copied_byte: 1e9 / cpu.copy_bandwidth.0 as f64,
            checksummed_byte: 1e9 / cpu.checksum_bandwidth.0 as f64,
            cycle: 1.0 / cpu.ghz,
            build_slowdown,
            compressors: [
                (cpu.pglz_input_cycles * build_slowdown, cpu.pglz_output_cycles * build_slowdown),
                (cpu.lz4_input_cycles, cpu.lz4_output_cycles),
                (cpu.zstd_input_cycles, cpu.zstd_output_cycles),
            ],
        }
    }

    /// The `cycle` is the present one's length, against the base clock's.
    #[inline(always)]
    pub(crate) fn of(&self, work: Work, cycle: f64) -> Nanos {
        match work {
            Work::Copy(bytes) | Work::ColdCopy(bytes) => {
                Nanos(bytes as u64).scaled(self.copied_byte)
            }
            Work::Checksum(bytes) => Nanos(bytes as u64).scaled(self.checksummed_byte),
            Work::Cycles(cycles) => {
                Nanos(cycles.into()).scaled(self.cycle * cycle * self.build_slowdown)
            }
            Work::Compress { compressor, input, output } => {
                self.compressing(compressor, input, output).scaled(cycle)
            }
            _ => unreachable!("the simulator has no cost for {work:?}"),
        }
    }

    fn compressing(&self, compressor: Compressor, input: usize, output: usize) -> Nanos {
        let (per_input, per_output) = match compressor {
            Compressor::Pglz => self.compressors[0],
            Compressor::Lz4 => self.compressors[1],
            Compressor::Zstd => self.compressors[2],
            _ => unreachable!("the simulator has no cost for {compressor:?}"),
        };
        Nanos((per_input * input as f64 + per_output * output as f64) as u64).scaled(self.cycle)
    }
}
