//! Work that the simulator only charges for: the clock rate, memory, copies, checksums and compressors.

use std::hint::black_box;

use flushlab_native::Native;
use flushlab_platform::{Join, Platform, Threads};

use super::{BLOCK, Bench, noise, timed};
use crate::readings::Reading::{self, Number, Time};
use crate::readings::{Readings, quantile};

pub(crate) const CYCLES: Reading = Time("1,000 dependent one-cycle instructions");
pub(crate) const COPY: Reading = Time("copying 8 KiB between buffers of 4 MiB");
pub(crate) const CHECKSUM: Reading = Time("CRC-32C over 8 KiB");
pub(crate) const LOCAL_LOAD: Reading = Time("a dependent load from 128 MiB of local memory");
pub(crate) const COLD_COPY: Reading = Time("copying 8 KiB between places in that memory");
pub(crate) const REMOTE_LOAD: Reading = Time("a dependent load from another socket's memory");

/// A compressor, with its time and its output for a page of rows and for a leaf of an index.
pub(crate) struct Compressor {
    pub name: &'static str,
    pub times: [Reading; 2],
    pub outputs: [Reading; 2],
    compress: fn(&[u8], &mut [u8]) -> Option<usize>,
}

pub(crate) const COMPRESSORS: [Compressor; 3] = [
    Compressor {
        name: "pglz",
        times: [Time("pglz on a page of rows"), Time("pglz on a leaf of keys")],
        outputs: [Number("pglz's bytes for rows"), Number("pglz's bytes for keys")],
        compress: |page, output| pglz::compress_into(page, output, &pglz::Strategy::DEFAULT),
    },
    Compressor {
        name: "lz4",
        times: [Time("lz4 on a page of rows"), Time("lz4 on a leaf of keys")],
        outputs: [Number("lz4's bytes for rows"), Number("lz4's bytes for keys")],
        compress: |page, output| lz4_flex::block::compress_into(page, output).ok(),
    },
    Compressor {
        name: "zstd",
        times: [Time("zstd on a page of rows"), Time("zstd on a leaf of keys")],
        outputs: [Number("zstd's bytes for rows"), Number("zstd's bytes for keys")],
        compress: |page, output| zstd::zstd_safe::compress(output, page, 3).ok(),
    },
];

/// The size of a compressor's input.
pub(crate) const PAGE_BYTES: f64 = BLOCK as f64;

pub(crate) fn measure(bench: &Bench) -> Readings {
    let bench = Bench { time: bench.time / 4, ..*bench };
    let everything = move || {
        let mut readings = Readings::from([(CYCLES, cycles(&bench))]);
        readings.extend(bytes(&bench));
        readings.extend(loads(&bench));
        COMPRESSORS.iter().for_each(|compressor| compressor.measure(&bench, &mut readings));
        readings
    };
    Native::spawn(bench.home(), everything).join()
}

/// The time of work that keeps many of a core's units busy, as a database's does.
pub(super) fn mixed_work<P: Platform>(bench: &Bench) -> f64 {
    let (page, mut output) = (leaf(1), vec![0; 2 * BLOCK]);
    median::<P>(bench, |_| _ = black_box((COMPRESSORS[1].compress)(&page, &mut output)))
}

fn median<P: Platform>(bench: &Bench, mut work: impl FnMut(usize)) -> f64 {
    let times: Vec<_> = bench.turns::<P>().map(|turn| timed::<P>(|| work(turn))).collect();
    quantile(&times, 0.5)
}

/// A rotation and an addition take a cycle each, and no compiler can shorten a chain of them.
fn cycles(bench: &Bench) -> f64 {
    const THOUSANDS: u32 = 40;
    let step = black_box(0x9e37_79b9_7f4a_7c15_u64);
    let chain = |turn| {
        let links = 0..THOUSANDS * 500;
        black_box(links.fold(turn as u64, |value, _| value.rotate_left(7).wrapping_add(step)));
    };
    median::<Native>(bench, chain) / f64::from(THOUSANDS)
}

fn bytes(bench: &Bench) -> [(Reading, f64); 2] {
    const BLOCKS: usize = 512;
    const BATCH: usize = 16;
    let source = noise::<Native>(BLOCK).repeat(BLOCKS);
    let mut target = source.clone();
    let copy = median::<Native>(bench, |turn| {
        for at in (turn * BATCH..(turn + 1) * BATCH).map(|block| block % BLOCKS * BLOCK) {
            black_box(&mut target[at..at + BLOCK]).copy_from_slice(&source[at..at + BLOCK]);
        }
    });
    let checksum = median::<Native>(bench, |_| {
        (0..BATCH).for_each(|_| _ = black_box(crc32c::crc32c(black_box(&source[..BLOCK]))));
    });
    [(COPY, copy / BATCH as f64), (CHECKSUM, checksum / BATCH as f64)]
}

