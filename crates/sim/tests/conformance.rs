//! The platform's conformance suite, on the default simulated machine with each filesystem.

use flushlab_platform::conformance::{Backing, Runner};
use flushlab_platform::{Platform, Volumes};
use flushlab_settings::Settings;
use flushlab_sim::{Machine, Sim, Simulation};

/// Holds the filesystem's name.
struct Simulated(&'static str);

impl Runner<Sim> for Simulated {
    fn run<T: Send + 'static>(
        &self,
        seed: u64,
        body: impl FnOnce(Volumes<<Sim as Platform>::Directory>) -> T + Send + 'static,
    ) -> Result<T, String> {
        let mut settings = Settings::default();
        settings.set(&Machine::keys(), "hardware.filesystem.kind", self.0).unwrap();
        let outcome = Simulation::new(Machine::read(&settings).unwrap()).seed(seed).run(body);
        outcome.result.map_err(|error| error.to_string())
    }

    fn backing(&self) -> Backing {
        Backing::Device
    }
}

macro_rules! on_each {
    ($($kind:ident)*) => {$(
        mod $kind {
            use super::*;
            flushlab_platform::conformance_tests!(Simulated(stringify!($kind)));
        }
    )*};
}

on_each!(ext4 xfs btrfs zfs);
