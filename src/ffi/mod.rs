//! The C API: one boundary, then one file per object. The doc comments here become `include/dtypebuf.h`.

#![allow(non_camel_case_types)]

mod boundary;

// The header declares things in this order.
mod status;

mod library;

mod dtype;

mod options;

mod convert;

mod workspace;

mod buffer;

mod dlpack;
