//! Stops runs that pass a limit which their estimates did not.

#![expect(clippy::disallowed_methods, reason = "the host's time limits runs, and enters no result")]

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use flushlab_measure::{Control, InputError};

use crate::limits::Ceiling;

/// How often the limits are checked while runs are under way.
const TICK: Duration = Duration::from_millis(100);

/// Why work ended early.
pub(crate) enum Stop {
    Cancelled,
    Refused(InputError),
}

impl From<InputError> for Stop {
    fn from(error: InputError) -> Self {
        Self::Refused(error)
    }
}

/// Watches the runs that obey one control. Their time counts from its start.
pub(crate) struct Watchdog<'a> {
    control: &'a Control,
    ceiling: Ceiling,
    started: Instant,
}

impl<'a> Watchdog<'a> {
    pub(crate) fn start(control: &'a Control, ceiling: Ceiling) -> Self {
        Self { control, ceiling, started: Instant::now() }
    }

    /// Does `work` on another thread, and stops it at a limit. `follow` is called with each thing that
    /// `work` sends, and with nothing at the start and now and then.
    pub(crate) fn supervise<T: Send>(
        &self,
        work: impl FnOnce(mpsc::Sender<T>) + Send,
        mut follow: impl FnMut(Option<T>),
    ) -> Result<(), Stop> {
        let (sender, ended) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| work(sender));
            let mut next = Err(RecvTimeoutError::Timeout);
            while !matches!(next, Err(RecvTimeoutError::Disconnected))
                && !self.control.is_cancelled()
            {
                self.ceiling
                    .check(self.started.elapsed())
                    .inspect_err(|_| self.control.cancel())?;
                follow(next.ok());
                next = ended.recv_timeout(TICK);
            }
            if self.control.is_cancelled() { Err(Stop::Cancelled) } else { Ok(()) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::CEILING;

    /// Why work that goes on until it is cancelled was refused.
    fn refusal_under(ceiling: Ceiling) -> String {
        let control = Control::default();
        let endless = |_open: mpsc::Sender<()>| {
            while !control.is_cancelled() {
                thread::yield_now();
            }
        };
        match Watchdog::start(&control, ceiling).supervise(endless, |_| {}) {
            Err(Stop::Refused(error)) => error.to_string(),
            _ => panic!("it was not refused"),
        }
    }

    #[test]
    fn work_that_passes_the_time_limit_is_stopped() {
        assert!(refusal_under(Ceiling { time: TICK, ..CEILING }).contains("minutes"));
    }

    #[test]
    fn work_that_passes_the_memory_limit_is_stopped() {
        assert!(refusal_under(Ceiling { memory: 1, ..CEILING }).contains("of memory"));
    }

    #[test]
    fn work_within_the_limits_is_followed_to_its_end() {
        let (control, mut followed) = (Control::default(), Vec::new());
        let work = |sender: mpsc::Sender<u8>| (1..=3).for_each(|it| sender.send(it).unwrap());
        let end = Watchdog::start(&control, CEILING).supervise(work, |it| followed.extend(it));
        assert!(end.is_ok() && !control.is_cancelled());
        assert_eq!(followed, [1, 2, 3]);
    }
}
