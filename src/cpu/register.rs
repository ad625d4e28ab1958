//! Sixteen bytes in a register, with the instructions that every CPU of the target has.

pub(crate) use hardware::{Vector, or, zip};

/// Two vectors, which a path with wider registers moves as one.
#[cfg(target_arch = "x86_64")]
pub(crate) type HalfLine = std::arch::x86_64::__m256i;
#[cfg(not(target_arch = "x86_64"))]
pub(crate) type HalfLine = [Vector; 2];

pub(crate) const VECTOR: usize = size_of::<Vector>();

#[cfg(target_arch = "x86_64")]
mod hardware {
    use std::arch::x86_64::*;

    pub type Vector = __m128i;

    #[inline(always)]
    pub fn or(a: Vector, b: Vector) -> Vector {
        // SAFETY: every x86-64 CPU has SSE2.
        unsafe { _mm_or_si128(a, b) }
    }

    /// Takes lanes of `WIDTH` bytes from `a` and `b` in turn.
    #[inline(always)]
    pub fn zip<const WIDTH: usize>(a: Vector, b: Vector) -> [Vector; 2] {
        // SAFETY: every x86-64 CPU has SSE2.
        unsafe {
            match WIDTH {
                1 => [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)],
                2 => [_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)],
                4 => [_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)],
                _ => [_mm_unpacklo_epi64(a, b), _mm_unpackhi_epi64(a, b)],
            }
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod hardware {
    use bytemuck::must_cast as cast;
    use std::arch::aarch64::*;

    pub type Vector = uint8x16_t;

    #[inline(always)]
    pub fn or(a: Vector, b: Vector) -> Vector {
        // SAFETY: every aarch64 CPU has NEON.
        unsafe { vorrq_u8(a, b) }
    }

    #[inline(always)]
    pub fn zip<const WIDTH: usize>(a: Vector, b: Vector) -> [Vector; 2] {
        // SAFETY: every aarch64 CPU has NEON.
        unsafe {
            match WIDTH {
                1 => [vzip1q_u8(a, b), vzip2q_u8(a, b)],
                2 => cast([vzip1q_u16(cast(a), cast(b)), vzip2q_u16(cast(a), cast(b))]),
                4 => cast([vzip1q_u32(cast(a), cast(b)), vzip2q_u32(cast(a), cast(b))]),
                _ => cast([vzip1q_u64(cast(a), cast(b)), vzip2q_u64(cast(a), cast(b))]),
            }
        }
    }
}

#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little"))))]
mod hardware {
    pub type Vector = [u8; 16];

    #[inline(always)]
    pub fn or(a: Vector, b: Vector) -> Vector {
        std::array::from_fn(|at| a[at] | b[at])
    }

    #[inline(always)]
    pub fn zip<const WIDTH: usize>(a: Vector, b: Vector) -> [Vector; 2] {
        let mut zipped = [[0; 16]; 2];
        for (lane, bytes) in zipped.as_flattened_mut().as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
            *bytes = [a, b][lane % 2].as_chunks().0[lane / 2];
        }
        zipped
    }
}
