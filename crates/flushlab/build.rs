//! Lists the records that `src/bundled.rs` builds in, and tells Cargo what that file reads.

use std::path::Path;
use std::{env, fs, io};

const RECORD: &str = "record.json.zst";

fn main() -> io::Result<()> {
    // `include_dir!` does not tell Cargo what it read, so an edited experiment would go unnoticed.
    println!("cargo::rerun-if-changed=experiments/");
    println!("cargo::rerun-if-changed=figures/");
    let mut entries = Vec::new();
    for folder in fs::read_dir("figures")? {
        let folder = folder?;
        if folder.path().join(RECORD).is_file() {
            let name = folder.file_name().to_string_lossy().into_owned();
            let path = format!("/figures/{name}/{RECORD}");
            let bytes = format!("include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))");
            entries.push(format!("({name:?}, {bytes})"));
        }
    }
    entries.sort();
    let out = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(Path::new(&out).join("records.rs"), format!("&[{}]", entries.join(",\n")))
}
