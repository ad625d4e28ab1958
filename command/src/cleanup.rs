//! Removing unfinished output, also where no destructor runs: at a signal, and when memory runs out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{io, ptr};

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
pub fn remove_unfinished() {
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

extern "C" fn end_by_signal(signal: c_int) {
    remove_unfinished();
    // SAFETY: both calls are allowed in a signal handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

pub fn on_signals() {
    let handler = end_by_signal as extern "C" fn(c_int) as libc::sighandler_t;
    // SAFETY: the handler makes only calls that are allowed in one.
    unsafe {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGXCPU, libc::SIGABRT] {
            // What nohup or a shell's background job ignores stays ignored.
            if libc::signal(signal, libc::SIG_IGN) != libc::SIG_IGN {
                libc::signal(signal, handler);
            }
        }
        // A write beyond the limit on a file's size then fails like any other.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

/// The system's allocator, but a failure ends the program in good order.
struct ExitWhenExhausted;

#[global_allocator]
static ALLOCATOR: ExitWhenExhausted = ExitWhenExhausted;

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
