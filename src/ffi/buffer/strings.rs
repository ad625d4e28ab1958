//! Buffers: elements as text, and UTF-8 strings.

use super::create::{dtb_buffer_options, read_buffer_options};
use super::handle::{dtb_buffer, emit_buffer, read_buffer};
use crate::buffer::Buffer;
use crate::error::{Result, ensure, error};
use crate::ffi::boundary::{array, guard, non_null, read_per_axis};
use crate::ffi::status::dtb_status;
use std::ffi::{CStr, c_char, c_void};
use std::fmt::{self, Write};
use std::slice;

/// Checks `len` bytes, which the caller's arguments call `name` and `len_name`.
///
/// # Safety
/// `bytes` is NULL or readable for `len` bytes during `'a`, if that is a possible length.
unsafe fn read_bytes<'a>(name: &str, bytes: *const u8, len_name: impl fmt::Display, len: usize) -> Result<&'a [u8]> {
    let fits = len <= isize::MAX as usize && bytes.addr().checked_add(len).is_some();
    ensure!(fits, OutOfRange, "{len_name} is {len}, which runs {name} past the end of the address space");
    // SAFETY: the caller's promise.
    Ok(unsafe { slice::from_raw_parts(array(name, bytes, len)?.as_ptr(), len) })
}

/// Writes as `snprintf` does, but cuts only between characters.
///
/// # Safety
/// `text` is NULL or writable for `capacity` bytes, and `length` is NULL or writable.
unsafe fn write_text(whole: fmt::Arguments, text: *mut c_char, capacity: usize, length: *mut usize) -> Result<()> {
    struct Truncator {
        text: *mut u8,
        room: usize,
        kept: usize,
        needed: usize,
    }
    impl Write for Truncator {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            if self.kept == self.needed {
                let len = part.floor_char_boundary(self.room - self.kept);
                // SAFETY: this stays within the room.
                unsafe { self.text.add(self.kept).copy_from(part.as_ptr(), len) };
                self.kept += len;
            }
            self.needed += part.len();
            Ok(())
        }
    }
    let text = array("text", text.cast::<u8>(), capacity)?.as_ptr();
    let mut truncator = Truncator { text, room: capacity.saturating_sub(1), kept: 0, needed: 0 };
    truncator.write_fmt(whole).map_err(|_| error!(Internal, "formatting failed"))?;
    // SAFETY: the caller's promise.
    unsafe {
        if capacity > 0 {
            text.add(truncator.kept).write(0);
        }
        if !length.is_null() {
            length.write_unaligned(truncator.needed);
        }
    }
    Ok(())
}

/// Gets an element as text: a string itself, or the shortest digits that read back as the same number.
/// As with snprintf, at most `capacity` bytes are written, the last of them a NUL, and `*length` is the length of the
/// whole text without its NUL. A cut falls between characters. `length` may be NULL, and so may `text` with capacity 0.
///
/// # Safety
/// `buffer` is a live handle, `index` has `rank` entries, and `text` has room for `capacity` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_get_string(
    buffer: *const dtb_buffer,
    index: *const usize,
    rank: usize,
    text: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_get_string", || unsafe {
        let element = read_buffer("buffer", buffer)?.get_text(read_per_axis("index", index, rank)?)?;
        write_text(format_args!("{}", &*element), text, capacity, length)
    })
}

/// Sets a numeric element by parsing `length` bytes of text, rounded once.
///
/// # Safety
/// `buffer` is a live handle, `index` has `rank` entries, and `text` has `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_set_string(
    buffer: *mut dtb_buffer,
    index: *const usize,
    rank: usize,
    text: *const c_char,
    length: usize,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_set_string", || unsafe {
        let (buffer, index) = (read_buffer("buffer", buffer)?, read_per_axis("index", index, rank)?);
        buffer.set_text(index, read_bytes("text", text.cast(), "length", length)?)
    })
}

