//! The grammar of a finite number without its sign, and the exact value that it spells.

#![forbid(unsafe_code)]

use std::cmp::Ordering;

/// The integer that [`Number::digits`] spell, times 10 (or, in hexadecimal, 2) to the power of `exponent`.
#[derive(Clone, Copy)]
pub(super) struct Number<'a> {
    pub spelling: &'a str,
    /// The digits before and after the point. Together they neither start nor end with 0, so zero has none.
    runs: [&'a str; 2],
    pub is_hex: bool,
    /// Saturated, at a size that no count of digits can offset.
    pub exponent: i64,
}

impl<'a> Number<'a> {
    /// Reads the number at the start of `text`, and returns what follows it too.
    pub fn scan(text: &'a str) -> Option<(Self, &'a str)> {
        let after_prefix = text.strip_prefix('0').and_then(|rest| rest.strip_prefix(['x', 'X']));
        let is_hex = after_prefix.is_some();
        let (radix, markers, exponent_per_digit) = if is_hex { (16, ['p', 'P'], 4) } else { (10, ['e', 'E'], 1) };

        let (whole, rest) = split_digits(after_prefix.unwrap_or(text), radix);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), |rest| split_digits(rest, radix));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let (written_exponent, rest) = rest.strip_prefix(markers).map_or(Some((0, rest)), scan_exponent)?;

        let fraction = fraction.trim_end_matches('0');
        let (runs, places) = if fraction.is_empty() {
            let kept = whole.trim_end_matches('0');
            ([kept.trim_start_matches('0'), ""], (whole.len() - kept.len()) as i64)
        } else {
            let whole = whole.trim_start_matches('0');
            let kept = if whole.is_empty() { fraction.trim_start_matches('0') } else { fraction };
            ([whole, kept], -(fraction.len() as i64))
        };
        let exponent = written_exponent.saturating_add(places * exponent_per_digit).clamp(i64::MIN / 2, i64::MAX / 2);
        let spelling = &text[..text.len() - rest.len()];
        Some((Self { spelling, runs, is_hex, exponent: if runs == [""; 2] { 0 } else { exponent } }, rest))
    }

    /// Reads a number that this library has just written.
    pub fn of(text: &'a str) -> Self {
        Self::scan(text).expect("the text is a number").0
    }

    /// The significant digits, in ASCII.
    pub fn digits(&self) -> impl Iterator<Item = u8> {
        self.runs[0].bytes().chain(self.runs[1].bytes())
    }

    pub fn digit_count(&self) -> usize {
        self.runs[0].len() + self.runs[1].len()
    }

    /// The integer that the first `count` digits spell, which must be below 2<sup>128</sup>.
    pub fn leading(&self, count: usize) -> u128 {
        let radix = if self.is_hex { 16 } else { 10 };
        let values = self.digits().take(count).filter_map(|digit| char::from(digit).to_digit(radix));
        values.fold(0, |sum, value| sum * u128::from(radix) + u128::from(value))
    }

    /// Orders two decimal numbers, neither of them zero.
    pub fn compare(&self, other: &Self) -> Ordering {
        let decade = |number: &Self| number.exponent + number.digit_count() as i64;
        decade(self).cmp(&decade(other)).then_with(|| self.digits().cmp(other.digits()))
    }

    /// `None` if the number has a fraction. Exact below 2<sup>100</sup>; a larger number may come out as `u128::MAX`.
    pub fn to_integer(self) -> Option<u128> {
        const MAX_DIGITS: usize = 31;
        // A hexadecimal number's last digit can end in zero bits, which offset a negative exponent.
        let last = self.digits().last().and_then(|digit| char::from(digit).to_digit(16));
        let spare_bits = last.filter(|_| self.is_hex).map_or(0, u32::trailing_zeros);
        let exponent = u64::try_from(self.exponent + i64::from(spare_bits)).ok()?;
        if self.digit_count() > MAX_DIGITS {
            return Some(u128::MAX);
        }
        let scale = if self.is_hex { 2_u128 } else { 10 }.saturating_pow(exponent.min(128) as u32);
        Some((self.leading(MAX_DIGITS) >> spare_bits).saturating_mul(scale))
    }
}

/// Whether `text` starts with a minus, and the text after any sign.
pub(super) fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn split_digits(text: &str, radix: u32) -> (&str, &str) {
    text.split_at(text.bytes().take_while(|&byte| char::from(byte).is_digit(radix)).count())
}

fn scan_exponent(text: &str) -> Option<(i64, &str)> {
    let (is_negative, text) = split_sign(text);
    let (digits, rest) = split_digits(text, 10);
    let size = digits.bytes().fold(0_i64, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()));
    (!digits.is_empty()).then_some((if is_negative { -size } else { size }, rest))
}
