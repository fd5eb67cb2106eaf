//! `include_dir!` does not tell Cargo what it read, so an edited lesson or page would go unnoticed.

fn main() {
    println!("cargo::rerun-if-changed=lessons/");
    println!("cargo::rerun-if-changed=page/");
}
