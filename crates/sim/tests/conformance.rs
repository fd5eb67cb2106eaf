//! The platform's conformance suite, on the default simulated machine.

use flushlab_platform::conformance::{Backing, Runner};
use flushlab_platform::{Platform, Volumes};
use flushlab_sim::{Machine, Sim, Simulation};

struct Simulated;

impl Runner<Sim> for Simulated {
    fn run<T: Send + 'static>(
        &self,
        seed: u64,
        body: impl FnOnce(Volumes<<Sim as Platform>::Directory>) -> T + Send + 'static,
    ) -> Result<T, String> {
        let outcome = Simulation::new(Machine::default()).seed(seed).run(body);
        outcome.result.map_err(|error| error.to_string())
    }

    fn backing(&self) -> Backing {
        Backing::Device
    }
}

flushlab_platform::conformance_tests!(Simulated);
