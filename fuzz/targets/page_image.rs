//! Any bytes give one page or none, through any decompressor, in little memory.

#![no_main]

use std::sync::LazyLock;

use flushlab_engine::fuzzing::{restore_image, sample_images};

static INTACT: LazyLock<Vec<Vec<u8>>> = LazyLock::new(sample_images);

// Bytes from nowhere seldom get far into a decompressor, so most inputs damage a real image.
libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(u16, u8)>, &[u8])| {
    let (sample, changes, raw) = input;
    let mut image =
        INTACT.get(usize::from(sample) % (INTACT.len() + 1)).map_or(raw, Vec::as_slice).to_vec();
    for (at, byte) in changes {
        if let Some(at) = usize::from(at).checked_rem(image.len()) {
            image[at] = byte;
        }
    }
    let memory = allocation_counter::measure(|| _ = std::hint::black_box(restore_image(&image)));
    assert!(memory.bytes_max <= 64 << 10, "{memory:?}");
});
