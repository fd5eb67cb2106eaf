//! Ctrl-C. It lasts for the life of the process, so this test has a process to itself.

use std::process::Command;
use std::sync::mpsc;
use std::{fs, thread};

use flushlab_native::{Native, NativeError, NativeRun, interrupt};
use flushlab_platform::{Nanos, Threads};

#[test]
fn an_interrupt_ends_every_run_and_refuses_later_ones() {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (started, has_started) = mpsc::channel();
    let runs = [Native::sleep, Native::compute].map(|occupy| {
        let (mut run, started) = (NativeRun::new(scratch.path()), started.clone());
        thread::spawn(move || {
            run.run(move |_| {
                started.send(()).unwrap();
                occupy(Nanos::seconds(3_600));
            })
        })
    });
    assert_eq!(has_started.iter().take(2).count(), 2);
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 2);

    interrupt();
    for run in runs {
        assert!(matches!(run.join().unwrap(), Err(NativeError::Interrupted)));
    }
    assert!(matches!(NativeRun::new(scratch.path()).run(drop), Err(NativeError::Interrupted)));
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

/// It is here because no test beside it keeps this process busy for long.
#[test]
#[cfg(target_os = "linux")]
fn a_busy_program_is_seen_as_other_load() {
    let mut busy = Command::new("sh").args(["-c", "while :; do :; done"]).spawn().unwrap();
    let watch = flushlab_native::LoadWatch::start();
    thread::sleep(std::time::Duration::from_millis(400));
    let load = watch.read().unwrap();
    busy.kill().unwrap();
    busy.wait().unwrap();
    assert!(load.processors > 0.25, "{load:?}");
}
