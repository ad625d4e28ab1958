//! Between the library's packed elements of 4 or 6 bits, and ml_dtypes', which have a byte each.

use crate::calls::{Bytes, BytesMut};
use pyo3::prelude::*;

/// Four elements fill whole bytes at either width.
const GROUP: usize = 4;

#[pyfunction]
pub fn pack(py: Python, padded: Bytes, mut packed: BytesMut, bits: usize) -> PyResult<()> {
    let (padded, packed) = (padded.as_slice()?, packed.as_slice_mut()?);
    py.detach(|| pack_slice(padded, packed, bits));
    Ok(())
}

#[pyfunction]
pub fn unpack(py: Python, packed: Bytes, mut padded: BytesMut, bits: usize) -> PyResult<()> {
    let (packed, padded) = (packed.as_slice()?, padded.as_slice_mut()?);
    py.detach(|| unpack_slice(packed, padded, bits));
    Ok(())
}

pub fn pack_slice(padded: &[u8], packed: &mut [u8], bits: usize) {
    match bits {
        4 => regroup::<GROUP, 2>(padded, packed),
        _ => regroup::<GROUP, 3>(padded, packed),
    }
}

pub fn unpack_slice(packed: &[u8], padded: &mut [u8], bits: usize) {
    match bits {
        4 => regroup::<2, GROUP>(packed, padded),
        _ => regroup::<3, GROUP>(packed, padded),
    }
}

/// Moves each group of elements from `FROM` bytes to `TO` bytes. Bits that hold no element are ignored, and written as 0.
fn regroup<const FROM: usize, const TO: usize>(src: &[u8], dst: &mut [u8]) {
    let move_group = |src: &[u8], dst: &mut [u8]| {
        let (from_bits, to_bits) = (8 * FROM / GROUP, 8 * TO / GROUP);
        let (mut bytes, mask) = ([0; 4], (1 << from_bits.min(to_bits)) - 1);
        bytes[..src.len()].copy_from_slice(src);
        let element = |at| (u32::from_le_bytes(bytes) >> (at * from_bits) & mask) << (at * to_bits);
        let moved = (0..GROUP).fold(0, |moved, at| moved | element(at));
        dst.copy_from_slice(&moved.to_le_bytes()[..dst.len()]);
    };
    let groups = (src.len() / FROM).min(dst.len() / TO);
    let ((src, last_src), (dst, last_dst)) = (src.split_at(groups * FROM), dst.split_at_mut(groups * TO));
    for (src, dst) in src.as_chunks::<FROM>().0.iter().zip(dst.as_chunks_mut::<TO>().0) {
        move_group(src, dst);
    }
    if !last_dst.is_empty() {
        move_group(last_src, last_dst);
    }
}
