//! Removing unfinished output, also where no destructor runs: at a signal, and when memory runs out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, mem, ptr};

/// A node of a list that can be walked without a lock or an allocation. Nodes are never freed.
struct Unfinished {
    path: CString,
    earlier: *const Unfinished,
}

static LATEST: AtomicPtr<Unfinished> = AtomicPtr::new(ptr::null_mut());

/// Notes a file or folder that the main thread is about to create.
pub fn note_unfinished(path: &Path) -> io::Result<()> {
    let node = Unfinished { path: CString::new(path.as_os_str().as_bytes())?, earlier: LATEST.load(Ordering::Acquire) };
    LATEST.store(Box::into_raw(Box::new(node)), Ordering::Release);
    Ok(())
}

/// Goes from the latest to the first, so each folder is empty when its turn comes.
fn remove_unfinished() {
    let mut next = LATEST.load(Ordering::Acquire).cast_const();
    // SAFETY: nodes are never changed or freed, and their paths are C strings.
    unsafe {
        while let Some(node) = next.as_ref() {
            if libc::unlink(node.path.as_ptr()) != 0 {
                libc::rmdir(node.path.as_ptr());
            }
            next = node.earlier;
        }
    }
}

/// Removes what is unfinished, and starts a new list.
pub fn finish() {
    remove_unfinished();
    LATEST.store(ptr::null_mut(), Ordering::Release);
}

extern "C" fn end_by_signal(signal: c_int) {
    remove_unfinished();
    // SAFETY: both calls are allowed in a signal handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// The signals that end a process by default, other than those of a crash.
fn ending_signals() -> impl Iterator<Item = c_int> {
    use libc::*;
    let signals = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGABRT, SIGPIPE, SIGUSR1, SIGUSR2].into_iter();
    let signals = signals.chain([SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGXFSZ]);
    #[cfg(target_os = "linux")]
    let signals = signals.chain([SIGIO, SIGPWR]).chain(SIGRTMIN()..=SIGRTMAX());
    signals
}

/// Handlers that remove the unfinished output. Dropping it puts back those that the process had.
pub struct SignalHandlers {
    replaced: Vec<(c_int, libc::sigaction)>,
    _turn: MutexGuard<'static, ()>,
}

impl SignalHandlers {
    pub fn install() -> Self {
        // The handlers and the list of unfinished files belong to the process, so one run has them at a time.
        static TURN: Mutex<()> = Mutex::new(());
        let mut handlers = Self { replaced: Vec::new(), _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner) };
        let handler = end_by_signal as extern "C" fn(c_int) as libc::sighandler_t;
        for signal in ending_signals() {
            // SAFETY: a zeroed `sigaction` is valid, and the handler makes only calls that are allowed in one.
            unsafe {
                let mut old: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut old);
                // What nohup ignores stays ignored. Python's handler of SIGINT would wait for the end of the run.
                if old.sa_sigaction == libc::SIG_DFL || (signal == libc::SIGINT && old.sa_sigaction != libc::SIG_IGN) {
                    // A write beyond the limit on a file's size then fails like any other.
                    libc::signal(signal, if signal == libc::SIGXFSZ { libc::SIG_IGN } else { handler });
                    handlers.replaced.push((signal, old));
                }
            }
        }
        handlers
    }
}

impl Drop for SignalHandlers {
    fn drop(&mut self) {
        for (signal, old) in &self.replaced {
            // SAFETY: the system gave this action for this signal.
            unsafe { libc::sigaction(*signal, old, ptr::null_mut()) };
        }
    }
}

/// The system's allocator, but a failure ends the program in good order.
pub struct ExitWhenExhausted;

fn or_exit(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        remove_unfinished();
        let message = "error: out of memory\n";
        // SAFETY: the message has that length.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(1);
        }
    }
    memory
}

// SAFETY: every call goes to the system's allocator, with the caller's own arguments.
unsafe impl GlobalAlloc for ExitWhenExhausted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}
