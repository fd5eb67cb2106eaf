//! Limits on a device's operations and bytes a second, as a cloud volume or a control group sets them.
//!
//! A request that is over a limit waits before it reaches the device. Without a window, requests
//! are spaced evenly. With one, a window's whole allowance may be spent at once, and the next
//! request then waits for the next window, as under Linux's `io.max`.
//!
//! Omitted: separate limits for reads and writes, and credit that is saved over many windows.

use flushlab_platform::{Bytes, Nanos};

use super::time_for;
use crate::DeviceConfig;

#[derive(Default)]
pub(super) struct Throttle {
    /// Until when the allowances of operations and of bytes have been used up.
    spent_until: [Nanos; 2],
}

impl Throttle {
    /// Books a request, and returns when it may go to the device.
    pub(super) fn admit(&mut self, config: &DeviceConfig, size: Bytes, now: Nanos) -> Nanos {
        let window = config.throttle_window.0.max(1);
        let window_start = |time: Nanos| Nanos(time.0 / window * window);
        let mut admitted = now;
        for (spent_until, cost) in self.spent_until.iter_mut().zip(costs(config, size)) {
            if cost != Nanos::ZERO {
                let turn = (*spent_until).max(window_start(now));
                admitted = admitted.max(window_start(turn));
                *spent_until = turn + cost;
            }
        }
        admitted
    }
}

/// For how long a request uses up the tighter of the two allowances.
pub(crate) fn allowance_used(config: &DeviceConfig, size: Bytes) -> Nanos {
    let [operation, bytes] = costs(config, size);
    operation.max(bytes)
}

fn costs(config: &DeviceConfig, size: Bytes) -> [Nanos; 2] {
    let operation = Nanos::seconds(1).0.checked_div(config.iops_limit).map_or(Nanos::ZERO, Nanos);
    let is_limited = config.bandwidth_limit != Bytes::ZERO;
    [operation, if is_limited { time_for(size, config.bandwidth_limit) } else { Nanos::ZERO }]
}
