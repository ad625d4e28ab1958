//! Setting every element of a layout to one value.

use super::bit_pointer::BitPointer;
use super::grid::Pointers;
use super::layout::{Layout, MAX_RANK};
use super::move_patch::Mover;
use super::move_runs::{fill_run, repeated};
use super::parts::{PIECE, for_each_piece};
use super::walk::{AxisOrder, DST, Walk};
use crate::cpu::Room;
use crate::cpu::memory::{LINE, stream};
use crate::dtype::DType;
use crate::execute::ALWAYS_CACHED;
use std::slice;

/// # Safety
/// The elements of `layout`, of the numeric `dtype`, are writable from `data`, and no other thread uses them.
#[inline]
pub(crate) unsafe fn fill(data: *mut u8, dtype: DType, layout: &Layout, code: u64) {
    let (size, count) = (dtype.size(), layout.count());
    // SAFETY: the caller's promise.
    unsafe {
        if dtype.is_packed() {
            fill_packed(data, dtype, count, code);
        } else if layout.is_contiguous() {
            fill_contiguous(data, count * size, size, repeated(code, size));
        } else {
            fill_strided(data, dtype, layout, repeated(code, size));
        }
    }
}

/// # Safety
/// As for [`fill`]. `word` repeats an element of whole bytes.
#[inline(never)]
unsafe fn fill_strided(data: *mut u8, dtype: DType, layout: &Layout, word: u64) {
    let mut walk = Walk::new(layout.shape(), [Some(layout.strides()); 2], AxisOrder::Any);
    let (first, size) = (BitPointer::of(data).offset(walk.start[DST], dtype).byte, dtype.size());
    // SAFETY: the caller's promise.
    unsafe {
        if walk.as_run().is_some() {
            return fill_contiguous(first, layout.count() * size, size, word);
        }
        // A fill reads nothing, so it gains nothing from patches that fit the cache.
        walk.cut(usize::MAX, [8; 3]);
        let mover = Mover::new(walk.patch_lens(), [&[0; MAX_RANK], walk.strides(DST)], size, 0);
        mover.run(walk.patch_lens(), Pointers { src: (&raw const word).cast(), dst: first }, [0; 2]);
    }
}

/// # Safety
/// `len` bytes are writable at `data`. `word` repeats an element of `size` bytes.
#[inline(always)]
unsafe fn fill_contiguous(data: *mut u8, len: usize, size: usize, word: u64) {
    // Where all the bytes are equal, `fill_run` calls `memset`, which is already tuned for the machine.
    if len <= ALWAYS_CACHED || word == word.rotate_left(8) {
        // SAFETY: the caller's promise.
        return unsafe { fill_run(data, len, size, word) };
    }
    let head = (data.addr().wrapping_neg() % LINE) & !(size - 1);
    let piece = [word; PIECE / 8];
    // SAFETY: as above. Each piece starts at an element, and the executor fences the streaming stores.
    unsafe {
        fill_run(data, head, size, word);
        for_each_piece(data.add(head), len - head, |dst, len, access| {
            if !access.is_streamed() {
                return fill_run(dst, len, size, word);
            }
            for room in slice::from_raw_parts_mut(dst.cast(), len).chunks_mut(PIECE) {
                stream(&bytemuck::bytes_of(&piece)[..room.len()], room);
            }
        })
    }
}

/// # Safety
/// `count` elements are writable at `data`.
unsafe fn fill_packed(data: *mut u8, dtype: DType, count: usize, code: u64) {
    // Four elements fill two bytes or three, and both divide the strip.
    let (four, whole) = ((0..4).fold(0, |four, _| four << dtype.bits() | code).to_le_bytes(), count & !3);
    let mut strip = [0; 384];
    strip.iter_mut().zip(four[..dtype.bits() / 2].iter().cycle()).take(whole).for_each(|(byte, &value)| *byte = value);
    // SAFETY: the caller's promise.
    unsafe {
        let bytes: &mut Room = slice::from_raw_parts_mut(data.cast(), dtype.bytes_of(whole));
        bytes.chunks_mut(strip.len()).for_each(|room| _ = room.write_copy_of_slice(&strip[..room.len()]));
        (whole..count).for_each(|at| BitPointer::of(data).offset(at as isize, dtype).write_code(dtype, code));
    }
}
