//! The check of a real run for other load.

use flushlab_lab::Measurement;
use flushlab_native::LoadWatch;

/// It holds no figure, so that it is said once for all the points that it concerns.
pub(crate) const DISTURBED: &str = "Other programs, or a hypervisor's other guests, took this host's \
    processors during a run; other_load_percent in results.json says how much of one. Stop them, or \
    keep flushlab to idle processors with taskset, and run again.";

/// Carries out `run`, and adds what else ran meanwhile to its measurement.
pub(super) fn watched(
    run: impl FnOnce() -> Result<Measurement, String>,
) -> Result<Measurement, String> {
    let watch = LoadWatch::start();
    let mut measurement = run()?;
    if let Some(load) = watch.read() {
        let percent = (load.processors * 100.0).round() as u64;
        measurement.counters.insert("other_load_percent".to_owned(), percent);
        measurement.warnings.extend(load.is_disturbing.then(|| DISTURBED.to_owned()));
    }
    Ok(measurement)
}
