//! The command `dtypebuf-convert`, for a program that runs it in its own process.

// A module imports only from those above it.
mod printable;

mod cleanup;

mod input_file;

mod json;

mod output;

mod header;

mod format;

mod names;

mod config;

mod model;

mod side_files;

mod input;

mod declared;

mod foreign;

mod dequantize;

mod weights;

mod architectures;

mod layers;

mod ignore;

mod arguments;

mod plan;

mod layout;

mod harm;

mod stream;

mod shards;

mod report;

mod survey;

mod convert;

use arguments::Request;
#[doc(hidden)]
pub use cleanup::ExitWhenExhausted;
pub use format::Quantization;
use std::ffi::OsString;
use std::io::{self, Write};

/// Runs the command with the arguments that follow its name, and returns its exit status.
///
/// It prints as the command does. While it runs, SIGINT and any signal that would end the process remove the unfinished
/// output, and then end the process. Calls from several threads take turns.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let (request, options) = match arguments::parse(arguments) {
        Ok(parsed) => parsed,
        Err(error) => {
            let _ = error.print().and_then(|()| io::stdout().flush());
            return error.exit_code() as u8;
        }
    };
    let _handlers = cleanup::SignalHandlers::install();
    input_file::raise_limit_on_open_files();
    let result = input::Input::open(&options.input).and_then(|input| match request {
        Request::Survey => survey::survey(&input, &options),
        Request::Convert { format, output } => convert::convert(&input, output.as_deref(), format, &options),
    });
    let Err(error) = result else { return 0 };
    let _ = writeln!(io::stderr(), "error: {}", printable::text(&format!("{error:#}")));
    1
}
