//! Which bundled processor file stands for a processor, by the numbers that it reports.

use std::ops::RangeInclusive;

/// A processor as `lscpu` or `/proc/cpuinfo` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CpuIdentity<'a> {
    X86 {
        /// Such as `GenuineIntel`.
        vendor: &'a str,
        family: u32,
        model: u32,
        stepping: Option<u32>,
    },
    /// One of Arm's own cores, by its name (`Neoverse-N1`) or its part number (`0xd0c`).
    Arm(&'a str),
}

/// What the catalogue has for a processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessorMatch {
    /// A value of `hardware.cpu.model` that describes it.
    Exact(&'static str),
    /// The closest model, and what the processor really is.
    Nearest(&'static str, &'static str),
    /// Its family mixes performance and efficiency cores, which the simulator does not model.
    Hybrid,
    Unknown,
}

use ProcessorMatch::{Exact, Hybrid, Nearest, Unknown};

/// Models of Intel's family 6. Model 85 is told apart by its stepping.
const INTEL: [(&[u32], ProcessorMatch); 16] = [
    (&[26, 30, 31, 46], Nearest("westmere", "a Nehalem")),
    (&[37, 44], Nearest("westmere", "a Westmere with faster memory than the Xeon E7's")),
    (&[47], Exact("westmere")),
    (&[45], Exact("sandy-bridge")),
    (&[42, 58], Nearest("sandy-bridge", "a desktop's Sandy Bridge or Ivy Bridge")),
    (&[62], Nearest("sandy-bridge", "an Ivy Bridge")),
    (&[63], Exact("haswell")),
    (&[60, 61, 69, 70, 71], Nearest("haswell", "a desktop's Haswell or Broadwell")),
    (&[79, 86], Exact("broadwell")),
    (&[78, 94, 142, 158, 165, 166], Nearest("skylake", "a desktop's Skylake or a successor")),
    (&[106, 108], Exact("ice-lake")),
    (&[125, 126, 140, 141, 167], Nearest("ice-lake", "a desktop's Ice Lake or a successor")),
    (&[143], Exact("sapphire-rapids")),
    (&[207], Nearest("sapphire-rapids", "an Emerald Rapids")),
    (&[173, 174], Nearest("sapphire-rapids", "a Granite Rapids")),
    (&[138, 151, 154, 170, 172, 181, 183, 186, 189, 191, 197, 198, 204], Hybrid),
];

/// AMD's families and their models. The first entry that fits counts.
const AMD: [(u32, RangeInclusive<u32>, ProcessorMatch); 9] = [
    (23, 0x00..=0x2f, Nearest("zen2", "a Zen 1")),
    (23, 0x30..=0x3f, Exact("zen2")),
    (23, 0x40..=0xaf, Nearest("zen2", "a desktop's Zen 2")),
    (25, 0x00..=0x0f, Exact("zen3")),
    (25, 0x10..=0x1f, Exact("zen4")),
    (25, 0x20..=0x5f, Nearest("zen3", "a desktop's Zen 3")),
    (25, 0x60..=0x7f, Nearest("zen4", "a desktop's Zen 4")),
    (25, 0xa0..=0xaf, Nearest("zen4", "a Zen 4c")),
    (26, 0x00..=0x7f, Nearest("zen4", "a Zen 5")),
];

/// Arm's cores by name and part number. Several makers use each, so none is an exact match.
const ARM: [(&str, &str, ProcessorMatch); 5] = [
    ("Neoverse-N1", "0xd0c", Nearest("graviton2", "a Neoverse N1, whose maker is not reported")),
    ("Neoverse-V1", "0xd40", Nearest("graviton3", "a Neoverse V1, whose maker is not reported")),
    ("Neoverse-N2", "0xd49", Nearest("graviton3", "a Neoverse N2")),
    ("Neoverse-V2", "0xd4f", Nearest("graviton3", "a Neoverse V2")),
    ("Neoverse-V3", "0xd84", Nearest("graviton3", "a Neoverse V3")),
];

/// The bundled processor file for a processor.
pub fn processor_model(identity: CpuIdentity<'_>) -> ProcessorMatch {
    let found = match identity {
        CpuIdentity::X86 { vendor: "GenuineIntel", family: 6, model: 85, stepping } => {
            Some(match stepping {
                Some(..=4) => Exact("skylake"),
                Some(5..=7) => Exact("cascade-lake"),
                Some(_) => Nearest("cascade-lake", "a Cooper Lake"),
                None => Nearest("skylake", "a Skylake or a Cascade Lake"),
            })
        }
        CpuIdentity::X86 { vendor: "GenuineIntel", family: 6, model, .. } => {
            INTEL.iter().find(|(models, _)| models.contains(&model)).map(|entry| entry.1)
        }
        CpuIdentity::X86 { vendor: "AuthenticAMD", family, model, .. } => {
            let mut entries = AMD.iter();
            entries.find(|(own, models, _)| *own == family && models.contains(&model)).map(|e| e.2)
        }
        CpuIdentity::X86 { .. } => None,
        CpuIdentity::Arm(core) => {
            let is_named = |name: &str| name.eq_ignore_ascii_case(core);
            ARM.iter().find(|(name, part, _)| is_named(name) || is_named(part)).map(|e| e.2)
        }
    };
    found.unwrap_or(Unknown)
}
