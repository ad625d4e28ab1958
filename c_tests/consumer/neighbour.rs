//! Another Rust static library in the same program, with its own runtime.

#[unsafe(no_mangle)]
extern "C" fn neighbour_catches_its_panic() -> bool {
    std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err()
}
