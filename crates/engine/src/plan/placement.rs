//! Where the server's and the clients' threads run.

use flushlab_platform::{Placement, ThreadSpec};
use flushlab_settings::SettingError;

use super::{Clock, Plan};
use crate::config::{Backends, Pinning};

/// The server's threads besides the backends: the checkpointer and the two writers.
const HELPERS: usize = 3;

impl Plan {
    /// The server's `index`th thread.
    pub(crate) fn server_thread(&self, name: &str, index: usize) -> ThreadSpec {
        let placement = self.place(self.sockets(&self.run.server_sockets), index);
        ThreadSpec::new(name)
            .placed(placement)
            .own_process(self.run.backends == Backends::Processes)
    }

    /// One of pgbench's threads. On sockets that it shares with the server, it is pinned after
    /// the server's threads.
    pub(crate) fn client_thread(&self, job: usize) -> ThreadSpec {
        let sockets = self.sockets(&self.run.client_sockets);
        let server = self.sockets(&self.run.server_sockets);
        let overlaps = sockets.iter().any(|socket| server.contains(socket));
        let index = if overlaps { self.workload.clients + HELPERS + job } else { job };
        ThreadSpec::new(format!("pgbench {job}"))
            .placed(self.place(sockets, index))
            .own_process(true)
            .shares_data(false)
    }

    pub(super) fn server_cores(&self) -> u32 {
        self.sockets(&self.run.server_sockets).len() as u32 * self.room.cores_per_socket
    }

    /// A simulated machine must have the sockets. On a real one, the caller says what stands in.
    pub(super) fn check_sockets(&self) -> Result<(), SettingError> {
        for (key, sockets) in [
            ("run.server_sockets", &self.run.server_sockets),
            ("run.client_sockets", &self.run.client_sockets),
        ] {
            let missing = sockets.iter().find(|&&socket| socket >= self.room.sockets.into());
            if let Some(socket) = missing.filter(|_| self.room.clock == Clock::Simulated) {
                let last = self.room.sockets - 1;
                let cause = format!(
                    "the machine has no socket {socket}: they count from 0 to {last}, and [] means all"
                );
                return Err(SettingError::new(key, cause));
            }
        }
        Ok(())
    }

    /// Those of `wanted` that exist, or else all.
    fn sockets(&self, wanted: &[u64]) -> Vec<u32> {
        let all = 0..self.room.sockets;
        let present: Vec<_> =
            all.clone().filter(|&socket| wanted.contains(&socket.into())).collect();
        if present.is_empty() { all.collect() } else { present }
    }

    fn place(&self, sockets: Vec<u32>, index: usize) -> Placement {
        let per_socket = (self.room.cores_per_socket * self.room.threads_per_core) as usize;
        match self.pinning {
            Pinning::None => Placement::Sockets(sockets),
            Pinning::Spread => Placement::Pinned { sockets, index },
            Pinning::Compact => Placement::Pinned {
                sockets: vec![sockets[index / per_socket % sockets.len()]],
                index: index % per_socket,
            },
        }
    }
}