/// Follows a cycle through more lines than a cache holds, which this thread has touched first.
fn loads(bench: &Bench) -> Readings {
    const WORDS_PER_LINE: usize = 16;
    const BATCH: u32 = 1000;
    let lines: usize = if bench.blocks() > 64 { 2 << 20 } else { 1 << 16 };
    let mut next = vec![0_u32; lines * WORDS_PER_LINE];
    for line in 0..lines {
        // A linear congruence with a full period, whose steps no prefetcher follows.
        next[line * WORDS_PER_LINE] =
            (line.wrapping_mul(1_664_525).wrapping_add(12_345) % lines) as u32;
    }
    let cold_copy = cold_copy(bench, &mut next.clone());
    let (bench, mut line) = (*bench, 0);
    let mut chase = move || {
        let batch =
            |_| (0..BATCH).for_each(|_| line = black_box(next[line as usize * WORDS_PER_LINE]));
        median::<Native>(&bench, batch) / f64::from(BATCH)
    };
    let mut readings = Readings::from([(LOCAL_LOAD, chase()), (COLD_COPY, cold_copy)]);
    readings
        .extend(bench.other_socket().map(|far| (REMOTE_LOAD, Native::spawn(far, chase).join())));
    readings
}

/// Copies blocks as a buffer pool's reads do, between places that no prefetcher foresees.
fn cold_copy(bench: &Bench, memory: &mut [u32]) -> f64 {
    const WORDS: usize = BLOCK / size_of::<u32>();
    let blocks = memory.len() / WORDS;
    let place = |step: usize| step * 7919 % blocks * WORDS;
    let copy = |turn| {
        let from = place(2 * turn);
        black_box(&mut *memory).copy_within(from..from + WORDS, place(2 * turn + 1));
    };
    median::<Native>(bench, copy)
}

impl Compressor {
    fn measure(&self, bench: &Bench, readings: &mut Readings) {
        /// One page over and over would teach the branch predictor every turn that it takes.
        const PAGES: u32 = 32;
        let mut output = vec![0; 2 * BLOCK];
        for (kind, make) in [rows, leaf].into_iter().enumerate() {
            let pages: Vec<_> = (0..PAGES).map(|number| make(1000 + 37 * number)).collect();
            let mut compress =
                |turn: usize| (self.compress)(&pages[turn % pages.len()], &mut output);
            let time = median::<Native>(bench, |turn| _ = black_box(compress(turn)));
            if let Some(size) = compress(0) {
                readings.extend([(self.times[kind], time), (self.outputs[kind], size as f64)]);
            }
        }
    }
}

/// Rows of 128 bytes, each a header, a key and blanks. It shrinks to about a tenth.
fn rows(number: u32) -> Vec<u8> {
    slotted(61, |slot| {
        let header = [731, 0, 15, number << 16, (4 << 16) | (slot + 1), 0x0018_0b02];
        let mut row: Vec<_> = header.into_iter().flat_map(u32::to_le_bytes).collect();
        row.extend([number * 61 + slot, 1, 0].into_iter().flat_map(u32::to_le_bytes));
        row.resize(121, b' ');
        row.resize(128, 0);
        row
    })
}

/// Rising keys, each with its row's address. It shrinks to about half.
fn leaf(number: u32) -> Vec<u8> {
    slotted(367, |slot| {
        let key = number * 367 + slot;
        let entry = [(key / 61) << 16, (16 << 16) | (key % 61 + 1), key, 0];
        entry.into_iter().flat_map(u32::to_le_bytes).collect()
    })
}

/// A page with a header and pointers from its start, and items from its end.
fn slotted(count: u32, item: impl Fn(u32) -> Vec<u8>) -> Vec<u8> {
    let (mut page, mut end) = (vec![0; BLOCK], BLOCK);
    for slot in 0..count {
        let item = item(slot);
        end -= item.len();
        page[end..][..item.len()].copy_from_slice(&item);
        let pointer = end as u32 | 1 << 15 | (item.len() as u32) << 17;
        page[24 + slot as usize * 4..][..4].copy_from_slice(&pointer.to_le_bytes());
    }
    page
}
