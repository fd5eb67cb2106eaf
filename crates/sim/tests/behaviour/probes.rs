//! What a probe sees of runs whose use of everything is known beforehand.

use flushlab_platform::{File, Mark, Nanos, Threads, WaitClass, WaitEvent};
use flushlab_sim::probe::{Activity, Extent, Findings, Probe, Window};
use flushlab_sim::{Outcome, Sim};

use crate::bench::*;

const LOCK: WaitEvent = WaitEvent::new(WaitClass::LwLock, "Test");

fn watch(probe: Probe, main: fn(Volumes)) -> (Findings, Outcome<()>) {
    let mut outcome = simulation(&[]).probe(Some(probe)).run(main);
    (outcome.findings.take().unwrap(), outcome)
}

/// Ten transactions of 100 µs, each with one lock held alone for 30 and shared for 20, and another
/// held for 5. What comes before and after is not measured.
fn transactions(_: Volumes) {
    let hold = |lock, shared, micros| {
        Sim::mark(Mark::Acquired { lock, event: LOCK, shared });
        Sim::compute(Nanos::micros(micros));
        Sim::mark(Mark::Released(lock));
    };
    hold(8, false, 300);
    Sim::mark(Mark::MeasurementBegins);
    for _ in 0..10 {
        Sim::mark(Mark::TransactionBegins);
        hold(8, false, 30);
        hold(8, true, 20);
        hold(9, false, 5);
        Sim::waiting(LOCK, || Sim::compute(Nanos::micros(45)));
        Sim::mark(Mark::TransactionEnds);
    }
    Sim::mark(Mark::MeasurementEnds);
    hold(9, false, 900);
}

#[test]
fn only_the_measurement_counts_and_the_busiest_lock_stands_for_its_name() {
    let (findings, _) = watch(Probe::default(), transactions);
    let ([lock], whole) = (&findings.locks[..], Nanos::millis(1)) else { panic!("{findings:?}") };
    assert_eq!((lock.peers, lock.held, lock.exclusive), (2, whole / 2, Nanos::micros(300)));
    assert_eq!([findings.elapsed, findings.threads[0].busy, findings.cpus[0]], [whole; 3]);
    assert_eq!((findings.cpus.len(), findings.trace), (1, None));
}

#[test]
fn a_trace_is_cut_to_its_window_and_may_stop_the_run() {
    let mut probe = Probe::default();
    let [after, length] = [210, 100].map(|micros| Extent::Time(Nanos::micros(micros)));
    (probe.window, probe.stops) = (Some(Window::new(after, length)), true);
    let (findings, outcome) = watch(probe, transactions);
    assert!(findings.stopped && outcome.result.is_err());
    let spans = findings.trace.unwrap().spans;
    let times = |is_meant: fn(Activity) -> bool| {
        let spans = spans.iter().filter(|span| is_meant(span.activity));
        Vec::from_iter(spans.map(|span| (span.from.0 / 1000, span.to.0 / 1000)))
    };
    assert_eq!(times(|it| it == Activity::Transaction), [(0, 90), (90, 100)]);
    assert_eq!(times(|it| it == Activity::Waiting(LOCK)), [(45, 90)]);
    assert_eq!(times(|it| matches!(it, Activity::Running { .. })), [(0, 100)]);
    let holds = times(|it| matches!(it, Activity::Holding { .. }));
    assert_eq!(holds, [(0, 20), (20, 40), (40, 45), (90, 100)]);
}

#[test]
fn a_device_s_link_is_used_for_the_transfers_alone() {
    let (findings, _) = watch(Probe::default(), |volumes| {
        let file = warm(&volumes.wal, 1);
        Sim::mark(Mark::MeasurementBegins);
        for byte in 0..5 {
            write_page(&file, 0, byte);
            file.sync_data().unwrap();
        }
    });
    let [link, channels, ..] = *findings.devices.last().unwrap();
    assert_eq!(link, PAGE_TRANSFER * 5);
    assert!(channels > link && channels < findings.elapsed, "{findings:?}");
}
