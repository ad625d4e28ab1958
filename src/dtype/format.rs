//! The bit layout of each floating-point type.

/// How a format spends the codes that are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Specials {
    /// The top exponent holds the infinities and the NaNs.
    Ieee,
    /// No infinity; the magnitude of all ones is NaN.
    NanOnly,
    /// No infinity and no negative zero, whose code is the only NaN.
    NanAtNegativeZero,
}

/// A sign bit, then an exponent, then a mantissa. A *code* is a value's bit pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FloatFormat {
    pub exponent_bits: u32,
    /// Without the implicit leading one.
    pub mantissa_bits: u32,
    pub bias: u32,
    pub specials: Specials,
}

impl FloatFormat {
    pub const F16: Self = Self::new(5, 10, 15, Specials::Ieee);
    pub const BF16: Self = Self::new(8, 7, 127, Specials::Ieee);
    pub const F32: Self = Self::new(8, 23, 127, Specials::Ieee);
    pub const F64: Self = Self::new(11, 52, 1023, Specials::Ieee);
    pub const E4M3FN: Self = Self::new(4, 3, 7, Specials::NanOnly);
    pub const E5M2: Self = Self::new(5, 2, 15, Specials::Ieee);
    pub const E4M3FNUZ: Self = Self::new(4, 3, 8, Specials::NanAtNegativeZero);
    pub const E5M2FNUZ: Self = Self::new(5, 2, 16, Specials::NanAtNegativeZero);

    const fn new(exponent_bits: u32, mantissa_bits: u32, bias: u32, specials: Specials) -> Self {
        Self { exponent_bits, mantissa_bits, bias, specials }
    }

    pub const fn bits(self) -> u32 {
        1 + self.exponent_bits + self.mantissa_bits
    }

    pub const fn sign_mask(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub const fn mantissa_mask(self) -> u64 {
        (1 << self.mantissa_bits) - 1
    }

    pub const fn has_infinity(self) -> bool {
        matches!(self.specials, Specials::Ieee)
    }

    pub const fn has_negative_zero(self) -> bool {
        !matches!(self.specials, Specials::NanAtNegativeZero)
    }

    /// The code of the largest finite value.
    pub const fn max_finite(self) -> u64 {
        self.overflow() - 1
    }

    /// The code after the largest finite one: infinity, or NaN where the format has no infinity.
    pub const fn overflow(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign_mask() - 1 - self.mantissa_mask(),
            Specials::NanOnly => self.sign_mask() - 1,
            Specials::NanAtNegativeZero => self.sign_mask(),
        }
    }

    /// The code of the positive quiet NaN with no payload.
    pub const fn nan(self) -> u64 {
        if self.has_infinity() { self.overflow() | 1 << (self.mantissa_bits - 1) } else { self.overflow() }
    }

    /// The code of 2<sup>`exponent`</sup>, which the format must hold.
    pub const fn power_of_two(self, exponent: i32) -> u64 {
        let biased = exponent + self.bias as i32;
        if biased > 0 { (biased as u64) << self.mantissa_bits } else { 1 << (self.mantissa_bits as i32 + biased - 1) }
    }
}
