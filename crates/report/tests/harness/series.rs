//! Runs over time: their figures, their table and their warnings.

use flushlab_lab::Plan;
use flushlab_measure::{
    Checkpoint, Control, Measurement, Prepared, Refusal, RunResult, Sample, Source, Target,
};
use flushlab_report::Report;
use flushlab_settings::{Section, Settings};

use crate::mock::{Bench, Mock, TWO_PATHS, Workload};

/// Ten minutes. There is a checkpoint unless the scale is 1, and a warning at 50 clients.
struct Long;

impl Target for Long {
    fn source(&self) -> Source {
        Source::Sim
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        Mock(Source::Sim).prepare(settings)
    }

    fn run(&self, settings: &Settings, _: u64, _: &Control) -> RunResult {
        let (workload, mut run) = (Workload::read(settings), Measurement::default());
        for minute in 1..=10 {
            let values =
                [("tps".into(), 900.0), ("dirty_bytes".into(), 3.0 * 2_f64.powi(30))].into();
            run.series.push(Sample { time_s: f64::from(minute * 60), values });
        }
        let mut checkpoint = Checkpoint::default();
        (checkpoint.start_s, checkpoint.end_s) = (Some(90.0), Some(330.0));
        run.checkpoints.extend((workload.scale > 1).then_some(checkpoint));
        run.warnings.extend((workload.clients == 50).then(|| "Too few.".into()));
        run.extrapolated = true;
        Ok(run)
    }
}

fn save(experiment: &str) -> (Bench, Vec<String>) {
    let bench = Bench::new(experiment);
    let plan = Plan::new(bench.study("test.toml", "").unwrap(), &Long).unwrap();
    let folder = flushlab_report::folder_for_plan(&bench.path("out"), &plan).unwrap();
    let saved = flushlab_report::save(&folder, &Report::new(plan.run(&Long, 1, &|| ()))).unwrap();
    (bench, saved.warnings().to_vec())
}

#[test]
fn a_few_points_are_drawn_over_time_in_fitting_units() {
    let (bench, warnings) = save(TWO_PATHS);
    let figure = bench.read("out/over-time.csv");
    let line = "10 clients,slow,simulated,\"Time (min); run shrunk 4×, the rest extrapolated\"";
    for row in ["10,Throughput (tps),900", "1.5,start,", "5.5,end,"] {
        assert!(figure.contains(&format!("{line},{row}")), "{figure}");
    }
    assert!(figure.contains(",10,Dirty data (GiB),3,"));
    let table = bench.read("out/series.csv");
    assert!(
        table.contains(",120,3221225472,900,90,\n") && table.contains(",360,3221225472,900,,330\n")
    );

    let warning =
        "Too few. (At workload.clients=50 variant=fast; workload.clients=50 variant=slow.)";
    assert_eq!(warnings, [warning]);
    assert!(bench.read("out/over-time.caption.txt").contains("Too few (2 of 6 points)."));
    assert!(bench.read("out/index.html").contains("Too few."));
}

#[test]
fn a_large_sweep_gets_one_figure_or_none_unless_it_asks() {
    let sweep = "[sweep]\nworkload.clients = [1, 2, 3, 4]\n";
    let (bench, _) = save(sweep);
    assert!(bench.read("out/over-time.caption.txt").contains("the last of 4 combinations"));
    let (bench, _) = save(&format!("{sweep}[base]\nworkload.scale = 1"));
    assert!(!bench.path("out/over-time.csv").exists());
    let (bench, _) =
        save(&format!("{sweep}[[figures]]\nkind = 'series'\nmetrics = ['tps', 'fpi_per_txn']"));
    assert!((1..=4).all(|clients| bench.path(&format!("out/over-time-{clients}.png")).exists()));
}

#[test]
fn a_metric_without_a_series_is_refused() {
    let error = Bench::new("[[figures]]\nkind = 'series'\nmetric = 'tps_cv'").error("");
    assert!(error.contains("tps_cv is not measured over time") && error.contains("dirty_bytes"));
}

#[test]
fn a_zoomed_axis_spans_the_data() {
    let drawn = |zoom| {
        let figure = format!("[[figures]]\nname = 'it'\nkind = 'series'\nzoom_y = {zoom}");
        save(&format!("{TWO_PATHS}\n{figure}")).0.read("out/it.svg")
    };
    // Throughput stays at 900, so only a zoomed axis has room for a tick at 950 or a round step near it.
    let has_fine_tick = |svg: String| {
        ["950", "920"].iter().any(|tick| {
            svg.lines().any(|line| line.trim() == *tick || line.contains(&format!(">{tick}<")))
        })
    };
    assert!(has_fine_tick(drawn(true)) && !has_fine_tick(drawn(false)));
}
