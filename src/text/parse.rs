//! Text to one element.

use super::number::{Number, split_sign};
use super::round::{from_f64, round};
use crate::dtype::{DType, Kind, Limit};
use crate::error::{Error, Quoted, Result, error};
use crate::kernel::with_default_float_env;

/// Writes the element that `text` spells to the [`DType::size`] bytes of `out`, which a failure leaves alone.
pub(crate) fn parse(dtype: DType, text: &[u8], out: &mut [u8]) -> Result<()> {
    let trimmed = str::from_utf8(text).map_err(|_| malformed(dtype, text))?.trim();
    let (is_negative, unsigned) = split_sign(trimmed);
    match dtype.kind() {
        Kind::Text => return Err(error!(Unsupported, "type is {dtype}, which is not a number")),
        Kind::Bool if trimmed.eq_ignore_ascii_case("true") => out[0] = 1,
        Kind::Bool if trimmed.eq_ignore_ascii_case("false") => out[0] = 0,
        Kind::Float(_) => {
            let element = with_default_float_env(|| match Number::scan(unsigned) {
                Some((number, "" | "f" | "F" | "d" | "D")) => Some(round(&number, is_negative, dtype)),
                _ => non_finite(unsigned).map(|value| from_f64(if is_negative { -value } else { value }, dtype)),
            });
            out.copy_from_slice(&element.ok_or_else(|| malformed(dtype, text))?[..dtype.size()]);
        }
        Kind::Bool | Kind::Signed | Kind::Unsigned => {
            let Some((number, "")) = Number::scan(unsigned) else { return Err(malformed(dtype, text)) };
            let size = number.to_integer().ok_or_else(|| malformed(dtype, text))?;
            // The bit pattern of the lowest value is also its size.
            let (lowest, max) = (dtype.limit(Limit::Lowest)?, dtype.limit(Limit::Max)?);
            if size > if is_negative { lowest } else { max }.into() {
                let (text, lowest) = (Quoted(text), -i128::from(lowest));
                return Err(error!(Parse, "text is {text}, which is out of range for {dtype} ({lowest} to {max})"));
            }
            dtype.store_code(if is_negative { size.wrapping_neg() } else { size } as u64, out);
        }
    }
    Ok(())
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
