/*
 * dtypebuf: exact numeric conversion, quantisation and typed buffers. SPDX-License-Identifier: MIT
 * Generated from src/ffi. To update it: UPDATE_HEADER=1 cargo test --test header
 *
 * These conventions hold for every function:
 * - A call that can fail returns dtb_status. After a failure it has changed nothing, its handle outputs are NULL, and
 *   dtb_last_error() names the function and the cause: for a bad argument, its name and its value.
 * - Enumerations are fixed-width integers, checked on entry. Zero is the default; for a dtype it is invalid.
 * - An options struct starts with struct_size: zero the struct, then set that field to its sizeof. Zeroed fields and a
 *   NULL pointer mean the defaults. A shorter struct from an older header works, and a longer one works while the
 *   fields that this library does not know are zero. A size below that of the struct's first release is refused.
 * - Counts, offsets and strides are in elements, but in bytes for a plan and where their name starts with byte_.
 * - Data needs no padding, and but for a plan's importance no alignment. Its pointer may be NULL when the count is 0.
 * - There is no initialisation call and no background thread.
 */
