//! `dtypebuf-convert`: casts, quantises and dequantises safetensors files and Hugging Face models.

#[global_allocator]
static ALLOCATOR: dtypebuf_convert::ExitWhenExhausted = dtypebuf_convert::ExitWhenExhausted;

fn main() -> std::process::ExitCode {
    dtypebuf_convert::run(std::env::args_os().skip(1)).into()
}
