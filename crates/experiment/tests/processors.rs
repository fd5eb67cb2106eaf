//! Which values a point gets from a processor file, and how a data sheet's figures follow each other.

use flushlab_experiment::{Library, Options, Study};
use flushlab_measure::InputError;
use flushlab_settings::{Key, Kind, Provenance};

const MESH: &str = "[cpu]\ncores_per_socket = 20\nghz = 2\nall_core_ghz = 3\nturbo_ghz = 4\n\
                    l3_size = '40MiB'\npause = { value = '40ns', sourced = 'a manual' }\n\
                    [memory]\nlocal_latency = '80ns'";
const CHIPLETS: &str = "[cpu]\ncores_per_socket = 64\ncores_per_l3 = 8\nghz = 3\n\
                        l3_size = '256MiB'\npause = '20ns'";
const SERVER: &str = "[cpu]\nmodel = 'mesh'\ncores_per_socket = 10\nghz = 2.5\nturbo_ghz = 4.5\n\
                      l3_size = '30MiB'\npause = '45ns'";

/// The one point of a machine with this text, beside a processor file `own`.
fn study(machine: &str, own: &str, base: &str) -> Result<Study, InputError> {
    let keys = [
        ("cpu.cores_per_socket", Kind::Count, "4", None),
        ("cpu.cores_per_l3", Kind::Count, "auto", None),
        ("cpu.ghz", Kind::Number, "3", None),
        ("cpu.all_core_ghz", Kind::Number, "auto", None),
        ("cpu.turbo_ghz", Kind::Number, "auto", Some(("0.1", "20"))),
        ("cpu.l3_size", Kind::Size, "32MiB", None),
        ("cpu.pause", Kind::Time, "1ns", None),
        ("memory.local_latency", Kind::Time, "1ns", None),
        ("memory.size", Kind::Size, "1GiB", None),
    ];
    let keys = keys.map(|(name, kind, default, limits)| {
        Key::new(format!("hardware.{name}"), "", (kind, default == "auto"), default, limits)
    });
    let files = [
        ("machines/processors/mesh.toml", MESH),
        ("machines/processors/chiplets.toml", CHIPLETS),
        ("machines/processors/own.toml", own),
        ("machines/server.toml", SERVER),
        ("machines/mine.toml", machine),
    ];
    let files = files.map(|(name, text)| (name.to_owned(), text.to_owned()));
    let text = format!("machine = 'mine'\n[base.hardware.cpu]\n{base}");
    let library = Library::new(keys.into(), Vec::new(), files.into());
    library.study_of_text("trial.toml", &text, &Options::default())
}

/// The values of some `hardware.cpu` keys.
fn cpu(machine: &str, base: &str, keys: &str) -> String {
    let study = study(machine, "", base).unwrap();
    let value = |key| study.points.list[0].get(&format!("hardware.cpu.{key}")).unwrap();
    Vec::from_iter(keys.split(' ').map(|key| value(key).value.to_string())).join(" ")
}

const CLOCKS: &str = "ghz all_core_ghz turbo_ghz";
const CACHES: &str = "cores_per_socket cores_per_l3 l3_size";

#[test]
fn a_model_supplies_what_the_machine_leaves_out() {
    assert_eq!(cpu("", "", "pause turbo_ghz"), "1ns auto");
    assert_eq!(cpu("cpu.model = 'mesh'", "", "pause cores_per_socket"), "40ns 20");
    assert_eq!(cpu("extends = 'server'", "", "pause turbo_ghz"), "45ns 4.5");
    let study = study("cpu.model = 'mesh'", "", "").unwrap();
    let point = &study.points.list[0];
    assert_eq!(point.get("hardware.cpu.pause").unwrap().provenance, Provenance::Sourced);
    assert_eq!(point.get("hardware.memory.local_latency").unwrap().value.to_string(), "80ns");
    assert!(study.inputs.keys().any(|name| name.ends_with("processors/mesh.toml")));
}

#[test]
fn another_model_replaces_the_processor_but_keeps_the_counts() {
    let child = "extends = 'server'\ncpu.model = 'chiplets'";
    assert_eq!(cpu(child, "", CLOCKS), "3 auto auto");
    assert_eq!(cpu(child, "", CACHES), "10 8 64MiB");
    assert_eq!(cpu("extends = 'server'", "model = 'chiplets'", "pause"), "20ns");
    assert_eq!(cpu("extends = 'server'", "model = 'mesh'", "pause ghz"), "45ns 2.5");
}

#[test]
fn weaker_clocks_keep_their_ratio_to_the_base_clock() {
    assert_eq!(cpu("extends = 'server'", "", CLOCKS), "2.5 3.75 4.5");
    assert_eq!(cpu("extends = 'server'\ncpu.ghz = 5", "", CLOCKS), "5 7.5 9");
    assert_eq!(cpu("extends = 'server'", "ghz = 12", CLOCKS), "12 18 20");
    assert_eq!(cpu("extends = 'server'", "ghz = 3\nturbo_ghz = 3.5", CLOCKS), "3 3.5 3.5");
    assert_eq!(cpu("extends = 'server'", "all_core_ghz = 5", CLOCKS), "2.5 5 5");
}

#[test]
fn a_weaker_cache_follows_the_cores() {
    assert_eq!(cpu("extends = 'server'", "cores_per_socket = 20", CACHES), "20 auto 60MiB");
    let whole = "extends = 'server'\ncpu.cores_per_l3 = 10";
    assert_eq!(cpu(whole, "cores_per_socket = 20", CACHES), "20 20 60MiB");
    let chiplets = "cpu.model = 'chiplets'";
    assert_eq!(cpu(chiplets, "cores_per_socket = 96", CACHES), "96 8 384MiB");
    assert_eq!(cpu(chiplets, "cores_per_socket = 4", CACHES), "4 4 32MiB");
    assert_eq!(cpu(chiplets, "cores_per_socket = 48\ncores_per_l3 = 6", CACHES), "48 6 256MiB");
    assert_eq!(cpu(chiplets, "cores_per_socket = 16\nl3_size = '1GiB'", CACHES), "16 8 1GiB");
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    for (model, own, cause) in [
        ("own", "memory.size = '2GiB'", "cannot set `hardware.memory.size`"),
        ("own", "cpu.model = 'mesh'", "cannot name another model"),
        ("own", "[kernel]\nguest = true", "a processor file has no `kernel`"),
        ("mash", "", "there is no processor or file called `mash`"),
        ("server", "", "`server` is a bundled machine, and no processor"),
    ] {
        let error = study(&format!("cpu.model = '{model}'"), own, "").unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
