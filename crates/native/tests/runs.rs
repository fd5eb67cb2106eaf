//! How runs start and end, and the platform without one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;

use flushlab_native::{Host, Native, NativeDirectory, NativeError, NativeJoin, NativeRun};
use flushlab_platform::{
    Directory, File, Join, Nanos, OpenOptions, Semaphore, Source, ThreadSpec, Threads,
};
use tempfile::TempDir;

fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// Ends a run that has written a file, and checks that it leaves the scratch directory as it was.
fn run_and_check_cleanup(end: fn(NativeDirectory)) -> Result<(), String> {
    let scratch = scratch();
    let (parent, kept) = (scratch.path().canonicalize().unwrap(), scratch.path().join("kept"));
    fs::write(&kept, "kept").unwrap();
    let result = NativeRun::new(scratch.path()).run(move |volumes| {
        volumes.wal.open("segment", OpenOptions::default().create(true)).unwrap();
        assert!(volumes.wal.path().starts_with(parent));
        end(volumes.data);
    });
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(kept).unwrap(), "kept");
    result.map_err(|error| error.to_string())
}

#[test]
fn the_folder_is_removed_after_success() {
    assert_eq!(run_and_check_cleanup(drop), Ok(()));
}

#[test]
fn the_folder_is_removed_after_a_halt() {
    let result = run_and_check_cleanup(|_| Native::halt("no space"));
    assert_eq!(result.unwrap_err(), "the run halted: no space");
}

#[test]
fn the_folder_is_removed_after_a_panic() {
    let result = run_and_check_cleanup(|_| panic!("a bug"));
    assert_eq!(result.unwrap_err(), "the run halted: thread `main` panicked: a bug");
}

#[test]
fn a_halt_stops_a_preload() {
    static PAGES: AtomicU64 = AtomicU64::new(0);
    let result = run_and_check_cleanup(|folder| {
        let main = Native::own_semaphore();
        // The second page comes only after the halt, and must be the last.
        let fill = move |offset: u64, _: &mut [u8]| {
            if offset == 8192 {
                main.post();
                while !Native::is_halted() {
                    thread::yield_now();
                }
            }
            PAGES.fetch_add(1, Relaxed);
        };
        let preload = move || folder.preload("table", 1 << 20, Arc::new(fill));
        Native::spawn(ThreadSpec::new("loader"), preload);
        Native::own_semaphore().wait();
        Native::halt("enough");
    });
    assert_eq!(result.unwrap_err(), "the run halted: enough");
    assert_eq!(PAGES.load(Relaxed), 2);
}

#[test]
fn a_destructor_that_joins_while_unwinding_does_not_abort() {
    struct Careless(Option<NativeJoin<()>>);
    impl Drop for Careless {
        fn drop(&mut self) {
            self.0.take().unwrap().join();
        }
    }
    let result = run_and_check_cleanup(|_| {
        let writer = Native::spawn(ThreadSpec::new("writer"), || Native::own_semaphore().wait());
        let _careless = Careless(Some(writer));
        Native::halt("first cause");
    });
    assert_eq!(result.unwrap_err(), "the run halted: first cause");
}

#[test]
fn a_halt_leaves_other_runs_alone() {
    let ((started, has_started), (resume, resumed)) = (mpsc::channel(), mpsc::channel());
    let bystander = thread::spawn(move || {
        NativeRun::new(scratch().path()).run(move |volumes| {
            started.send(()).unwrap();
            resumed.recv().unwrap();
            Native::sleep(Nanos::millis(1));
            volumes.wal.list().unwrap()
        })
    });
    has_started.recv().unwrap();
    assert!(run_and_check_cleanup(|_| Native::halt("stop")).is_err());
    resume.send(()).unwrap();
    assert_eq!(bystander.join().unwrap().unwrap(), [""; 0]);
}

#[test]
fn an_unusable_scratch_directory_is_named() {
    let scratch = scratch();
    let [missing, file, locked] = ["missing", "file", "locked"].map(|n| scratch.path().join(n));
    fs::write(&file, "").unwrap();
    fs::create_dir(&locked).unwrap();
    fs::set_permissions(&locked, fs::Permissions::from_mode(0o555)).unwrap();
    let mut cases = vec![(&missing, "no such file"), (&file, "not a directory")];
    // Root may write anywhere.
    if !rustix::process::geteuid().is_root() {
        cases.push((&locked, "permission denied"));
    }
    for (path, cause) in cases {
        for error in [NativeRun::new(path).run(drop).unwrap_err(), Host::inspect(path).unwrap_err()]
        {
            assert!(matches!(error, NativeError::Scratch { .. }));
            let message = error.to_string();
            assert!(message.contains(path.to_str().unwrap()), "{message}");
            assert!(message.to_lowercase().contains(cause), "{message}");
        }
    }
    assert!(!missing.exists());
}

#[test]
fn ordinary_threads_need_no_run() {
    let scratch = scratch();
    let (folder, main) = (NativeDirectory::open(scratch.path()).unwrap(), Native::own_semaphore());
    thread::spawn(move || {
        let open = move || folder.open("log", OpenOptions::default().create(true));
        let file = Native::spawn(ThreadSpec::new("opener"), open).join().unwrap();
        file.write_at(0, Source::Slice(b"commit")).unwrap();
        main.post();
    });
    Native::own_semaphore().wait();
    assert_eq!(fs::read(scratch.path().join("log")).unwrap(), b"commit");
}

#[test]
fn without_a_run_a_halt_reaches_the_joiner_as_a_panic() {
    let writer = Native::spawn::<()>(ThreadSpec::new("writer"), || Native::halt("no space"));
    let panic = catch_unwind(AssertUnwindSafe(|| writer.join())).unwrap_err();
    assert_eq!(panic.downcast_ref::<String>().unwrap(), "no space");
    assert!(!Native::is_halted());
}

#[test]
fn file_errors_name_the_file() {
    let scratch = scratch();
    let folder = NativeDirectory::open(scratch.path()).unwrap();
    let message = folder.open("absent", OpenOptions::default()).unwrap_err().to_string();
    assert!(message.contains(folder.path().join("absent").to_str().unwrap()), "{message}");
}