/// Describes a buffer for debugging, as numpy prints an array: its values, or the edges of more than 1000, then its
/// shape and dtype. The text is written as by dtb_buffer_get_string. Its layout may change between releases.
///
/// # Safety
/// `buffer` is a live handle, and `text` has room for `capacity` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_summary(
    buffer: *const dtb_buffer,
    text: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_summary", || unsafe {
        write_text(format_args!("{:?}", read_buffer("buffer", buffer)?), text, capacity, length)
    })
}

/// Makes a DTB_UTF8 buffer, with one axis, from copies of `count` strings. Invalid UTF-8 is DTB_ERROR_PARSE.
///
/// # Safety
/// `strings` has `count` entries. So has `lengths`, in bytes, unless it is NULL and the strings are NUL-terminated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_from_strings(
    strings: *const *const c_char,
    lengths: *const usize,
    count: usize,
    options: *const dtb_buffer_options,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_from_strings", || unsafe {
        emit_buffer(out, || {
            let strings = array("strings", strings, count)?;
            Buffer::from_strings(count, read_buffer_options(options)?.0, &|index| {
                let (string, length) =
                    (strings.add(index).read(), (!lengths.is_null()).then(|| lengths.add(index).read()));
                ensure!(!string.is_null() || length == Some(0), NullPointer, "strings[{index}] is NULL");
                match length {
                    Some(length) => read_bytes("its string", string.cast(), format_args!("lengths[{index}]"), length),
                    None => Ok(CStr::from_ptr(string).to_bytes()),
                }
            })
        })
    })
}

/// Makes a DTB_UTF8 buffer, with one axis, from a copy of ND4J's packed layout: `count` + 1 native-endian int64_t
/// offsets that start at 0 and count from their own end, then the text. Bytes after the last string are ignored.
/// A bad offset or invalid UTF-8 is DTB_ERROR_PARSE.
///
/// # Safety
/// `bytes` has `byte_count` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_from_packed_utf8(
    bytes: *const c_void,
    byte_count: usize,
    count: usize,
    options: *const dtb_buffer_options,
    out: *mut *mut dtb_buffer,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_from_packed_utf8", || unsafe {
        emit_buffer(out, || {
            let bytes = read_bytes("bytes", bytes.cast(), "byte_count", byte_count)?;
            Buffer::unpack_strings(bytes, count, read_buffer_options(options)?.0)
        })
    })
}

/// Writes the strings of a DTB_UTF8 buffer, in row-major order, in ND4J's packed layout, and gives its size.
/// With `bytes` NULL and `byte_capacity` 0 it only gives the size. Too little room is DTB_ERROR_OUT_OF_RANGE.
///
/// # Safety
/// `buffer` is a live handle, and `bytes` has room for `byte_capacity` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_to_packed_utf8(
    buffer: *const dtb_buffer,
    bytes: *mut c_void,
    byte_capacity: usize,
    byte_count: *mut usize,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_to_packed_utf8", || unsafe {
        let (buffer, byte_count) = (read_buffer("buffer", buffer)?, non_null("byte_count", byte_count)?);
        let needed = buffer.packed_utf8_len()?;
        if !bytes.is_null() || byte_capacity > 0 {
            ensure!(needed <= byte_capacity, OutOfRange, "byte_capacity is {byte_capacity}, but {needed} are needed");
            buffer.pack_utf8(non_null("bytes", bytes)?.as_ptr().cast());
        }
        byte_count.write_unaligned(needed);
        Ok(())
    })
}

/// Points `*text` at a string of a DTB_UTF8 buffer, with no copy. It is NUL-terminated, and valid until the handle is
/// reset or freed. `length`, which may be NULL, gets its bytes; a string can hold NULs of its own.
///
/// # Safety
/// `buffer` is a live handle, and `index` has `rank` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_buffer_borrow_string(
    buffer: *const dtb_buffer,
    index: *const usize,
    rank: usize,
    text: *mut *const c_char,
    length: *mut usize,
) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_buffer_borrow_string", || unsafe {
        let string = read_buffer("buffer", buffer)?.string(read_per_axis("index", index, rank)?)?;
        non_null("text", text)?.write(string.as_ptr().cast());
        if !length.is_null() {
            length.write_unaligned(string.len());
        }
        Ok(())
    })
}
