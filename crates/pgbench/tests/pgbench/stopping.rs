//! A whole server is stopped at any moment, with its locks held, and unwinds.

use flushlab_engine::Strategies;
use flushlab_platform::Nanos;
use flushlab_sim::{Sim, SimError};
use flushlab_wal::Reader;

use crate::{hardware, job, settings, simulation};

#[test]
fn a_power_cut_under_load_unwinds_and_leaves_a_readable_log() {
    for (step, path) in (0..12).zip(["fdatasync", "mmap"].into_iter().cycle()) {
        let text = format!(
            "workload.clients=16 run.shrink=1 wal.segment_size=1MiB checkpoint.min_wal_size=2MiB wal.io={path}"
        );
        let job = job::<Sim>(&text, hardware(&settings(&text)));
        let cut = Nanos::millis(60) + Nanos::micros(1237) * step;
        let outcome = simulation(&text).power_cut_at(cut).run(|volumes| job.run(volumes));
        assert_eq!(outcome.result.unwrap_err(), SimError::PowerCut);

        let settings = settings(&text);
        let reboot = simulation(&text).disks(outcome.disks).run(move |volumes| {
            let strategies = Strategies::<Sim>::built_in();
            let mut reader = Reader::open(&strategies.wal, volumes.wal, &settings, None).unwrap();
            std::iter::from_fn(|| reader.next_record().unwrap().map(drop)).count()
        });
        assert!(reboot.result.unwrap() > 100);
    }
}
