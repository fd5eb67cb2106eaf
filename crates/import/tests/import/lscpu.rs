//! Machines from `lscpu`.

use flushlab_import::{CpuIdentity, Import, ProcessorMatch, processor_model};

use super::{details, fixture, import, refusal, sample, try_import, warnings};

const EPYC: &str = include_str!("../lscpu/epyc.txt");
const XEON: &str = include_str!("../lscpu/xeon-old.txt");
const GRAVITON: &str = include_str!("../lscpu/graviton.txt");
const GUEST: &str = include_str!("../lscpu/guest.json");

fn machine(import: &Import) -> toml::Table {
    import.machine().unwrap().parse().unwrap()
}

/// The model, the counts, the clocks and the caches. A `-` is absent, and a `?` marks an assumption.
fn cpu(text: &str) -> String {
    let machine = machine(&import(text));
    let keys = "model sockets cores_per_socket threads_per_core ghz turbo_ghz l2_size l3_size cores_per_l3";
    let values = keys.split(' ').map(|key| match machine["cpu"].get(key) {
        None => "-".to_owned(),
        Some(constant) => {
            let mark = if constant.get("assumed").is_some() { "?" } else { "" };
            constant["value"].to_string().replace('"', "") + mark
        }
    });
    Vec::from_iter(values).join(" ")
}

#[test]
fn each_layout_gives_the_data_sheet() {
    assert_eq!(cpu(EPYC), "zen4 2 96 2 2.4? 3.71 1MiB 384MiB 8");
    assert_eq!(cpu(XEON), "broadwell 2 8 2 2.1 3.0 256KiB 20MiB 8");
    assert_eq!(cpu(GRAVITON), "graviton3? 1 64 1 - - 1MiB 32MiB 64");
    assert_eq!(cpu(GUEST), "cascade-lake 1 8 2 2.5 - 1MiB 36608KiB 8");
    assert_eq!(machine(&import(GUEST))["kernel"]["guest"]["value"], true.into());
    assert!(!machine(&import(EPYC)).contains_key("kernel"));
}

#[test]
fn a_paste_gives_the_same_machine() {
    for text in [EPYC, XEON, GUEST] {
        let indented = String::from_iter(text.lines().map(|line| format!("    {line}\r\n")));
        assert_eq!(cpu(&format!("\u{feff}me@db:~$ lscpu\r\n{indented}me@db:~$ ")), cpu(text));
    }
    assert_eq!(cpu(&EPYC.replace('.', ",")), cpu(EPYC));
}

#[test]
fn what_lscpu_lacks_is_listed() {
    let import = import(XEON);
    let missing = details(&import)["machine"]["missing"].to_string();
    for key in ["cpu.all_core_ghz", "memory.size", "data_device.model", "wal_device.model"] {
        let texts = [&missing, &import.to_string(), import.machine().unwrap()];
        assert!(texts.iter().all(|text| text.contains(key)), "{key}");
    }
    assert!(!missing.contains("turbo"));
    // An old lscpu gives one core complex's cache, and not how many there are.
    let uncounted = EPYC.replace("768 MiB (24 instances)", "32768K");
    assert!(cpu(&uncounted).ends_with("1MiB - -"));
}

#[test]
fn every_approximation_is_stated() {
    let turin = EPYC.replace("family:          25", "family: 26");
    let half_off = format!("{XEON}Off-line CPU(s) list: 4-7,12-15,20-23,28-31");
    let sub_numa = format!("{XEON}NUMA node2 CPU(s): 1\nNUMA node3 CPU(s): 2");
    let virtual_sockets =
        GUEST.replace("\"8\"", "\"1\"").replace("t(s):\", \"data\": \"1", "t(s):\", \"data\": \"8");
    for (text, start, warning) in [
        (turin, "zen4? 2 96 2", "nearest to a Zen 5"),
        (half_off, "broadwell 2 4? 2", "16 processors are offline"),
        (sub_numa, "broadwell 2 8 2", "Sub-NUMA nodes are not modelled"),
        (virtual_sockets, "cascade-lake 1? 8? 2", "reports 8 sockets"),
    ] {
        assert!(cpu(&text).starts_with(start), "{}", cpu(&text));
        assert!(warnings(&import(&text)).contains(warning), "{warning}");
    }
}

#[test]
fn what_cannot_be_modelled_or_read_is_refused_with_its_cause() {
    for (text, cause) in [
        (XEON.replace(" 79", " 183"), "is hybrid"),
        (format!("{GRAVITON}Model name: Cortex-A55"), "hybrid processor (Cortex-A55 and"),
        (XEON.replace(" 32\n", " 24\n"), "run.txt:4: 24 processors are online"),
        (XEON.replace(" 79", " 250"), "family 6, model 250"),
        (XEON.replace("Thread(s) per core", "Thread(s) pro Kern"), "LC_ALL=C"),
        (XEON.replace("socket:    8", "socket: 0"), "run.txt:7: `Core(s) per socket` is `0`"),
        (XEON.replace("20480K", "large"), "not a cache's size"),
        (XEON.repeat(2), "run.txt:26: a second output"),
        (GUEST[..400].to_owned(), "not lscpu's JSON"),
    ] {
        assert!(refusal(&text).contains(cause), "{cause}: {}", refusal(&text));
    }
}

#[test]
fn other_output_may_come_with_it() {
    let files = [("cpu.txt", XEON.to_owned()), ("disk.txt", sample("pg18/pg_test_fsync.txt"))];
    let both = machine(&try_import(&files, |_| ()).unwrap());
    assert!(both["wal_device"].get("write_latency").is_some() && both.contains_key("cpu"));
    assert!(!both.contains_key("extends"));

    let mail = import(XEON.replace(" 79", " 250") + &sample("pg18/plain.txt"));
    assert_eq!((mail.record().points.len(), mail.machine()), (1, None));
    assert!(warnings(&mail).contains("lscpu's output is left out"));
}

#[test]
fn every_model_that_is_chosen_is_bundled() {
    let families = [("GenuineIntel", 6), ("AuthenticAMD", 23), ("AuthenticAMD", 25)];
    let x86 = families.into_iter().flat_map(|(vendor, family)| {
        (0..256).map(move |model| CpuIdentity::X86 { vendor, family, model, stepping: Some(7) })
    });
    let mut models = std::collections::BTreeSet::new();
    for identity in x86.chain(["0xd0c", "neoverse-v1"].map(CpuIdentity::Arm)) {
        if let ProcessorMatch::Exact(model) | ProcessorMatch::Nearest(model, _) =
            processor_model(identity)
        {
            models.insert(format!("{model}.toml"));
        }
    }
    let files = std::fs::read_dir(fixture("../../../experiments/machines/processors")).unwrap();
    assert_eq!(
        models,
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect()
    );
}
