//! What the runs that are left will take, by the target's estimates.

use std::fmt;

use serde::Serialize;

use super::Sweep;
use crate::pool::Capacity;

/// A rough guess, which never enters a result. It prints as sentences.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Forecast {
    /// The runs that are saved already.
    pub runs_saved: u64,
    /// The runs to do.
    pub runs_left: u64,
    /// Their time, one after another.
    pub serial_seconds: f64,
    /// The time until the last has ended.
    pub seconds: f64,
    /// The most runs at once.
    pub jobs: usize,
    /// The most memory that they hold together.
    pub memory_bytes: u64,
    /// The memory of the largest.
    pub largest_run_bytes: u64,
    /// Whether any waits for memory while a job is free.
    pub memory_bound: bool,
}

impl Sweep {
    /// Plays through the schedule that [`Sweep::run`] would follow.
    pub fn forecast(&self, capacity: Capacity) -> Forecast {
        let (tasks, capacity) = self.plan.schedule(self.left(), capacity);
        let runs_left = self.runs_left();
        let mut forecast =
            Forecast { runs_saved: self.runs() - runs_left, runs_left, ..Forecast::default() };
        // When each running task ends and what it holds, with the first to end last.
        let mut running: Vec<(f64, u64)> = Vec::new();
        let (mut now, mut held) = (0.0, 0);
        for task in tasks {
            let (seconds, bytes) = self.plan.cost(task);
            while running.len() >= capacity.jobs || !capacity.admits(held, bytes) {
                forecast.memory_bound |= running.len() < capacity.jobs;
                let Some((end, freed)) = running.pop() else { break };
                now = end;
                held -= freed;
            }
            let end = now + seconds;
            running.insert(running.partition_point(|(other, _)| *other > end), (end, bytes));
            held += bytes;
            forecast.serial_seconds += seconds;
            forecast.seconds = forecast.seconds.max(end);
            forecast.jobs = forecast.jobs.max(running.len());
            forecast.memory_bytes = forecast.memory_bytes.max(held);
            forecast.largest_run_bytes = forecast.largest_run_bytes.max(bytes);
        }
        forecast
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Runs: {} to do, {} saved already.", self.runs_left, self.runs_saved)?;
        if self.serial_seconds == 0.0 {
            return Ok(());
        }
        writeln!(
            f,
            "Estimated time: roughly {}, with {} at a time{}.",
            time(self.seconds),
            self.jobs,
            if self.memory_bound { " as memory allows" } else { "" },
        )?;
        if self.memory_bytes == 0 {
            return Ok(());
        }
        let [all, largest] = [self.memory_bytes, self.largest_run_bytes].map(size);
        writeln!(f, "Estimated memory: up to {all}, and {largest} for the largest run.")
    }
}

fn time(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{:.0} s", seconds.max(1.0)),
        90.0..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

fn size(bytes: u64) -> String {
    match bytes.div_ceil(1 << 20) {
        mib @ ..1024 => format!("{mib} MiB"),
        mib => format!("{:.1} GiB", mib as f64 / 1024.0),
    }
}
