//! The C API: one boundary, then one file per object. The doc comments here become `include/dtypebuf.h`.

#![allow(non_camel_case_types)]

mod boundary;
mod last_error;

// Each file is a section of the header, titled by its first line, in this order: what a newcomer needs comes first.
mod status;

mod dtype;

mod options;

mod loss;

mod convert;

mod scheme;

mod quantize;

mod ggml;

mod plan;

mod allocation;

mod buffer;

mod workspace;

mod dlpack;

mod library;
