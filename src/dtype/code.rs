//! Reading and writing one element of an array as its *code*: its bit pattern, in the low bits of a word.

use super::DType;

impl DType {
    /// The code of the element at `index` of a numeric array that starts with `bytes`.
    #[inline(always)]
    pub(crate) fn read_code(self, bytes: &[u8], index: usize) -> u64 {
        fn element<const N: usize>(bytes: &[u8], index: usize) -> [u8; N] {
            bytes.as_chunks().0[index]
        }
        match self.bits() {
            8 => bytes[index].into(),
            16 => u16::from_ne_bytes(element(bytes, index)).into(),
            32 => u32::from_ne_bytes(element(bytes, index)).into(),
            64 => u64::from_ne_bytes(element(bytes, index)),
            bits => {
                let (first, shift) = self.bit_place(index);
                let next = if shift + bits > 8 { bytes[first + 1] } else { 0 };
                u64::from(u16::from_le_bytes([bytes[first], next]) >> shift) & self.code_mask()
            }
        }
    }

    /// Sets the element at `index` to the low bits of `code`, and keeps the bits of its neighbours.
    #[inline]
    pub(crate) fn write_code(self, bytes: &mut [u8], index: usize, code: u64) {
        match self.bits() {
            8 => bytes[index] = code as u8,
            16 => bytes.as_chunks_mut().0[index] = (code as u16).to_ne_bytes(),
            32 => bytes.as_chunks_mut().0[index] = (code as u32).to_ne_bytes(),
            64 => bytes.as_chunks_mut().0[index] = code.to_ne_bytes(),
            bits => {
                let (first, shift) = self.bit_place(index);
                let (mask, code) = ((self.code_mask() << shift).to_le_bytes(), (code << shift).to_le_bytes());
                for (at, byte) in bytes[first..][..(shift + bits).div_ceil(8)].iter_mut().enumerate() {
                    *byte = (*byte & !mask[at]) | (code[at] & mask[at]);
                }
            }
        }
    }

    /// Writes a lone element to the [`DType::size`] bytes of `out`, with any spare bits zero.
    pub(crate) fn store_code(self, code: u64, out: &mut [u8]) {
        out[0] = 0;
        self.write_code(out, 0, code);
    }

    /// The bits that a code has.
    #[inline(always)]
    pub(crate) const fn code_mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The byte in which the element at `index` starts, and the bit within that byte.
    #[inline(always)]
    pub(crate) const fn bit_place(self, index: usize) -> (usize, usize) {
        let bit = index as u128 * self.bits() as u128;
        ((bit / 8) as usize, (bit % 8) as usize)
    }
}
