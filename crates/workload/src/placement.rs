//! Where threads run.

use flushlab_platform::{Placement, ThreadSpec};
use flushlab_settings::SettingError;

use crate::config::{Pinning, Run};
use crate::hardware::{Clock, Hardware};

/// The sockets that one group of threads may use, and how those are pinned there.
#[derive(Clone, Debug)]
pub struct Affinity {
    sockets: Vec<u32>,
    threads_per_socket: usize,
    pinning: Pinning,
}

impl Affinity {
    /// That of the backends, by `run.server_sockets`.
    pub fn of_server(run: &Run, hardware: &Hardware) -> Result<Self, SettingError> {
        Self::new("run.server_sockets", &run.server_sockets, run, hardware)
    }

    /// A simulated machine must have the sockets that `key` has `wanted`. On a real one, those that
    /// exist are used, or else all.
    pub fn new(
        key: &str,
        wanted: &[u64],
        run: &Run,
        hardware: &Hardware,
    ) -> Result<Self, SettingError> {
        let is_real = hardware.clock == Clock::Real;
        let missing = wanted.iter().find(|&&socket| socket >= hardware.sockets.into());
        if let Some(socket) = missing.filter(|_| !is_real) {
            let last = hardware.sockets - 1;
            let cause = format!(
                "the machine has no socket {socket}: they count from 0 to {last}, and [] means all"
            );
            return Err(SettingError::new(key, cause));
        }
        let all = 0..hardware.sockets;
        let present: Vec<_> =
            all.clone().filter(|&socket| wanted.contains(&socket.into())).collect();
        Ok(Self {
            sockets: if present.is_empty() { all.collect() } else { present },
            threads_per_socket: (hardware.cores_per_socket * hardware.threads_per_core) as usize,
            pinning: run.pinning.unwrap_or(if is_real { Pinning::Spread } else { Pinning::None }),
        })
    }

    /// The sockets, counted from 0.
    pub fn sockets(&self) -> &[u32] {
        &self.sockets
    }

    /// Whether each thread has one processor.
    pub fn is_pinned(&self) -> bool {
        self.pinning != Pinning::None
    }

    /// The group's `index`th thread.
    pub fn thread(&self, name: &str, index: usize) -> ThreadSpec {
        let sockets = self.sockets.clone();
        ThreadSpec::new(name).placed(match self.pinning {
            Pinning::None => Placement::Sockets(sockets),
            Pinning::Spread => Placement::Pinned { sockets, index },
            Pinning::Compact => Placement::Pinned {
                sockets: vec![sockets[index / self.threads_per_socket % sockets.len()]],
                index: index % self.threads_per_socket,
            },
        })
    }
}
