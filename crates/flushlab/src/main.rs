//! The `flushlab` command, with the built-in strategies.

/// Its heap is in huge pages, which spares a simulation most page faults and TLB misses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    flushlab::main(flushlab::Registry::standard())
}
