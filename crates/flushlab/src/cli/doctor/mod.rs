//! `doctor`: what this host supports, and why not.
//!
//! It asks the targets that a run would ask, so the two cannot disagree.

mod checks;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use flushlab_measure::InputError;
use flushlab_native::Host;
use serde_json::json;

use super::console::print;
use super::{Failure, interrupt};
use crate::Registry;

#[derive(Args)]
pub(super) struct Doctor {
    /// The folder on whose filesystem the I/O paths are tried
    #[arg(long, value_name = "DIR", default_value = ".")]
    scratch: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Whether one thing works here.
struct Finding {
    name: String,
    status: Status,
    /// The reason and the remedy, or what else there is to know.
    detail: String,
}

#[derive(Clone, Copy)]
enum Status {
    Yes,
    /// It runs, but its numbers may not mean what they seem to.
    Warning,
    No,
}

impl Status {
    fn name(self) -> &'static str {
        match self {
            Self::Yes => "yes",
            Self::Warning => "warning",
            Self::No => "no",
        }
    }
}

type Section = (&'static str, Vec<Finding>);

pub(super) fn doctor(
    registry: &Registry,
    Doctor { scratch, json }: &Doctor,
) -> Result<(), Failure> {
    let host = Host::inspect(scratch).map_err(|error| {
        InputError::new("--scratch", error.to_string())
            .with_help("name a writable folder on the filesystem that you want to measure")
    })?;
    interrupt::install();
    let facts = registry.native_target(scratch, None).host();
    let sections = interrupt::uninterrupted(|| {
        [
            ("Measuring", checks::measuring(&host)),
            ("I/O paths", checks::paths(registry, scratch)),
            ("NVMe controllers", checks::controllers()),
            ("Programs", vec![checks::postgres(registry, scratch), checks::slurm()]),
        ]
    });
    print(if *json { as_json(&facts, &sections) } else { as_text(&facts, &sections) })
}

fn as_json(facts: &BTreeMap<String, String>, sections: &[Section]) -> String {
    let checks = sections.iter().flat_map(|(section, findings)| {
        findings.iter().map(move |Finding { name, status, detail }| {
            json!({ "section": section, "name": name, "status": status.name(), "detail": detail })
        })
    });
    format!("{:#}\n", json!({ "format": 1, "host": facts, "checks": Vec::from_iter(checks) }))
}

fn as_text(facts: &BTreeMap<String, String>, sections: &[Section]) -> String {
    let mut lines = vec!["This host".to_owned()];
    lines.extend(facts.iter().map(|(name, fact)| format!("  {name:20}{fact}")));
    for (section, findings) in sections {
        lines.push(format!("\n{section}"));
        for Finding { name, status, detail } in findings {
            lines.push(format!("  {:9}{name}", status.name()));
            lines.extend((!detail.is_empty()).then(|| format!("{:13}{detail}", "")));
        }
    }
    lines.join("\n") + "\n"
}
