//! The committed header is the one that cbindgen generates.

use std::{env, fs};

#[test]
fn the_committed_header_is_current() {
    let generated = include_str!(concat!(env!("OUT_DIR"), "/dtypebuf.h"));
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/include/dtypebuf.h");
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(path, generated).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap().lines().eq(generated.lines());
    assert!(is_current, "include/dtypebuf.h is stale; run: UPDATE_HEADER=1 cargo test --test header");
}
