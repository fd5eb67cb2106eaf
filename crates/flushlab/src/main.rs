//! The `flushlab` command, with the built-in strategies.

fn main() -> std::process::ExitCode {
    flushlab::main(flushlab::Registry::standard())
}
