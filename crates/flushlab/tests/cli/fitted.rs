//! Every cost says where it comes from, and results name the fitted ones that they depend on.

use flushlab::Registry;
use flushlab::settings::{Kind, Value};

use super::Desk;

#[test]
fn every_cost_has_its_default_in_a_file_with_its_provenance() {
    let keys = Registry::standard().keys();
    let costs = Vec::from_iter(keys.iter().filter(|key| {
        let is_quantity = matches!(key.kind(), Kind::Time | Kind::Size | Kind::Number);
        let is_cost = key.name().starts_with("cost.")
            || key.name().contains("cpu_per_")
            || key.name().starts_with("hardware.") && is_quantity;
        is_cost && *key.default() != Value::Auto
    }));
    let unmarked = Vec::from_iter(costs.iter().filter(|key| key.origin().is_none()));
    assert!(costs.len() > 100 && unmarked.is_empty(), "{unmarked:?}");
}

#[test]
fn results_name_the_inherited_fits_that_have_an_effect() {
    let desk = Desk::new();
    let fitted = |settings: &str| {
        let run = "run = { transactions = 50, shrink = 1, repeats = 1 }";
        desk.write("one.toml", &format!("[base]\n{run}\n{settings}"));
        desk.expect(0, "run one.toml --out out");
        let results: serde_json::Value =
            serde_json::from_str(&desk.read("out/results.json")).unwrap();
        let fits = results["inherited_fits"].as_array().unwrap();
        let counted = format!("Depends on {} fitted constants", fits.len());
        assert!(desk.read("out/tps.caption.txt").contains(&counted));
        let line = |fit: &serde_json::Value| {
            format!("{} = {}: {}\n", fit["key"], fit["value"], fit["where"])
        };
        fits.iter().map(line).collect::<String>().replace('"', "")
    };
    let (executor, fault) = ("hardware.cpu.server_efficiency = ", "write_protect_fault = 2.04us");
    let plain = fitted("");
    assert!(plain.contains(executor) && plain.contains("wakeup_latency"), "{plain}");
    assert!(!plain.contains(fault) && !plain.contains("smt_slowdown"), "{plain}");

    let changed = fitted(
        "wal.io = 'mmap'\nhardware.cpu.threads_per_core = 2\n\
         workload.cpu_per_txn = { value = '80us', fitted = 'on our server' }",
    );
    // pgbench's own instructions still run at the fitted speed.
    for named in [executor, fault, "smt_slowdown = ", "cpu_per_txn = 80us: on our server"] {
        assert!(changed.contains(named), "{changed}");
    }
    let caption = desk.read("out/tps.caption.txt");
    assert!(
        caption.contains("1 of them this experiment's own: CPU time per transaction"),
        "{caption}"
    );
}
