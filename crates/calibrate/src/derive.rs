//! From timings to constants.
//!
//! A timing is a sum of many costs. Each constant has the one timing that it weighs most in, and gets
//! the value with which the same probe takes the same time in the simulator. So no formula here
//! repeats the models, and none can fall behind them.

use flushlab_settings::{Bytes, Nanos, Value};
use flushlab_sim::{Sim, Simulation};

use crate::constants::{Constants, three_digits};
use crate::probes::{
    Bench, Probe, code, faults, files, lines, processor, server, syncs, wakeups, working_sets,
};
use crate::readings::{Reading, Readings};

/// A constant, and the timing that decides it.
type Rule = (&'static str, Probe, Reading);

/// Roughly in an order in which each needs only those before it.
const RULES: &[Rule] = &[
    ("cpu.line_same_socket", Probe::Lines, lines::TO_CORE),
    ("cpu.line_other_socket", Probe::Lines, lines::TO_SOCKET),
    ("kernel.system_call", Probe::Calls, files::CALL),
    ("filesystem.name_call", Probe::Calls, files::NAME),
    ("kernel.wakeup_signal", Probe::Wakeups, wakeups::IDLE_CALL),
    ("kernel.context_switch", Probe::Wakeups, wakeups::RELAY),
    ("kernel.wakeup_latency", Probe::Wakeups, wakeups::LATENCY),
    ("kernel.page_table_entry", Probe::Faults, faults::POPULATE),
    ("kernel.mapping_call", Probe::Faults, faults::MAP),
    ("kernel.read_fault", Probe::Faults, faults::LOAD),
    ("kernel.write_protect_fault", Probe::Protection, faults::STORE),
    ("kernel.tlb_shootdown", Probe::Protection, faults::SHOOTDOWN),
    ("kernel.cache_page", Probe::Syncs, syncs::PAGE_WRITE),
    ("kernel.writeback_page", Probe::Syncs, syncs::PAGE_CPU),
    ("kernel.new_cache_page", Probe::NewBlocks, syncs::FILL),
    // The second is the closer, where the filesystem has direct writes.
    ("kernel.block_request", Probe::Reads, files::READ_CPU),
    ("kernel.block_request", Probe::Syncs, syncs::DIRECT_CPU),
    ("kernel.writeback_call", Probe::Syncs, syncs::OVERWRITE_CPU),
    ("kernel.write_protect_call", Probe::Protection, faults::SYNC_CPU),
    ("data_device.write_bandwidth", Probe::Syncs, syncs::MEGABYTE),
    ("data_device.write_latency", Probe::Syncs, syncs::DIRECT),
    ("data_device.flush_latency", Probe::Syncs, syncs::OVERWRITE),
    ("kernel.ring_request", Probe::Syncs, syncs::RING),
    ("filesystem.new_blocks_sync", Probe::NewBlocks, syncs::HOLE),
    ("data_device.read_bandwidth", Probe::Reads, files::MEGABYTE),
    ("data_device.read_latency", Probe::Reads, files::READ),
];

/// A later constant has a small part in an earlier one's timing, so the rules are applied again.
const PASSES: usize = 3;
/// A simulated timing may be this many times longer or shorter than the measured one.
const MISFIT: f64 = 1.5;

pub(crate) fn derive(constants: &mut Constants, readings: &Readings) -> Result<(), String> {
    take_as_read(constants, readings);
    compressors(constants, readings);
    server_code(constants, readings);
    cold_copy(constants, readings);
    // Means do not depend on it, and the simulator's few turns would be noisy with it.
    constants.assume("data_device.latency_spread", "0", "nothing was timed");
    let flushes = *constants.value("data_device.volatile_cache") == Value::Bool(true);
    for _ in 0..PASSES {
        for &(key, probe, reading) in RULES {
            if let Some(&measured) = readings.get(&reading) {
                solve(constants, (key, probe, reading), measured)?;
            }
        }
        // Without a volatile cache, all of a durable write's wait is the write's.
        if let Some(&measured) = readings.get(&syncs::OVERWRITE).filter(|_| !flushes) {
            let rule = ("data_device.write_latency", Probe::Syncs, syncs::OVERWRITE);
            solve(constants, rule, measured)?;
        }
    }
    // A flush can't hold the device past the point where a lone thread's next write would feel it.
    let longest = ["data_device.flush_latency", "kernel.interrupt", "kernel.wakeup_latency"]
        .map(|key| constants.number(key));
    if let Some(&measured) = readings.get(&syncs::TOGETHER).filter(|_| flushes) {
        let rule = ("data_device.flush_occupancy", Probe::Together, syncs::TOGETHER);
        search(constants, rule, longest.iter().sum(), measured)?;
    }
    if let Some(&tail) = readings.get(&syncs::TAIL) {
        let latency =
            ["write", "flush"].map(|part| constants.number(&format!("data_device.{part}_latency")));
        // The two percentiles of an exponential distribution are this many means apart.
        let spread = tail / 0.64 / (latency[0] + latency[1]).max(1.0);
        constants.measured("data_device.latency_spread", spread, &note(syncs::TAIL, tail));
    }
    Ok(())
}

/// The constants that are a timing, or plain arithmetic on one.
fn take_as_read(constants: &mut Constants, readings: &Readings) {
    let same: fn(f64) -> f64 = |value| value;
    let per_second: fn(f64) -> f64 = |nanos| processor::PAGE_BYTES * 1e9 / nanos;
    let power_of_two: fn(f64) -> f64 = |bytes| bytes.log2().round().exp2();
    for (key, reading, convert) in [
        ("cpu.ghz", processor::CYCLES, (|nanos| 1000.0 / nanos) as fn(f64) -> f64),
        ("cpu.copy_bandwidth", processor::COPY, per_second),
        ("cpu.checksum_bandwidth", processor::CHECKSUM, per_second),
        ("cpu.atomic", lines::ATOMIC, same),
        ("cpu.pause", lines::PAUSE, same),
        ("cpu.smt_slowdown", wakeups::SIBLING, same),
        ("memory.local_latency", processor::LOCAL_LOAD, same),
        ("memory.remote_latency", processor::REMOTE_LOAD, same),
        ("kernel.wakeup_call", wakeups::CALL, same),
        ("kernel.time_slice", wakeups::SLICE, same),
        ("kernel.interrupt", faults::INTERRUPT, same),
        ("kernel.folio_size", faults::FOLIO, power_of_two),
        ("kernel.fault_around", faults::AROUND, power_of_two),
        ("kernel.first_store_extra", faults::FIRST_STORE, |ratio| ratio - 1.0),
        ("data_device.parallelism", files::OVERLAP, same),
        ("cpu.cache_refill", working_sets::REFILL, same),
        ("cpu.eviction_share", working_sets::HALF_LOST, |others| 1.0 - (-1.0 / others).exp2()),
        ("kernel.fork", server::SPAWN, same),
        ("kernel.process_fault", server::FAULT, same),
    ] {
        if let Some(&value) = readings.get(&reading) {
            constants.measured(key, convert(value), &note(reading, value));
        }
    }
}

/// The rate of a server's code, and the cost of its messages.
fn server_code(constants: &mut Constants, readings: &Readings) {
    let Some(&time) = readings.get(&server::CODE) else { return };
    // One timing can't tell the instructions' cycles from the predictor's, so both keep their shares.
    let [peak_ipc, efficiency, btb_miss] =
        ["cpu.peak_ipc", "cpu.server_efficiency", "cpu.btb_miss_cycles"]
            .map(|key| constants.number(key));
    let expected = code::INSTRUCTIONS / (peak_ipc * efficiency) + code::BTB_MISSES * btb_miss;
    let slowdown = time * constants.number("cpu.ghz") / expected;
    let how = note(server::CODE, time);
    constants.measured("cpu.ipc", peak_ipc * efficiency / slowdown, &how);
    constants.measured("cpu.btb_miss_cycles", btb_miss * slowdown, &how);
    // Each side also wakes the other and switches to it, which has constants of its own.
    let relay = readings.get(&wakeups::RELAY).copied().unwrap_or(0.0);
    for (key, reading) in
        [("network.unix_messages", server::UNIX), ("network.tcp_messages", server::TCP)]
    {
        if let Some(&round_trip) = readings.get(&reading) {
            constants.measured(key, round_trip / 2.0 - relay, &note(reading, round_trip));
        }
    }
}

/// A copy misses once for each line that it reads, and once for each that it writes.
fn cold_copy(constants: &mut Constants, readings: &Readings) {
    let Some(&time) = readings.get(&processor::COLD_COPY) else { return };
    let one_by_one = 2.0 * processor::PAGE_BYTES / 64.0 * constants.number("memory.local_latency");
    constants.measured("cpu.lines_in_flight", one_by_one / time, &note(processor::COLD_COPY, time));
}

/// Two pages of one size give the cost of a byte out, and what is left is that of a byte in.
fn compressors(constants: &mut Constants, readings: &Readings) {
    let ghz = constants.number("cpu.ghz");
    for processor::Compressor { name, times, outputs, .. } in &processor::COMPRESSORS {
        let [Some(rows), Some(keys)] = times.map(|time| readings.get(&time)) else { continue };
        let [few, many] = outputs.map(|output| readings[&output]);
        let per_output = ((keys - rows) / (many - few)).clamp(0.0, rows / few);
        let per_input = (rows - per_output * few) / processor::PAGE_BYTES;
        let how = format!("{}; {}", note(times[0], *rows), note(times[1], *keys));
        constants.measured(&format!("cpu.{name}_input_cycles"), per_input * ghz, &how);
        constants.measured(&format!("cpu.{name}_output_cycles"), per_output * ghz, &how);
    }
}

/// A warning for each timing of the device that no constants could give.
pub(crate) fn misfits(measured: &Readings, simulated: &Readings) -> Vec<String> {
    let misfit = |reading: Reading| {
        let (&measured, &simulated) = measured.get(&reading).zip(simulated.get(&reading))?;
        (measured <= 0.0 || !(1.0 / MISFIT..=MISFIT).contains(&(simulated / measured))).then(|| {
            let (name, measured, simulated) = (reading.name(), measured / 1e3, simulated / 1e3);
            format!(
                "The new machine does not match one of its own timings ({name}): {simulated:.0} µs \
                 simulated, {measured:.0} µs measured. Calibrate again on an idle host."
            )
        })
    };
    [syncs::OVERWRITE, syncs::DIRECT, syncs::MEGABYTE].into_iter().filter_map(misfit).collect()
}

/// Takes one step of the secant method, since timings are all but linear in each cost.
fn solve(constants: &mut Constants, rule: Rule, measured: f64) -> Result<(), String> {
    let (key, probe, reading) = rule;
    // A difference of two timings, which noise has swamped.
    if measured < 0.0 {
        return Ok(());
    }
    // A rate's cost is the nanoseconds of a MiB, and the other way round.
    let cost = |value: f64| match key.ends_with("bandwidth") {
        true => Bytes::mib(1).0 as f64 * 1e9 / value.max(1.0),
        false => value,
    };
    let first = cost(constants.number(key));
    let mut trial = constants.clone();
    trial.measured(key, cost(first * 1.5 + 200.0), "");
    let second = cost(trial.number(key));
    let read =
        |machine: &Constants| Ok::<_, String>(simulate(machine, probe)?.get(&reading).copied());
    // The host may do what its model can't, as ZFS does direct writes.
    let (Some(before), Some(after)) = (read(constants)?, read(&trial)?) else { return Ok(()) };
    let slope = (after - before) / (second - first);
    // Otherwise it has no part in the timing, as a flush has none without a volatile cache.
    if slope * (second - first) > before.abs() * 1e-4 {
        let value = (first + (measured - before) / slope).max(0.0);
        constants.measured(key, cost(value), &note(reading, measured));
    }
    Ok(())
}

/// Bisects for a constant from 0 to `most` that a timing grows with, but not linearly.
fn search(
    constants: &mut Constants,
    (key, probe, reading): Rule,
    most: f64,
    measured: f64,
) -> Result<(), String> {
    let (mut low, mut high) = (0.0, most);
    for _ in 0..8 {
        let middle = f64::midpoint(low, high);
        constants.measured(key, middle, &note(reading, measured));
        let is_too_small = simulate(constants, probe)?[&reading] < measured;
        *if is_too_small { &mut low } else { &mut high } = middle;
    }
    Ok(())
}

/// What every probe that the simulator can run reads on this machine.
pub(crate) fn replay(constants: &Constants) -> Result<Readings, String> {
    let all = Probe::ALL.into_iter().map(|probe| simulate(constants, probe));
    Ok(all.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

fn simulate(constants: &Constants, probe: Probe) -> Result<Readings, String> {
    let machine = constants.machine().map_err(|error| error.to_string())?;
    let bench = Bench::simulated(constants);
    let outcome =
        Simulation::new(machine).run(move |volumes| probe.run::<Sim>(&bench, &volumes.wal));
    outcome.result.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

fn note(reading: Reading, value: f64) -> String {
    match reading {
        Reading::Time(name) => format!("{name}: {}", Nanos(three_digits(value).round() as u64)),
        Reading::Number(name) => format!("{name}: {}", three_digits(value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timing_that_the_machine_does_not_give_is_named() {
        let timing = |nanos| Readings::from_iter([(syncs::OVERWRITE, nanos)]);
        assert_eq!(misfits(&timing(139e3), &timing(150e3)), [""; 0]);
        assert!(misfits(&timing(139e3), &timing(918e3))[0].contains("918 µs simulated"));
    }

    /// The probes must tell the constants apart: no other mix of costs may explain their timings.
    #[test]
    fn calibrating_a_simulated_machine_finds_its_constants() {
        let facts = |volatile_cache| {
            let mut facts = Constants::new();
            facts.found("cpu.threads_per_core", 1, "");
            facts.found("data_device.volatile_cache", volatile_cache, "");
            facts.found("data_device.latency_spread", 0, "");
            facts.found("filesystem.journal", volatile_cache, "");
            facts
        };
        for volatile_cache in [true, false] {
            let mut truth = facts(volatile_cache);
            for (&(key, ..), factor) in RULES.iter().zip([2.0, 0.6, 3.0].into_iter().cycle()) {
                let usual = truth.number(key);
                truth.measured(key, if usual > 0.0 { usual * factor } else { 5e3 * factor }, "");
            }
            let (mut readings, mut found) = (replay(&truth).unwrap(), facts(volatile_cache));
            // These two are estimates of what the models simplify, and no cost of theirs.
            readings.retain(|reading, _| ![faults::INTERRUPT, files::OVERLAP].contains(reading));
            derive(&mut found, &readings).unwrap();
            let used = RULES.iter().filter(|(key, ..)| volatile_cache || !key.contains("flush"));
            for key in used.map(|rule| rule.0).chain(["cpu.pause", "kernel.fault_around"]) {
                let (found, truth) = (found.number(key), truth.number(key));
                assert!((found / truth - 1.0).abs() < 0.1, "{key}: found {found} for {truth}");
            }
        }
    }
}
