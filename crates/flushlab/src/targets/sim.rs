//! Running a point on the machine that its settings describe.

use flushlab_engine::{Clock, Plan, Room, Strategies};
use flushlab_lab::{Measurement, Prepared, Refusal, Source, Target, disk_full};
use flushlab_settings::{SettingError, Settings};
use flushlab_sim::{Machine, Sim, Simulation, Statistics};

pub(crate) struct SimTarget(pub Strategies<Sim>);

impl SimTarget {
    fn plan(&self, settings: &Settings) -> Result<(Machine, Plan), SettingError> {
        self.0.check(settings)?;
        let machine = Machine::read(settings)?;
        let mut room = Room::new(Clock::Simulated);
        room.sockets = machine.sockets();
        room.cores_per_socket = machine.cores_per_socket();
        room.threads_per_core = machine.threads_per_core();
        room.ghz = machine.ghz();
        room.loaded_slowdown = machine.loaded_slowdown();
        room.durable_write = machine.durable_write();
        let plan = Plan::new(settings, room)?;
        let (pool, memory) = (plan.pool_size(), machine.memory());
        if pool >= memory / plan.shrink() {
            let cause = format!("the buffer pool does not fit in the machine's {memory} of memory");
            return Err(SettingError::new("buffers.size", cause));
        }
        Ok((machine, plan))
    }
}

impl Target for SimTarget {
    fn source(&self) -> Source {
        Source::Sim
    }

    fn prepare(&self, settings: &Settings) -> Result<Prepared, Refusal> {
        let (_, plan) = self.plan(settings).map_err(Refusal::Invalid)?;
        Ok(super::prepared(&plan, Vec::new()))
    }

    fn run(&self, settings: &Settings, seed: u64) -> Result<Measurement, String> {
        let (machine, plan) = self.plan(settings).map_err(|error| error.to_string())?;
        let (machine, strategies) = (machine.shrunk(plan.shrink()), self.0.clone());
        let simulation = Simulation::new(machine).seed(seed).reserve_memory(plan.pool_size());
        let outcome =
            simulation.run(move |volumes| flushlab_engine::run(plan, &strategies, volumes));
        let Statistics { data_device, wal_device, .. } = outcome.statistics;
        let ran_out = data_device.refusals + wal_device.refusals > 0;
        let explain = |reason: String| if ran_out { disk_full(&reason) } else { reason };
        let report = outcome.result.map_err(|error| explain(error.to_string()))?;
        let report = report.map_err(|error| explain(error.to_string()))?;
        let mut measurement = super::measurement(report, true);
        measurement.counters.insert("simulator_events".to_owned(), outcome.statistics.events);
        Ok(measurement)
    }

    fn metrics(&self) -> Vec<String> {
        flushlab_engine::metrics()
    }
}
