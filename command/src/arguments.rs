//! The command line.

use crate::format::Format;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use glob::Pattern;
use std::ffi::OsString;
use std::iter;
use std::num::NonZeroUsize;
use std::path::PathBuf;

const NAME: &str = "dtypebuf-convert";
const USAGE: &str = "\
dtypebuf-convert [OPTIONS] <INPUT> <OUTPUT> <FORMAT>
       dtypebuf-convert [OPTIONS] <INPUT> <FORMAT> --dry-run
       dtypebuf-convert [OPTIONS] <INPUT>";
const AFTER_HELP: &str = "\
Formats:
  bf16, f16, f32, e4m3, ...  A plain cast to that type
  fp8, int8                  Linear layers in 8 bits, with a scale for each row
  fp8-block                  Linear layers in e4m3, with a scale for each tile of 128 x 128
  int4                       Linear layers in 4 bits, with a scale for each group of 32
  mxfp8, mxfp4, nvfp4        Linear layers in the MX formats, or in NVIDIA's FP4

Quantised models are written as compressed-tensors. Those, and the usual kinds of fp8, are also read.
With only INPUT, it lists the model's types and what each format would weigh and lose.

Examples:
  dtypebuf-convert model/
  dtypebuf-convert model/ model-fp8/ fp8
  dtypebuf-convert model-fp8/ model-bf16/ bf16
  dtypebuf-convert model/ int4 --keep '*.down_proj.weight' --dry-run
  dtypebuf-convert f32.safetensors f16.safetensors f16 --saturate --keep '*router*'";

/// Casts, quantises or dequantises a safetensors file or a Hugging Face model.
#[derive(Parser, Clone)]
#[command(name = NAME, version, override_usage = USAGE, after_help = AFTER_HELP, arg_required_else_help = true)]
pub struct Options {
    /// A safetensors file, or the folder of a model or a pipeline
    pub input: PathBuf,
    /// The file or folder to write; a folder must be new or empty
    output: Option<PathBuf>,
    /// A float type, or one of the formats below
    format: Option<Format>,
    /// Leave the tensors whose names match this glob in their own type; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub keep: Vec<Pattern>,
    /// In a cast, clamp finite values that are too large for the type
    #[arg(long)]
    pub saturate: bool,
    /// Cast every float tensor, whatever it loses and whatever the model holds wide
    #[arg(long)]
    pub cast_all: bool,
    /// Quantise a model that is not known to load afterwards
    #[arg(long)]
    pub unverified: bool,
    /// Replace the output file if it exists
    #[arg(long)]
    pub force: bool,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "COUNT")]
    pub threads: Option<NonZeroUsize>,
    /// Report the losses, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Report as JSON
    #[arg(long)]
    pub json: bool,
}

pub enum Request {
    Survey,
    /// A dry run has no output.
    Convert {
        format: Format,
        output: Option<PathBuf>,
    },
}

pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<(Request, Options), clap::Error> {
    let options = Options::try_parse_from(iter::once(NAME.into()).chain(arguments))?;
    let error = |message: &str| Options::command().error(ErrorKind::InvalidValue, message);
    let format = match (&options.output, options.format) {
        (None, _) => return Ok((Request::Survey, options)),
        (Some(_), Some(format)) => format,
        (Some(second), None) if options.dry_run => {
            second.to_string_lossy().parse().map_err(|cause: String| error(&cause))?
        }
        (Some(_), None) => return Err(error("a conversion needs an OUTPUT and a FORMAT")),
    };
    if options.cast_all && matches!(format, Format::Quantized(_)) {
        return Err(error(&format!("--cast-all is for a cast to a float type, which {format} is not")));
    }
    Ok((Request::Convert { format, output: options.output.clone().filter(|_| !options.dry_run) }, options))
}
