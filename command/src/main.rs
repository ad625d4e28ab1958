//! `dtypebuf-convert`: casts, quantises and dequantises safetensors files and Hugging Face models.

// A module imports only from those above it.
mod printable;

mod cleanup;

mod input_file;

mod output;

mod header;

mod format;

mod config;

mod side_files;

mod model;

mod convention;

mod dequantize;

mod weights;

mod architectures;

mod layers;

mod arguments;

mod plan;

mod stream;

mod report;

mod run;

use arguments::Arguments;
use clap::Parser;
use std::io::{self, Write};
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    cleanup::on_signals();
    input_file::raise_limit_on_open_files();
    match run::convert(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", printable::text(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}
