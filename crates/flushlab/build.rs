//! `include_dir!` does not tell Cargo what it read, so an edited experiment would go unnoticed.

fn main() {
    println!("cargo::rerun-if-changed=experiments/");
}
