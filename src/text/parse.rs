//! Text to one element.

#![forbid(unsafe_code)]

use super::number::{Number, split_sign};
use super::round::{from_f64, round};
use crate::cpu::with_default_float_env;
use crate::dtype::{DType, Kind};
use crate::error::{Error, Quoted, Result, ensure, error};
use crate::scalar::float::F64_NAN;

/// The bit pattern of the element that `text` spells.
pub(crate) fn parse(dtype: DType, text: &[u8]) -> Result<u64> {
    Ok(match read(dtype, text)? {
        Reading::Code(code) => code,
        Reading::Finite { number, is_negative } => with_default_float_env(|| round(&number, is_negative, dtype)),
        Reading::NonFinite(value) => from_f64(value, dtype),
    })
}

/// Fails where [`parse`] would, without the work of rounding.
pub(crate) fn check(dtype: DType, text: &[u8]) -> Result<()> {
    read(dtype, text).map(drop)
}

/// Text that is known to be an element.
enum Reading<'a> {
    Code(u64),
    Finite { number: Number<'a>, is_negative: bool },
    NonFinite(f64),
}

#[inline]
fn read(dtype: DType, text: &[u8]) -> Result<Reading<'_>> {
    let trimmed = str::from_utf8(text).map_err(|_| malformed(dtype, text))?.trim_matches(is_padding);
    let (is_negative, unsigned) = split_sign(trimmed);
    Ok(match dtype.kind() {
        Kind::Text => return Err(error!(Unsupported, "type is {dtype}, which is not a number")),
        Kind::Bool if trimmed.eq_ignore_ascii_case("true") => Reading::Code(1),
        Kind::Bool if trimmed.eq_ignore_ascii_case("false") => Reading::Code(0),
        Kind::Float(_) => match finite(unsigned) {
            Some(number) => Reading::Finite { number, is_negative },
            None => {
                let value = non_finite(unsigned).ok_or_else(|| malformed(dtype, text))?;
                Reading::NonFinite(if is_negative { -value } else { value })
            }
        },
        Kind::Bool | Kind::Signed | Kind::Unsigned => {
            let size = integer(unsigned).ok_or_else(|| malformed(dtype, text))?;
            let (lowest, max) = dtype.integer_range();
            ensure!(
                size <= if is_negative { lowest.unsigned_abs() } else { max }.into(),
                Parse,
                "text is {}, which is out of range for {dtype} ({lowest} to {max})",
                Quoted(text)
            );
            let value = if is_negative { size.wrapping_neg() } else { size } as u64;
            Reading::Code(value & dtype.code_mask())
        }
    })
}

/// White space, or the byte order mark that comes with the first line of some files.
fn is_padding(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

fn finite(text: &str) -> Option<Number<'_>> {
    let (number, suffix) = Number::scan(text)?;
    matches!(suffix, "" | "f" | "F" | "d" | "D").then_some(number)
}

/// Most integers are plain digits, which core reads several times as fast. It would also take a second sign.
fn integer(text: &str) -> Option<u128> {
    let plain = text.parse::<u64>().ok().filter(|_| !text.starts_with('+'));
    plain.map(u128::from).or_else(|| finite(text)?.to_integer())
}

/// Reads `inf`, `infinity`, `nan`, and C's `nan(tag)`, whose tag is dropped.
fn non_finite(text: &str) -> Option<f64> {
    // Rust does not promise the bits of `f64::NAN`.
    const NAN: f64 = f64::from_bits(F64_NAN);
    let (word, rest) = text.split_at_checked(3)?;
    let is_tag = |tag: &str| tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if word.eq_ignore_ascii_case("nan") {
        (rest.is_empty() || is_tag(rest.strip_prefix('(')?.strip_suffix(')')?)).then_some(NAN)
    } else {
        let is_infinity = word.eq_ignore_ascii_case("inf") && (rest.is_empty() || rest.eq_ignore_ascii_case("inity"));
        is_infinity.then_some(f64::INFINITY)
    }
}

#[cold]
fn malformed(dtype: DType, text: &[u8]) -> Error {
    let expected = match dtype.kind() {
        Kind::Bool => "true, false, 0 or 1",
        Kind::Float(_) => "a number",
        _ => "an integer",
    };
    let hint = str::from_utf8(text).map_or("", hint);
    error!(Parse, "text is {}, which is not {expected}{hint}", Quoted(text))
}

/// Names the habit of typesetting or of a locale that keeps `text` from being read, if there is one.
fn hint(text: &str) -> &'static str {
    let is_minus = |c: char| matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{fe63}' | '\u{ff0d}');
    let is_separator = |c: char| c.is_whitespace() || matches!(c, '_' | '\'' | '\u{2019}' | '\u{2bc}' | '\u{66c}');
    let is_between_digits = |(at, separator): (usize, &str)| {
        let is_digit = |c: char| c.is_ascii_digit();
        text[..at].ends_with(is_digit) && text[at + separator.len()..].starts_with(is_digit)
    };
    if text.contains(is_minus) {
        " (it has a Unicode minus or dash; the minus sign is the ASCII \"-\")"
    } else if text.contains(',') || text.match_indices('.').filter(|&point| is_between_digits(point)).count() > 1 {
        " (the decimal mark is a point, and digits are not grouped)"
    } else if text.match_indices(is_separator).any(is_between_digits) {
        " (it has a separator between digits, and digits are not grouped)"
    } else if text.contains(|c: char| c.is_numeric() && !c.is_ascii()) {
        " (the digits are the ASCII 0 to 9)"
    } else {
        ""
    }
}
