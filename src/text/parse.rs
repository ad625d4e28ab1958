//! Text to one element.

use super::number::{Number, split_sign};
use super::round::{from_f64, round};
use crate::dtype::{DType, Kind};
use crate::error::{Error, Quoted, Result, ensure, error};
use crate::kernel::with_default_float_env;

/// Writes the element that `text` spells to the [`DType::size`] bytes of `out`, which a failure leaves alone.
pub(crate) fn parse(dtype: DType, text: &[u8], out: &mut [u8]) -> Result<()> {
    let trimmed = str::from_utf8(text).map_err(|_| malformed(dtype, text))?.trim_matches(is_padding);
    let (is_negative, unsigned) = split_sign(trimmed);
    let number = Number::scan(unsigned).filter(|(_, rest)| matches!(*rest, "" | "f" | "F" | "d" | "D"));
    let number = number.map(|(number, _)| number);
    match dtype.kind() {
        Kind::Text => return Err(error!(Unsupported, "type is {dtype}, which is not a number")),
        Kind::Bool if trimmed.eq_ignore_ascii_case("true") => out[0] = 1,
        Kind::Bool if trimmed.eq_ignore_ascii_case("false") => out[0] = 0,
        Kind::Float(_) => {
            let element = with_default_float_env(|| match number {
                Some(number) => Some(round(&number, is_negative, dtype)),
                None => non_finite(unsigned).map(|value| from_f64(if is_negative { -value } else { value }, dtype)),
            });
            out.copy_from_slice(&element.ok_or_else(|| malformed(dtype, text))?[..dtype.size()]);
        }
        Kind::Bool | Kind::Signed | Kind::Unsigned => {
            let size = number.and_then(Number::to_integer).ok_or_else(|| malformed(dtype, text))?;
            let (lowest, max) = dtype.integer_range();
            ensure!(
                size <= if is_negative { lowest.unsigned_abs() } else { max }.into(),
                Parse,
                "text is {}, which is out of range for {dtype} ({lowest} to {max})",
                Quoted(text)
            );
            dtype.store_code(if is_negative { size.wrapping_neg() } else { size } as u64, out);
        }
    }
    Ok(())
}

/// White space, or the byte order mark that comes with the first line of some files.
fn is_padding(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

/// Reads `inf`, `infinity`, `nan`, and C's `nan(tag)`, whose tag is dropped.
fn non_finite(text: &str) -> Option<f64> {
    // Rust does not promise the bits of `f64::NAN`.
    const NAN: f64 = f64::from_bits(0x7ff8 << 48);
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
    let hint = if text.contains(&b',') { " (the decimal mark is a point, and digits are not grouped)" } else { "" };
    error!(Parse, "text is {}, which is not {expected}{hint}", Quoted(text))
}
