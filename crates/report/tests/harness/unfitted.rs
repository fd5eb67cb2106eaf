//! `--unfitted`.

use crate::mock::Bench;

const EXPERIMENT: &str = r#"
machine = "child.toml"
base.workload.path = "slow"
base.workload.scale = { value = 5, fitted = "by eye" }
sweep.workload.clients = [10, 20, 50]
[[published]]
author = "A"
rows = [{ workload.clients = 10, tps = 100000 }, { workload.clients = 50, tps = 200000 }]
[[fit]]
key = "workload.cpu"
value = "50us"
min = "10us"
max = "1ms"
where = { workload.clients = 10 }
"#;

#[test]
fn fitted_values_fall_back_and_only_published_points_run() {
    let bench = Bench::new(EXPERIMENT);
    bench.write("parent.toml", "cpu.fault = { value = '2us', sourced = 'a data sheet' }");
    bench
        .write("child.toml", "extends = 'parent.toml'\ncpu.fault = { value = '5us', fitted = '' }");
    let fitted = bench.run_file("test.toml", "", 1).to_record();
    assert_eq!((fitted.points.len(), fitted.points[0].values("tps")[0].round()), (3, 100_000.0));

    let report = bench.run_file("test.toml", "--unfitted", 1);
    let record = report.to_record();
    let tps = Vec::from_iter(record.points.iter().map(|point| point.values("tps")[0].round()));
    assert_eq!(tps, [83_333.0, 250_000.0]);
    assert_eq!(record.settings["workload.scale"].to_string(), "1000");
    assert!(record.fits.is_empty() && record.inherited_fits.is_empty() && !record.points[0].fitted);
    assert!(report.to_string().contains("+25.0%") && record.command.contains(" --unfitted"));

    let folder = flushlab_report::folder_for_plan(&bench.path("out"), &report.plan).unwrap();
    flushlab_report::save(&folder, &report).unwrap();
    assert!(bench.read("out/errors.csv").starts_with("metric,rows,mean,worst\ntps,2,0.208"));
    assert_eq!(bench.run_file("out/results.json", "", 1).to_record().points, record.points);
}
