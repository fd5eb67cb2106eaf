//! The workload `io`: reading or writing blocks of one file, mapping or namespace, as fio does.
//!
//! There is no WAL and no database. A block is a transaction, and a client is a thread.

mod blocking;
mod blocks;
mod job;
mod queued;
mod sizing;
mod target;

use std::io;

use flushlab_measure::{Measurement, Prepared, Refusal, metrics};
use flushlab_platform::{Directory, Platform, Volumes};
use flushlab_settings::{Key, Section, Settings};
use job::{Api, Job, Operation};
use sizing::Sizing;
use target::Target;

use crate::clients::prepare_paced;
use crate::{Clients, Clock, Context, Hardware, Storage, Workload};

const BANDWIDTH: &str = "bandwidth_bytes_per_s";
const LATENCY: &str = "latency_mean_us";

/// The workload `io`.
pub struct Io;

impl Workload for Io {
    fn name(&self) -> &str {
        "io"
    }

    fn keys(&self) -> Vec<Key> {
        Job::keys()
    }

    fn metrics(&self) -> Vec<String> {
        vec![BANDWIDTH.to_owned(), LATENCY.to_owned()]
    }

    fn storage(&self) -> Storage {
        Storage::Files
    }

    fn prepare(&self, settings: &Settings, hardware: &Hardware) -> Result<Prepared, Refusal> {
        let job = Job::read(settings);
        job.check(settings)?;
        let sizing = Sizing::new(&job, settings, hardware);
        let mut prepared = prepare_paced(settings, hardware, sizing.pace)?;
        sizing.describe(&job, hardware, &mut prepared)?;
        prepared.only_writes_wal = job.operation == Operation::Write;
        Ok(prepared)
    }

    fn probe<P: Platform>(
        &self,
        volumes: &Volumes<P::Directory>,
        settings: &Settings,
        hardware: &Hardware,
    ) -> io::Result<Vec<String>> {
        let job = Job::read(settings);
        // A real controller is left alone until the run, which its user has confirmed.
        if job.api == Api::UserspaceNvme && hardware.clock == Clock::Real {
            return volumes.wal.check_controller(job.address()?).map(|()| Vec::new());
        }
        Target::<P>::probe(&job, &volumes.wal, Clients::read(settings).clients)
    }

    fn run<P: Platform>(&self, context: &Context<P>) -> io::Result<Measurement> {
        let (job, clients) = (Job::read(context.settings()), context.clients());
        let Sizing { pace, size, .. } = Sizing::new(&job, context.settings(), context.hardware());
        let target = Target::<P>::create(&job, &context.volumes().wal, size, clients)?;
        let block_size = job.block_size.0 as f64;
        let mut measurement = context.run_paced(pace, move |client| {
            let offsets = blocks::Offsets::new::<P>(&job, size, client.number(), clients);
            target.run(&job, offsets, client)
        })?;
        for (name, source, factor) in
            [(BANDWIDTH, metrics::DEFAULT, block_size), (LATENCY, "latency_mean_ms", 1e3)]
        {
            let value = measurement.metrics.get(source).map(|value| value * factor);
            measurement.metrics.extend(value.map(|value| (name.to_owned(), value)));
        }
        Ok(measurement)
    }
}
