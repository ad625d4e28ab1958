//! The types of GGUF that are not in the table, so that a refusal can name them.

#![forbid(unsafe_code)]

use crate::error::{Error, error};

#[cold]
pub(super) fn refusal(number: u32) -> Error {
    let plain = |name| error!(Unsupported, "type is {name} ({number}), which has no blocks; convert it as a dtype");
    let lacking = |name| error!(Unsupported, "type is {name} ({number}), a ggml type that this library lacks");
    match number {
        0 => plain("F32"),
        1 => plain("F16"),
        16 => lacking("IQ2_XXS"),
        17 => lacking("IQ2_XS"),
        18 => lacking("IQ3_XXS"),
        19 => lacking("IQ1_S"),
        21 => lacking("IQ3_S"),
        22 => lacking("IQ2_S"),
        24 => plain("I8"),
        25 => plain("I16"),
        26 => plain("I32"),
        27 => plain("I64"),
        28 => plain("F64"),
        29 => lacking("IQ1_M"),
        30 => plain("BF16"),
        43 => plain("F8_E4M3"),
        _ => error!(InvalidArgument, "type is {number}, which is no ggml type that this release knows"),
    }
}
