//! Rows of elements in memory. Packed elements may start and end inside a byte, so positions are counted in bits.

use super::access::Access;
use super::window::Window;
use crate::cpu::{Room, Scratch};
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// The most packed elements that are read or written at a time, where they do not fill whole bytes.
pub(crate) const SHIFTED_RUN: usize = 1024;

/// Room for such a run, moved to the start of a byte.
pub(crate) type ShiftScratch = Scratch<SHIFTED_RUN>;

/// It holds addresses only. Those who read or write through it promise that their elements are there.
#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    start: *mut u8,
    /// The position of the element at row 0 and column 0. It wraps round if `start` is at a later element.
    origin: u64,
    /// From one row to the next.
    stride: u64,
    element_bits: u64,
}

// SAFETY: threads that share one keep their elements apart.
unsafe impl Sync for Matrix {}

impl Matrix {
    /// `stride` is in bits.
    #[inline(always)]
    pub fn new(start: *const u8, element_bits: usize, stride: u64) -> Self {
        Self { start: start.cast_mut(), origin: 0, stride, element_bits: element_bits as u64 }
    }

    /// One row, which starts `bit` bits into the byte at `start`.
    #[inline(always)]
    pub fn row(start: *const u8, bit: usize, element_bits: usize) -> Self {
        Self { origin: bit as u64, ..Self::new(start, element_bits, 0) }
    }

    /// A matrix whose `window` has its first element at `start`, and no gaps between its rows.
    #[inline(always)]
    pub fn holding(window: Window, start: *const u8, element_bits: usize) -> Self {
        Self::new(start, element_bits, window.columns as u64 * element_bits as u64).starting_at(window)
    }

    /// The same memory, where the first element is that of `window`.
    #[inline(always)]
    pub fn starting_at(self, window: Window) -> Self {
        Self { origin: self.position(window).wrapping_neg(), ..self }
    }

    /// The same matrix, with the size of its elements as the caller's constant.
    #[inline(always)]
    pub fn with_element_bits(self, element_bits: usize) -> Self {
        debug_assert_eq!(element_bits, self.element_bits());
        Self { element_bits: element_bits as u64, ..self }
    }

    #[inline(always)]
    pub fn is_missing(self) -> bool {
        self.start.is_null()
    }

    #[inline(always)]
    fn position(self, window: Window) -> u64 {
        let (row, column) = (window.row as u64, window.column as u64);
        self.origin.wrapping_add(row.wrapping_mul(self.stride)).wrapping_add(column.wrapping_mul(self.element_bits))
    }

    /// The byte in which `window` starts.
    #[inline(always)]
    pub fn address(self, window: Window) -> *mut u8 {
        self.start.wrapping_add((self.position(window) / 8) as usize)
    }

    #[inline(always)]
    pub fn byte_stride(self) -> usize {
        (self.stride / 8) as usize
    }

    #[inline(always)]
    pub fn element_bits(self) -> usize {
        self.element_bits as usize
    }

    /// Whether each row of `window` starts where the one before it ends.
    #[inline(always)]
    pub fn is_gapless(self, window: Window) -> bool {
        window.rows == 1 || self.stride == window.columns as u64 * self.element_bits
    }

    /// Whether each row of `window` starts and ends with a byte.
    #[inline(always)]
    pub fn has_whole_bytes(self, window: Window) -> bool {
        let stride = if window.rows == 1 { 0 } else { self.stride };
        (self.position(window) | (window.columns as u64 * self.element_bits) | stride).is_multiple_of(8)
    }

    /// Whether no byte holds both an element of `window` and one of `other_window` in `other`.
    #[inline(always)]
    pub fn is_apart(self, window: Window, other: Self, other_window: Window) -> bool {
        let (ours, theirs) = (self.addresses(window), other.addresses(other_window));
        ours.end <= theirs.start || theirs.end <= ours.start || self.has_rows_apart(window, other, other_window)
    }

    /// Compares row by row, because the rows of two matrices may be interleaved in memory.
    #[cold]
    fn has_rows_apart(self, window: Window, other: Self, other_window: Window) -> bool {
        let mut theirs = other_window.each_row().map(|row| other.addresses(row)).peekable();
        window.each_row().map(|row| self.addresses(row)).all(|ours| {
            while theirs.next_if(|row| row.end <= ours.start).is_some() {}
            theirs.peek().is_none_or(|row| ours.end <= row.start)
        })
    }

    /// From the first byte of a window to its last.
    #[inline(always)]
    fn addresses(self, window: Window) -> Range<usize> {
        let end = self.position(Window { row: window.end_row() - 1, column: window.end_column(), ..window });
        self.address(window).addr()..self.start.addr().wrapping_add((end.wrapping_add(7) / 8) as usize)
    }

