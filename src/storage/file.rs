//! Mapped files.

use crate::error::{Error, Quoted, Result, ensure, error};
use memmap2::{MmapOptions, MmapRaw};
use std::ffi::CStr;
use std::fs::File;
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::{fmt, io};

/// What becomes of writes to a mapped file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MapMode {
    /// They are refused.
    #[default]
    ReadOnly,
    /// They stay in this mapping, and the file does not change.
    CopyOnWrite,
    /// They reach the file.
    Shared,
}

pub(super) struct Mapping {
    pub bytes: MmapRaw,
    pub mode: MapMode,
    /// The device and the inode. Where the system has none, all files count as one.
    pub file: (u64, u64),
    pub byte_offset: u64,
}

/// Maps `len` bytes of a file, which must have them all: touching a page past its end would raise SIGBUS.
pub(super) fn map(path: &CStr, byte_offset: u64, len: usize, mode: MapMode) -> Result<Mapping> {
    let shown = Quoted(path.to_bytes());
    let failed = |verb, cause| os_error(format_args!("path is {shown}, which cannot be {verb}"), &cause);
    let file = open(path, mode == MapMode::Shared).map_err(|cause| failed("opened", cause))?;
    let metadata = file.metadata().map_err(|cause| failed("examined", cause))?;
    ensure!(metadata.is_file(), Io, "path is {shown}, which is not a regular file");
    let size = metadata.len();
    ensure!(
        byte_offset.checked_add(len as u64).is_some_and(|end| end <= size),
        OutOfRange,
        "byte_offset is {byte_offset} and the shape takes {len} bytes, but {shown} has only {size}"
    );
    // memmap2 adds up to a page, and would allocate a message to refuse more than `isize::MAX`.
    const LARGEST_PAGE: usize = 1 << 20;
    ensure!(len <= isize::MAX as usize - LARGEST_PAGE, OutOfMemory, "cannot map {len} bytes of {shown}");
    let mut options = MmapOptions::new();
    options.offset(byte_offset).len(len);
    let mapped = match mode {
        MapMode::ReadOnly => map_read_only(&options, &file),
        // Reserving swap for every page would refuse a file that is larger than memory.
        // SAFETY: the mapping becomes a raw one at once, so no reference sees another process's writes.
        MapMode::CopyOnWrite => unsafe { options.no_reserve_swap().map_copy(&file) }.map(MmapRaw::from),
        MapMode::Shared => options.map_raw(&file),
    };
    #[cfg(unix)]
    let file = (metadata.dev(), metadata.ino());
    #[cfg(not(unix))]
    let file = (0, 0);
    Ok(Mapping { bytes: mapped.map_err(|cause| failed("mapped", cause))?, mode, file, byte_offset })
}

/// Shared where the file system allows, because only then must the mapping show what others write to the file.
fn map_read_only(options: &MmapOptions, file: &File) -> io::Result<MmapRaw> {
    match options.map_raw_read_only(file) {
        #[cfg(unix)]
        Err(refusal) if refusal.raw_os_error() == Some(libc::ENODEV) => {
            // SAFETY: the mapping becomes a raw one at once, so no reference sees another process's writes.
            unsafe { options.map_copy_read_only(file) }.map(MmapRaw::from)
        }
        outcome => outcome,
    }
}

pub(super) fn flush(map: &MmapRaw) -> Result<()> {
    map.flush().map_err(|cause| os_error(format_args!("buffer cannot be written to its file"), &cause))
}

/// `File::open` allocates for a long path, and waits for a pipe's writer.
#[cfg(unix)]
fn open(path: &CStr, writable: bool) -> io::Result<File> {
    use std::os::fd::FromRawFd;
    let access = if writable { libc::O_RDWR } else { libc::O_RDONLY };
    let flags = access | libc::O_CLOEXEC | libc::O_NONBLOCK | libc::O_NOCTTY;
    #[cfg(target_os = "linux")]
    let flags = flags | libc::O_LARGEFILE;
    // SAFETY: `path` is a C string.
    match unsafe { libc::open(path.as_ptr(), flags) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: nothing else owns the new descriptor.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

#[cfg(not(unix))]
fn open(path: &CStr, writable: bool) -> io::Result<File> {
    File::options().read(true).write(writable).open(path.to_str().map_err(|_| io::ErrorKind::InvalidFilename)?)
}

fn os_error(what: fmt::Arguments, cause: &io::Error) -> Error {
    let reason = Reason(cause);
    match cause.kind() {
        io::ErrorKind::OutOfMemory => error!(OutOfMemory, "{what}: {reason}"),
        _ => error!(Io, "{what}: {reason}"),
    }
}

/// The system's words for an error. Those of `io::Error` itself need an allocation.
struct Reason<'a>(&'a io::Error);

impl fmt::Display for Reason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        #[cfg(unix)]
        if let Some(code) = self.0.raw_os_error() {
            let mut text = [0u8; 128];
            // SAFETY: `text` has the stated room.
            unsafe { libc::strerror_r(code, text.as_mut_ptr().cast(), text.len()) };
            if let Some(words) = CStr::from_bytes_until_nul(&text).ok().and_then(|words| words.to_str().ok()) {
                return f.write_str(words);
            }
        }
        self.0.kind().fmt(f)
    }
}
