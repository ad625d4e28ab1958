//! Each type's block, field by field. The modules below say what the bytes mean, and how they are made.
//!
//! A *run* of n bytes with k-bit fields holds 8 / k groups of n consecutive elements, called *stretches*. Byte i has
//! element i of each stretch, with the first stretch in its lowest bits.

#![allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "they are named as the types are")]

mod fields;
mod k_quants;
mod low_bit;
mod simple;
mod uneven;

use crate::cpu::Lanes;

/// A little-endian f16.
type Half = [u8; 2];

pub(super) trait Block: bytemuck::Pod {
    /// The number of elements.
    const LEN: usize;
}

macro_rules! blocks {
    ($($name:ident[$len:literal] { $($field:ident: $type:ty),+ })+) => {$(
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub(super) struct $name { $($field: $type),+ }

        impl Block for $name {
            const LEN: usize = $len;
        }

        // Strips are powers of two, and hold whole blocks.
        const _: () = assert!(align_of::<$name>() == 1 && $name::LEN.is_power_of_two());
        // SAFETY: the fields are bytes, with no padding between them.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl bytemuck::Pod for $name {}
    )+};
}

blocks! {
    Q4_0[32] { d: Half, nibbles: [u8; 16] }
    Q4_1[32] { d: Half, m: Half, nibbles: [u8; 16] }
    Q5_0[32] { d: Half, fifth_bits: [u8; 4], nibbles: [u8; 16] }
    Q5_1[32] { d: Half, m: Half, fifth_bits: [u8; 4], nibbles: [u8; 16] }
    Q8_0[32] { d: Half, codes: Lanes<u8> }
    Q8_1[32] { d: Half, sum: Half, codes: Lanes<u8> }
    Q8_K[256] { d: [u8; 4], codes: [Lanes<u8>; 8], sums: [[u8; 2]; 16] }

    Q2_K[256] { scales_and_mins: [u8; 16], pairs: [Lanes<u8>; 2], d: Half, dmin: Half }
    Q3_K[256] { third_bits: Lanes<u8>, pairs: [Lanes<u8>; 2], scale_nibbles: [u8; 8], scale_pairs: [u8; 4], d: Half }
    Q4_K[256] { d: Half, dmin: Half, scales_and_mins: [[u8; 4]; 3], nibbles: [Lanes<u8>; 4] }
    Q5_K[256] { d: Half, dmin: Half, scales_and_mins: [[u8; 4]; 3], fifth_bits: Lanes<u8>, nibbles: [Lanes<u8>; 4] }
    Q6_K[256] { nibbles: [[Lanes<u8>; 2]; 2], pairs: [Lanes<u8>; 2], scales: [u8; 16], d: Half }

    IQ4_NL[32] { d: Half, nibbles: [u8; 16] }
    IQ4_XS[256] { d: Half, scale_pairs: [u8; 2], scale_nibbles: [u8; 4], nibbles: [[u8; 16]; 8] }
    MXFP4[32] { exponent: u8, nibbles: [u8; 16] }
    NVFP4[64] { scales: [u8; 4], nibbles: [[u8; 8]; 4] }

    TQ1_0[256] { first_trits: Lanes<u8>, next_trits: [u8; 16], last_trits: [u8; 4], d: Half }
    TQ2_0[256] { pairs: [Lanes<u8>; 2], d: Half }
    Q1_0[128] { d: Half, signs: [[u8; 4]; 4] }
    Q2_0[64] { d: Half, pairs: [[u8; 4]; 4] }
}
