//! Surviving `SIGBUS`, which is how the kernel refuses a page fault on a mapped file.
//!
//! Allocating the file's blocks beforehand would not prevent it: under copy-on-write, the first store
//! after every sync needs a new block. It would also change what is being measured. So a handler marks
//! the mapping as broken, and puts anonymous memory in its place, in which the access can finish.

#![allow(unsafe_code, reason = "a signal handler, which replaces a mapping")]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicUsize, compiler_fence};
use std::sync::{Once, OnceLock};
use std::{fs, io, mem, ptr};

use rustix::fs::StatVfsMountFlags;
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

use crate::file::attempt;

const NO_FAULT: usize = usize::MAX;

thread_local! {
    /// The guard of the mapping that this thread is accessing. Without a destructor or a lazy
    /// initial value, it is safe to read in a signal handler.
    static ACTIVE: Cell<*const FaultGuard> = const { Cell::new(ptr::null()) };
}

static PREVIOUS_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

/// Turns the bus errors of one mapping into I/O errors.
#[derive(Debug)]
pub(crate) struct FaultGuard {
    addresses: Range<usize>,
    /// Where the file was opened.
    path: PathBuf,
    /// The file offset of a fault that the kernel refused.
    refused: AtomicUsize,
}

impl FaultGuard {
    /// # Safety
    ///
    /// The `size` bytes at `start` must be one whole mapping, which the caller owns, touches only as
    /// atomic words, and keeps for as long as it calls [`access`](Self::access).
    pub(crate) unsafe fn new(start: *mut u8, size: usize, path: &Path) -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(install_handler);
        let start = start.expose_provenance();
        let refused = AtomicUsize::new(NO_FAULT);
        Self { addresses: start..start + size, path: path.to_owned(), refused }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Runs `body`, which touches the mapping.
    #[inline]
    pub(crate) fn access(&self, body: impl FnOnce()) {
        struct Restore(*const FaultGuard);

        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                compiler_fence(SeqCst);
                ACTIVE.set(self.0);
            }
        }

        let _restore = Restore(ACTIVE.replace(self));
        compiler_fence(SeqCst);
        body();
    }

    /// Fails once any thread has had a fault refused.
    #[inline]
    pub(crate) fn check(&self) -> io::Result<()> {
        match self.refused.load(SeqCst) {
            NO_FAULT => Ok(()),
            offset => attempt("access the mapping of", &self.path, || self.diagnose(offset)),
        }
    }

    /// Always fails. The signal gives no cause, so the other causes are ruled out first.
    #[cold]
    fn diagnose(&self, offset: usize) -> io::Result<()> {
        let file = fs::File::open(&self.path)?;
        if file.read_at(&mut [0], offset as u64)? == 0 {
            let cause = "the file has been truncated";
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause));
        }
        // Filesystems make themselves read-only after an I/O error.
        let is_read_only = rustix::fs::fstatvfs(&file)?.f_flag.contains(StatVfsMountFlags::RDONLY);
        Err(if is_read_only { Errno::ROFS } else { Errno::NOSPC }.into())
    }

    /// Returns whether the fault was this mapping's, and the access can now finish.
    fn absorb(&self, address: usize) -> bool {
        if !self.addresses.contains(&address) {
            return false;
        }
        // Set first: a thread whose store lands in the replacement must find the mapping broken.
        self.refused.store(address - self.addresses.start, SeqCst);
        let start = ptr::with_exposed_provenance_mut(self.addresses.start);
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::FIXED;
        // SAFETY: the range is the guard's own mapping, whose words may change at any time.
        unsafe { mmap_anonymous(start, self.addresses.len(), access, flags) }.is_ok()
    }
}

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

fn install_handler() {
    // SAFETY: zeros are a valid `sigaction`, and the handler does only what is safe in one.
    let status = unsafe {
        let mut previous: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGBUS, ptr::null(), &raw mut previous);
        PREVIOUS_HANDLER.get_or_init(|| previous);

        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_bus_error as Handler as usize;
        // Rust's own handler, which reports stack overflows, needs the alternate stack.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &raw const action, ptr::null_mut())
    };
    assert_eq!(status, 0, "sigaction failed: {}", io::Error::last_os_error());
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`, and a guard is borrowed for as long as it is active.
    let (address, guard) = unsafe { ((*info).si_addr().addr(), ACTIVE.get().as_ref()) };
    if guard.is_some_and(|guard| guard.absorb(address)) {
        return;
    }
    let Some(previous) = PREVIOUS_HANDLER.get() else { return };
    // SAFETY: the previous handler is called with the signature that its flags declare.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, previous, ptr::null_mut());
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Handler>(handler)(signal, info, context);
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
