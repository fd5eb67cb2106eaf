//! The clock rate against the number of active cores.
//!
//! A socket runs at `turbo_ghz` with up to two active cores, and falls in equal steps to
//! `all_core_ghz`, as vendors' turbo tables roughly do. A core in a short sleep still counts as active.
//!
//! Omitted: limits on power and temperature, and the governor's ramp from a low clock.

use crate::CpuConfig;

const CORES_AT_TURBO: u32 = 2;

/// Each socket's present clock rate.
#[derive(Debug)]
pub struct Turbo {
    base_ghz: f64,
    all_core_ghz: f64,
    turbo_ghz: f64,
    cores: u32,
    /// By socket: the length of a cycle, against one of the base clock.
    cycles: Vec<f64>,
}

impl Turbo {
    /// An idle machine.
    pub fn new(cpu: &CpuConfig) -> Self {
        let all_core_ghz = cpu.all_core_ghz.unwrap_or(cpu.ghz);
        let turbo_ghz = cpu.turbo_ghz.unwrap_or(all_core_ghz);
        Self {
            base_ghz: cpu.ghz,
            all_core_ghz,
            turbo_ghz,
            cores: cpu.cores_per_socket,
            cycles: vec![cpu.ghz / turbo_ghz; cpu.sockets as usize],
        }
    }

    /// Says how many of a socket's cores have lately been active.
    pub fn set_active(&mut self, socket: u32, cores: u32) {
        let steps = self.cores.saturating_sub(CORES_AT_TURBO).max(1);
        let fall = f64::from(cores.saturating_sub(CORES_AT_TURBO)) / f64::from(steps);
        let ghz = self.turbo_ghz - (self.turbo_ghz - self.all_core_ghz) * fall;
        self.cycles[socket as usize] = self.base_ghz / ghz;
    }

    /// The time that computing takes on `socket`, against that at the base clock.
    #[inline]
    pub fn cycle(&self, socket: u32) -> f64 {
        self.cycles[socket as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_falls_from_turbo_to_the_all_core_rate() {
        let mut turbo = Turbo::new(&CpuConfig {
            cores_per_socket: 8,
            ghz: 2.0,
            all_core_ghz: Some(2.4),
            turbo_ghz: Some(3.0),
            ..CpuConfig::default()
        });
        let rates = [1, 2, 5, 8].map(|cores| {
            turbo.set_active(1, cores);
            (2000.0 / turbo.cycle(1)).round()
        });
        assert_eq!(rates, [3000.0, 3000.0, 2700.0, 2400.0]);
        assert_eq!(turbo.cycle(0), 2.0 / 3.0);
    }
}