    /// The bytes of a gapless window that starts with a byte.
    ///
    /// # Safety
    /// They are readable, and nothing writes them during `'a`.
    #[inline(always)]
    pub unsafe fn bytes<'a>(self, run: Window) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(self.address(run), ((self.bits_in(run) + 7) >> 3) as usize) }
    }

    /// As [`Matrix::bytes`], to be written.
    ///
    /// # Safety
    /// They are writable, and nothing else uses them during `'a`.
    #[inline(always)]
    pub unsafe fn room<'a>(self, run: Window) -> &'a mut Room {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts_mut(self.address(run).cast(), ((self.bits_in(run) + 7) >> 3) as usize) }
    }

    #[inline(always)]
    fn bits_in(self, run: Window) -> u64 {
        run.len() as u64 * self.element_bits
    }

    /// The elements of a gapless window, as an array of their own.
    ///
    /// # Safety
    /// They are readable, and nothing writes them while the result lives. They fill whole bytes, or are at most
    /// [`SHIFTED_RUN`].
    #[inline(always)]
    pub unsafe fn read(self, run: Window, scratch: &mut ShiftScratch) -> &[u8] {
        let (shift, bits) = (self.position(run) % 8, self.bits_in(run));
        // SAFETY: the caller's promise.
        unsafe {
            if (shift | bits).is_multiple_of(8) {
                return self.bytes(run);
            }
            read_bits(self.address(run), shift as usize, bits as usize, scratch.room())
        }
    }

    /// Stores the elements of a gapless window, which `fill` writes as an array of their own. Their neighbours' bits
    /// are kept, even if other threads write those meanwhile.
    ///
    /// # Safety
    /// They are writable, and nothing else uses them. They fill whole bytes, or are at most [`SHIFTED_RUN`].
    #[inline(always)]
    pub unsafe fn write(self, run: Window, access: Access, fill: impl FnOnce(&mut Room) -> &mut [u8]) {
        let (shift, bits, mut scratch) = (self.position(run) % 8, self.bits_in(run), ShiftScratch::new());
        let is_whole = (shift | bits).is_multiple_of(8);
        // SAFETY: the caller's promise.
        let room = if is_whole { unsafe { self.room(run) } } else { &mut scratch.room()[..bits.div_ceil(8) as usize] };
        (if is_whole { access } else { Access::Cached }).write(
            room,
            #[inline(always)]
            |room| {
                let packed = fill(room);
                if !is_whole {
                    // SAFETY: the caller's promise.
                    unsafe { write_bits(packed, self.address(run), shift as usize, bits as usize) };
                }
                packed
            },
        );
    }

    /// Clears the byte in which a whole array of `count` elements ends, if it has spare bits. Writing keeps them.
    ///
    /// # Safety
    /// The array is missing or writable, and its elements are yet to be written.
    #[inline(always)]
    pub unsafe fn clear_spare_bits(self, count: usize) {
        let bits = (count as u64).wrapping_mul(self.element_bits);
        if !bits.is_multiple_of(8) && !self.is_missing() {
            // SAFETY: the caller's promise.
            unsafe { self.start.add((bits / 8) as usize).write(0) };
        }
    }

    /// The first element of `window`, which has 4 bits.
    ///
    /// # Safety
    /// It is readable.
    #[inline(always)]
    pub unsafe fn nibble(self, window: Window) -> u8 {
        // SAFETY: the caller's promise.
        (unsafe { read_shared(self.address(window)) }) >> (self.position(window) % 8) & 0xf
    }
}

/// Reads a byte in which another thread may be writing other elements.
#[inline(always)]
unsafe fn read_shared(byte: *mut u8) -> u8 {
    // SAFETY: the callers' bytes are readable, and a relaxed load of one works on read-only memory.
    unsafe { AtomicU8::from_ptr(byte) }.load(Relaxed)
}

/// Moves `count` bits, which start `shift` bits into `src`, to the start of `room`.
#[inline(never)]
unsafe fn read_bits(src: *mut u8, shift: usize, count: usize, room: &mut Room) -> &[u8] {
    let (room, last) = (&mut room[..count.div_ceil(8)], (shift + count - 1) / 8);
    let join = |low: u8, high: u8| (u16::from_le_bytes([low, high]) >> shift) as u8;
    // SAFETY: the bytes up to `last` hold the caller's elements, and only the two at the ends hold any others.
    unsafe {
        for (at, byte) in room[..last.saturating_sub(1)].iter_mut().enumerate().skip(1) {
            byte.write(join(*src.add(at), *src.add(at + 1)));
        }
        for at in [0, last.saturating_sub(1), room.len() - 1] {
            room[at].write(join(read_shared(src.add(at)), read_shared(src.add(last.min(at + 1)))));
        }
        room.assume_init_ref()
    }
}

/// Moves the first `count` bits of `packed` to `shift` bits into `dst`.
#[inline(never)]
unsafe fn write_bits(packed: &[u8], dst: *mut u8, shift: usize, count: usize) {
    let last = (shift + count - 1) / 8;
    let join = |low: u8, high: u8| (u16::from_le_bytes([low, high]) << shift >> 8) as u8;
    // SAFETY: the bytes up to `last` hold the caller's elements, and only the two at the ends hold any others.
    unsafe {
        let merge = |at: usize, bits: u8, mask: u8| {
            if mask == 0xff {
                return dst.add(at).write(bits);
            }
            let byte = AtomicU8::from_ptr(dst.add(at));
            byte.fetch_and(!mask, Relaxed);
            byte.fetch_or(bits & mask, Relaxed);
        };
        let (first_mask, last_mask) = (0xff << shift, 0xff >> (8 * (last + 1) - shift - count));
        merge(0, join(0, packed[0]), if last == 0 { first_mask & last_mask } else { first_mask });
        for (at, pair) in (1..).zip(packed[..last].windows(2)) {
            dst.add(at).write(join(pair[0], pair[1]));
        }
        if last > 0 {
            merge(last, join(packed[last - 1], packed.get(last).copied().unwrap_or(0)), last_mask);
        }
    }
}
