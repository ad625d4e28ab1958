//! Addresses that can point inside a byte, and the elements there.

use crate::dtype::DType;
use std::slice;

/// Where an element starts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct BitPointer {
    pub byte: *mut u8,
    /// Counted from the lowest bit of the byte. It is 0 unless the type is packed.
    pub bit: usize,
}

// SAFETY: it is only an address; those who use it keep their bytes apart.
unsafe impl Sync for BitPointer {}

impl BitPointer {
    #[inline(always)]
    pub fn of(byte: *const u8) -> Self {
        Self { byte: byte.cast_mut(), bit: 0 }
    }

    /// Moves by so many elements. It counts them in eights, because their bits may overflow a word.
    #[inline(always)]
    pub fn offset(self, elements: isize, dtype: DType) -> Self {
        let eights = self.byte.wrapping_offset((elements >> 3).wrapping_mul(dtype.bits() as isize));
        Self { byte: eights, ..self }.skip_bits((elements & 7) as usize * dtype.bits())
    }

    #[inline(always)]
    fn skip_bits(self, count: usize) -> Self {
        Self { byte: self.byte.wrapping_add((self.bit + count) / 8), bit: (self.bit + count) % 8 }
    }

    /// The first byte that holds nothing from before this element.
    pub fn next_whole_byte(self) -> *mut u8 {
        self.skip_bits(7).byte
    }

    /// # Safety
    /// An element of the numeric `dtype` is readable here.
    #[inline(always)]
    pub unsafe fn read_code(self, dtype: DType) -> u64 {
        // SAFETY: the caller's promise.
        unsafe {
            match dtype.is_packed() {
                true => self.read_bits(dtype.bits()).into(),
                false => dtype.read_code(slice::from_raw_parts(self.byte, dtype.size()), 0),
            }
        }
    }

    /// # Safety
    /// An element of the numeric `dtype` is writable here, and no other thread uses its bytes.
    #[inline(always)]
    pub unsafe fn write_code(self, dtype: DType, code: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            match dtype.bits() {
                8 => self.byte.write(code as u8),
                16 => self.byte.cast::<u16>().write_unaligned(code as u16),
                32 => self.byte.cast::<u32>().write_unaligned(code as u32),
                64 => self.byte.cast::<u64>().write_unaligned(code),
                bits => self.write_bits(bits, code as u8),
            }
        }
    }

    /// # Safety
    /// The bytes of `count` bits, which is 1 to 8, are readable.
    unsafe fn read_bits(self, count: usize) -> u8 {
        // SAFETY: the caller's promise.
        let bytes = unsafe { [*self.byte, *self.skip_bits(count - 1).byte] };
        (u16::from_le_bytes(bytes) >> self.bit & ((1 << count) - 1)) as u8
    }

    /// # Safety
    /// The bytes of `count` bits, which is 1 to 8, are writable, and no other thread uses them.
    unsafe fn write_bits(self, count: usize, value: u8) {
        let (mask, value) = (((1u16 << count) - 1) << self.bit, u16::from(value) << self.bit);
        // SAFETY: the caller's promise.
        let bytes = unsafe { slice::from_raw_parts_mut(self.byte, (self.bit + count).div_ceil(8)) };
        for ((byte, mask), value) in bytes.iter_mut().zip(mask.to_le_bytes()).zip(value.to_le_bytes()) {
            *byte = (*byte & !mask) | (value & mask);
        }
    }
}
