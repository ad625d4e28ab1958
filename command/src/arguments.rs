//! The command line.

use crate::format::Format;
use glob::Pattern;
use std::num::NonZeroUsize;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Formats:
  bf16, f16, f32, e4m3, ...  A plain cast of every float tensor to that type
  fp8, int8                  Linear layers in 8 bits, with a scale for each row
  fp8-block                  Linear layers in e4m3, with a scale for each tile of 128 x 128
  int4                       Linear layers in 4 bits, with a scale for each group of 32
  mxfp8, mxfp4, nvfp4        Linear layers in the MX formats, or in NVIDIA's FP4

Quantised models are written as compressed-tensors. Those, and DeepSeek's fp8, are also read.

Examples:
  dtypebuf-convert model/ model-fp8/ fp8
  dtypebuf-convert model-fp8/ model-bf16/ bf16
  dtypebuf-convert model/ model-int4/ int4 --keep '*.down_proj.weight' --dry-run
  dtypebuf-convert f32.safetensors f16.safetensors f16 --saturate --keep '*router*'";

/// Casts, quantises or dequantises a safetensors file or a Hugging Face model.
#[derive(clap::Parser)]
#[command(version, after_help = AFTER_HELP, arg_required_else_help = true)]
pub struct Arguments {
    /// A safetensors file, or a model's folder
    pub input: PathBuf,
    /// The file or folder to write; a folder must be new or empty
    pub output: PathBuf,
    /// A float type, or fp8, fp8-block, int8, int4, mxfp8, mxfp4 or nvfp4
    pub format: Format,
    /// Leave the tensors whose names match this glob in their own type; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub keep: Vec<Pattern>,
    /// In a cast, clamp finite values that are too large for the type
    #[arg(long)]
    pub saturate: bool,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "COUNT")]
    pub threads: Option<NonZeroUsize>,
    /// Report the losses, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Report as JSON, with every tensor
    #[arg(long)]
    pub json: bool,
}
