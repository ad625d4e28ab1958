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
    /// No infinity and no NaN.
    None,
    /// No sign, no zero and no infinity; all ones is NaN. Every other code is a normal number.
    Unsigned,
}

/// A sign bit if there is one, then an exponent, then a mantissa. A *code* is a value's bit pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FloatFormat {
    pub exponent_bits: u32,
    /// Without the implicit leading one.
    pub mantissa_bits: u32,
    pub bias: u32,
    pub specials: Specials,
    /// `sign_mask` and `max_finite` follow from the other fields. They are stored so that code which learns the format
    /// at run time need not compute them.
    sign_mask: u64,
    max_finite: u64,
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
    pub const E2M1: Self = Self::new(2, 1, 1, Specials::None);
    pub const E2M3: Self = Self::new(2, 3, 1, Specials::None);
    pub const E3M2: Self = Self::new(3, 2, 3, Specials::None);
    pub const E8M0: Self = Self::new(8, 0, 127, Specials::Unsigned);

    const fn new(exponent_bits: u32, mantissa_bits: u32, bias: u32, specials: Specials) -> Self {
        let magnitudes = 1 << (exponent_bits + mantissa_bits);
        let (sign_mask, not_finite) = match specials {
            Specials::Ieee => (magnitudes, 1 << mantissa_bits),
            Specials::NanOnly => (magnitudes, 1),
            Specials::NanAtNegativeZero | Specials::None => (magnitudes, 0),
            Specials::Unsigned => (0, 1),
        };
        Self { exponent_bits, mantissa_bits, bias, specials, sign_mask, max_finite: magnitudes - not_finite - 1 }
    }

    pub const fn bits(self) -> u32 {
        self.has_sign() as u32 + self.exponent_bits + self.mantissa_bits
    }

    pub const fn has_sign(self) -> bool {
        self.sign_mask != 0
    }

    pub const fn sign_mask(self) -> u64 {
        self.sign_mask
    }

    pub const fn mantissa_mask(self) -> u64 {
        (1 << self.mantissa_bits) - 1
    }

    pub const fn has_infinity(self) -> bool {
        matches!(self.specials, Specials::Ieee)
    }

    pub const fn has_negative_zero(self) -> bool {
        !matches!(self.specials, Specials::NanAtNegativeZero | Specials::Unsigned)
    }

    pub const fn has_nan(self) -> bool {
        !matches!(self.specials, Specials::None)
    }

    /// The code of the largest finite value.
    pub const fn max_finite(self) -> u64 {
        self.max_finite
    }

    /// The code of what is too large: infinity, or else NaN, or else the largest value.
    pub const fn overflow(self) -> u64 {
        self.max_finite + self.has_nan() as u64
    }

    /// The code of the positive quiet NaN with no payload, or of zero where there is no NaN.
    pub const fn nan(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.overflow() | 1 << (self.mantissa_bits - 1),
            Specials::None => 0,
            _ => self.overflow(),
        }
    }

    /// The value of a positive finite code, as a significand and a power of two.
    #[inline(always)]
    pub fn fields(self, code: u64) -> (u64, i32) {
        // Subnormals have the exponent of the lowest normal field, and no implicit one. The unsigned format has none.
        let field = (code >> self.mantissa_bits).max(self.has_sign().into());
        let significand = code + (1 << self.mantissa_bits) - (field << self.mantissa_bits);
        (significand, field as i32 - (self.bias + self.mantissa_bits) as i32)
    }

    /// Converts a positive code to the `wider` format, which holds every value of this one. A NaN becomes quiet.
    pub const fn widen(self, code: u64, wider: Self) -> u64 {
        let shift = wider.mantissa_bits - self.mantissa_bits;
        if code > self.max_finite {
            let is_infinite = self.has_infinity() && code == self.overflow();
            let payload = if self.has_infinity() { (code & self.mantissa_mask()) << shift } else { 0 };
            return payload | if is_infinite { wider.overflow() } else { wider.nan() };
        }
        // Normalise a subnormal: shift it left and lower the exponent, until it is normal or the wider format has no
        // lower exponent.
        let (mut code, mut exponent) = (code, wider.bias.saturating_sub(self.bias) as u64);
        while code <= self.mantissa_mask() && exponent > 0 {
            (code, exponent) = (code << 1, exponent - 1);
        }
        (code << shift) + (exponent << wider.mantissa_bits)
    }

    /// The code of 2<sup>`exponent`</sup>, which the format must hold.
    pub const fn power_of_two(self, exponent: i32) -> u64 {
        let biased = exponent + self.bias as i32;
        if biased > 0 { (biased as u64) << self.mantissa_bits } else { 1 << (self.mantissa_bits as i32 + biased - 1) }
    }
}
