//! Facts about the library itself.

use crate::cpu::path_name;
use std::ffi::c_char;

/// The library's version, such as "1.2.0". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn dtb_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The CPU path in use: "portable", "avx2", "avx512", "avx512-bf16", "avx512-fp16", "neon" or "neon-bf16".
/// The environment variable DTYPEBUF_CPU, read once, caps it at the path that it names; any other name is ignored.
/// The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn dtb_cpu_path() -> *const c_char {
    path_name().as_ptr()
}
