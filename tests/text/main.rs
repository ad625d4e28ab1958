//! Printing and parsing numbers.

mod differential;
mod oracle;
mod parsing;
mod printing;

use dtypebuf::{Buffer, ConvertOptions, DType, Error, View};
use proptest::test_runner::{Config, RngSeed};

fn floats() -> impl Iterator<Item = DType> {
    DType::all().filter(|dtype| dtype.is_float())
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The bytes of a `u64` that hold an element's bit pattern.
fn low_bytes(dtype: DType) -> std::ops::Range<usize> {
    let size = dtype.bits().div_ceil(8);
    if cfg!(target_endian = "little") { 0..size } else { 8 - size..8 }
}

/// Prints the element with this bit pattern.
fn print(dtype: DType, code: u64) -> String {
    View::from_bytes(&code.to_ne_bytes()[low_bytes(dtype)], dtype, &[]).unwrap().text(&[]).unwrap().to_string()
}

/// Parses to a bit pattern or a message, both as one element and as a cast.
fn parse(dtype: DType, text: impl AsRef<str>) -> Result<u64, String> {
    let (text, mut element, mut code) = (text.as_ref(), Buffer::zeros(dtype, &[]).unwrap(), [0; 8]);
    let outcome = element.view_mut().unwrap().set_text(&[], text);
    let cast = Buffer::from_strs(&[text], &[]).unwrap().cast(dtype, &ConvertOptions::default());
    match (outcome, cast) {
        (Ok(()), Ok(cast)) => assert_eq!(element.as_bytes().unwrap(), cast.as_bytes().unwrap()),
        (Err(Error::Parse(message)), Err(Error::Parse(_))) => return Err(message.to_string()),
        others => panic!("{others:?}"),
    }
    code[low_bytes(dtype)].copy_from_slice(element.as_bytes().unwrap());
    Ok(u64::from_ne_bytes(code))
}
