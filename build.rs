//! Generates the C header and names the shared library.

#[path = "build/header.rs"]
mod header;

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    header::write_header(&out_dir)?;
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        set_soname(&out_dir);
    }
    if env::var("TARGET")?.contains("linux-gnu") {
        // With its own copy of the unwinder, the library needs no libgcc_s.
        println!("cargo::rustc-link-arg=-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive");
    }
    println!("cargo::rustc-env=DTYPEBUF_TARGET={}", env::var("TARGET")?);
    println!("cargo::rustc-env=DTYPEBUF_HOST={}", env::var("HOST")?);
    println!("cargo::rerun-if-changed=src/ffi");
    Ok(())
}

fn set_soname(out_dir: &Path) {
    let soname = concat!("libdtypebuf.so.", env!("CARGO_PKG_VERSION_MAJOR"));
    // Not `rustc-cdylib-link-arg`: Cargo passes that on to the shared libraries of crates that depend on this one.
    println!("cargo::rustc-link-arg=-Wl,-soname,{soname}");

    // The loader asks for the SONAME, so a program linked against the build folder needs that name there.
    #[cfg(unix)]
    if let Some(profile_dir) = out_dir.ancestors().nth(3) {
        for dir in [profile_dir, &profile_dir.join("deps")] {
            // The link may exist already, and an installed library does not need it.
            let _ = std::os::unix::fs::symlink("libdtypebuf.so", dir.join(soname));
        }
    }
}
