//! A dtype, a shape and strides over shared storage.
