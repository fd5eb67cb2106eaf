//! A damaged log gives an error or a run of its own records, in little memory, and can be reopened.

#![no_main]

#[path = "../../crates/wal/tests/log/vandal.rs"]
mod vandal;

libfuzzer_sys::fuzz_target!(|input: (Vec<u16>, Vec<vandal::Damage>)| {
    vandal::survives(input.0, input.1);
});
