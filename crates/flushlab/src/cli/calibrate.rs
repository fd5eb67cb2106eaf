//! `calibrate`: a machine file, measured from this host.

use std::fmt::Write as _;
use std::fs;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use clap::Args;
use flushlab_calibrate::{Calibrated, Calibration, CalibrationError};
use flushlab_measure::InputError;
use serde_json::json;

use super::console::{Progress, print, say};
use super::{Failure, interrupt};

#[derive(Args)]
pub(super) struct Calibrate {
    /// A folder on the filesystem to measure (default: the current one)
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// The machine file to write; one that calibrate wrote earlier is kept under another name
    #[arg(long, value_name = "FILE", default_value = "this-host.toml")]
    out: PathBuf,
    /// Take a second or two, for a rough result
    #[arg(long)]
    quick: bool,
    /// Print the timings as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn calibrate(arguments: &Calibrate) -> Result<(), Failure> {
    let Calibrate { scratch, out, quick, json } = arguments;
    let unfit = |error: io::Error| {
        InputError::new(
            format!("--out {}", out.display()),
            format!("cannot write the machine: {error}"),
        )
        .with_help("name a new file with --out")
    };
    let mut calibration = start(scratch.as_deref(), *quick)?;
    drop(stage(out).map_err(unfit)?);
    interrupt::install();
    let calibrated = finish(&mut calibration, *quick)?;
    let save = || {
        let mut file = stage(out)?;
        file.write_all(calibrated.text.as_bytes())?;
        file.as_file().sync_all()?;
        if out.exists() {
            let earlier = set_aside(out)?;
            let (out, earlier) = (out.display(), earlier.display());
            say(format_args!("The calibration that was in {out} is now in {earlier}."));
        }
        file.persist(out).map(drop).map_err(io::Error::from)
    };
    let saved = interrupt::uninterrupted(save);
    print(if *json { to_json(&calibrated, out) } else { to_table(&calibrated) })?;
    saved.map_err(|error| Failure::Run(vec![unfit(error).to_string()]))?;
    say(format_args!("The machine is in {}; name it with --machine.", out.display()));
    Ok(())
}

/// Makes the scratch directory if need be, and checks it.
pub(super) fn start(scratch: Option<&Path>, quick: bool) -> Result<Calibration, InputError> {
    let scratch = scratch.unwrap_or(Path::new("."));
    let made = fs::create_dir_all(scratch).map_err(CalibrationError::from);
    made.and_then(|()| Calibration::new(scratch, quick)).map_err(|error| {
        InputError::new(format!("--scratch {}", scratch.display()), error.to_string())
            .with_help("name a writable folder on the filesystem that you want to measure")
    })
}

pub(super) fn rounds(quick: bool) -> u64 {
    if quick { 1 } else { Calibration::ROUNDS }
}

/// Runs the rounds that are still to do, and derives the machine.
pub(super) fn finish(calibration: &mut Calibration, quick: bool) -> Result<Calibrated, Failure> {
    let failed = |error| Failure::Run(vec![format!("cannot calibrate: {error}")]);
    let left = rounds(quick).saturating_sub(calibration.rounds());
    let progress = (left > 0).then(|| Progress::start("calibration", left));
    for _ in 0..left {
        interrupt::uninterrupted(|| calibration.round()).map_err(failed)?;
        progress.iter().for_each(Progress::advance);
    }
    drop(progress);
    let calibrated = calibration.finish().map_err(failed)?;
    calibrated.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    Ok(calibrated)
}

/// A temporary file beside `out`, unless `out` is somebody else's.
fn stage(out: &Path) -> io::Result<tempfile::NamedTempFile> {
    let is_ours = || fs::read_to_string(out).is_ok_and(|text| Calibrated::is_unedited(&text));
    if out.symlink_metadata().is_ok_and(|found| !found.is_file() || !is_ours()) {
        return Err(io::Error::other("it is there, and is not as calibrate wrote it"));
    }
    let folder = out.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))
}

/// Copies `host.toml` to the first free name of the form `host.earlier-N.toml`.
fn set_aside(out: &Path) -> io::Result<PathBuf> {
    let mut names = (1_u64..).map(|number| out.with_extension(format!("earlier-{number}.toml")));
    let earlier = names.find(|name| name.symlink_metadata().is_err()).expect("a number is free");
    let mut copy = fs::File::create_new(&earlier)?;
    copy.write_all(&fs::read(out)?)?;
    copy.sync_all()?;
    Ok(earlier)
}

fn to_table(calibrated: &Calibrated) -> String {
    let mut text = "Measured over the rounds, and simulated on the new machine, in µs\n".to_owned();
    _ = writeln!(text, "{:>10}{:>10}{:>10}{:>11}", "mean", "lowest", "highest", "simulated");
    let micros = |nanos: f64| format!("{:.*}", if nanos < 1e4 { 3 } else { 1 }, nanos / 1e3);
    for timing in &calibrated.timings {
        let [mean, low, high] =
            [timing.nanos, timing.lowest_nanos, timing.highest_nanos].map(micros);
        let simulated = timing.simulated_nanos.map(micros).unwrap_or_default();
        _ = writeln!(text, "{mean:>10}{low:>10}{high:>10}{simulated:>11}  {}", timing.name);
    }
    text
}

fn to_json(calibrated: &Calibrated, out: &Path) -> String {
    let timings = calibrated.timings.iter().map(|timing| {
        json!({
            "name": timing.name,
            "measured_ns": timing.nanos.round(),
            "lowest_ns": timing.lowest_nanos.round(),
            "highest_ns": timing.highest_nanos.round(),
            "simulated_ns": timing.simulated_nanos.map(f64::round),
        })
    });
    let (machine, timings) = (out.display().to_string(), Vec::from_iter(timings));
    let all = json!({"format": 1, "machine": machine, "timings": timings, "warnings": calibrated.warnings});
    format!("{all:#}\n")
}
