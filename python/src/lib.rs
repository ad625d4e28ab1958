//! `dtypebuf._native`: the library's calls on runs of bytes. The Python code beside it cuts arrays into such runs.

mod calls;
mod cast;
mod dlpack;
mod element_type;
mod ggml;
mod packing;
mod scheme;
mod strided;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;
    use std::ffi::OsString;

    #[pymodule_export]
    use crate::{
        calls::Options,
        cast::{cast, measure_cast, short_cast},
        dlpack::Imported,
        element_type::ElementType,
        ggml::BlockType,
        packing::{pack, unpack},
        scheme::{CheckedScheme, abs_max, formats},
        strided::{gather, scatter},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The instruction set that conversions use on this CPU, such as "avx2".
    #[pyfunction]
    fn cpu_path() -> &'static str {
        dtypebuf::cpu_path()
    }

    #[pyfunction]
    fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| dtypebuf_convert::run(arguments))
    }
}
