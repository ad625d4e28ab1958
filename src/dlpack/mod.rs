//! Exchanging buffers through DLPack.
