//! What the picture of the machine shows: its hardware threads, its devices and its busiest locks.

use flushlab_charts::{Gauge, GaugeGroup, MachineMap, Medium};
use flushlab_measure::{Measurement, RecordedPoint, ResourceKind};
use flushlab_platform::Nanos;
use flushlab_sim::probe::{Findings, Request};

use super::Views;

/// How many locks get a gauge, and how many threads.
const SHOWN: usize = 3;
/// One that is less busy gets none.
const LEAST_BUSY: f64 = 0.01;
const READING: &str = "Each square is a core, split into its hardware threads. A thread that spins or \
    polls counts as busy. A device with a request in flight may have room for more; its other gauges \
    are its limits.";

impl Views {
    pub(super) fn machine_map(
        &self,
        index: usize,
        findings: &Findings,
        title: String,
        circumstances: &str,
    ) -> Option<MachineMap> {
        let point = &self.report.outcomes[index];
        let run = point.measurements().next().filter(|_| findings.elapsed != Nanos::ZERO)?;
        let count = |key: &str| Some(self.record.setting(point, key)?.as_number()? as usize);
        let threads_per_core = count("hardware.cpu.threads_per_core")?;
        let per_socket = count("hardware.cpu.cores_per_socket")? * threads_per_core;
        let mut cpus = Vec::from_iter(findings.cpus.iter().map(|&time| share(findings, time)));
        cpus.resize(count("hardware.cpu.sockets")? * per_socket, 0.0);
        let software =
            [(ResourceKind::Lock, "Locks held"), (ResourceKind::Thread, "Single threads")];
        Some(MachineMap {
            title,
            caption: format!("{READING} {circumstances}"),
            medium: Medium::Screen,
            sockets: cpus.chunks(per_socket).map(<[f64]>::to_vec).collect(),
            threads_per_core,
            devices: self.devices(point, run, findings),
            software: software
                .into_iter()
                .filter_map(|(kind, name)| busiest(run, kind, name))
                .collect(),
        })
    }

    fn devices(
        &self,
        point: &RecordedPoint,
        run: &Measurement,
        findings: &Findings,
    ) -> Vec<GaugeGroup> {
        let roles: &[_] = match findings.devices.len() {
            1 => &[("WAL and data", "data_device")],
            _ => &[("Data", "data_device"), ("WAL", "wal_device")],
        };
        let device = |((role, key), demands): (&(&str, &str), &[Nanos; Request::LIMITS.len()])| {
            let model = self.record.setting(point, &format!("hardware.{key}.model"));
            let in_flight = run.metrics.get(&format!("{key}_busy"));
            let in_flight =
                in_flight.map(|&busy| Gauge { name: "A request in flight".into(), busy });
            let limits = Request::LIMITS.iter().zip(demands).map(|(limit, &time)| Gauge {
                name: format!("Limit: {limit}"),
                busy: share(findings, time),
            });
            let limits = limits.filter(|limit| limit.busy >= LEAST_BUSY);
            GaugeGroup {
                name: format!(
                    "{role} device: {}",
                    model.map(ToString::to_string).unwrap_or_default()
                ),
                gauges: in_flight.into_iter().chain(limits).collect(),
            }
        };
        roles.iter().zip(&findings.devices).rev().map(device).collect()
    }
}

fn busiest(run: &Measurement, kind: ResourceKind, name: &str) -> Option<GaugeGroup> {
    let own = run.resources.iter().filter(|one| one.kind == kind && one.busy >= LEAST_BUSY);
    let mut gauges =
        Vec::from_iter(own.map(|one| Gauge { name: one.name.clone(), busy: one.busy }));
    gauges.sort_by(|one, other| other.busy.total_cmp(&one.busy));
    gauges.truncate(SHOWN);
    (!gauges.is_empty()).then(|| GaugeGroup { name: name.to_owned(), gauges })
}

fn share(findings: &Findings, time: Nanos) -> f64 {
    (time.0 as f64 / findings.elapsed.0 as f64).min(1.0)
}
