//! Generates the C header and names the shared library.

#[cfg(feature = "capi")]
#[path = "build/header.rs"]
mod header;

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};

const MAJOR: &str = env!("CARGO_PKG_VERSION_MAJOR");

fn main() -> Result<(), Box<dyn Error>> {
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    #[cfg(feature = "capi")]
    header::write_header(&out_dir)?;
    match (env::var("CARGO_CFG_TARGET_OS")?.as_str(), env::var("CARGO_CFG_TARGET_VENDOR")?.as_str()) {
        ("linux", _) => set_soname(&out_dir),
        // An app's package takes no version in a library's name, and some phones have pages of 16 KiB.
        ("android", _) => tell_linker("-soname,libdtypebuf.so,-z,max-page-size=16384"),
        (_, "apple") => tell_linker(&format!("-install_name,@rpath/libdtypebuf.{MAJOR}.dylib")),
        _ => {}
    }
    println!("cargo::rustc-env=DTYPEBUF_TARGET={}", env::var("TARGET")?);
    println!("cargo::rustc-env=DTYPEBUF_HOST={}", env::var("HOST")?);
    println!("cargo::rerun-if-changed=src/ffi");
    Ok(())
}

fn tell_linker(arguments: &str) {
    // Not `rustc-cdylib-link-arg`: Cargo passes that on to the shared libraries of crates that depend on this one.
    println!("cargo::rustc-link-arg=-Wl,{arguments}");
}

#[cfg_attr(not(unix), allow(unused_variables))]
fn set_soname(out_dir: &Path) {
    let soname = format!("libdtypebuf.so.{MAJOR}");
    tell_linker(&format!("-soname,{soname}"));

    // The loader asks for the SONAME, so a program linked against the build folder needs that name there.
    #[cfg(unix)]
    if let Some(profile_dir) = out_dir.ancestors().nth(3) {
        for dir in [profile_dir, &profile_dir.join("deps")] {
            // The link may exist already, and an installed library does not need it.
            let _ = std::os::unix::fs::symlink("libdtypebuf.so", dir.join(&soname));
        }
    }
}
