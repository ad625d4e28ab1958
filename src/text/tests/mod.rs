mod differential;
mod oracle;
mod parsing;
mod printing;

use crate::dtype::DType;
use crate::error::Error;
use proptest::test_runner::{Config, RngSeed};

fn floats() -> impl Iterator<Item = DType> {
    DType::all().filter(|dtype| dtype.float_format().is_some())
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Prints the element with this bit pattern.
fn print(dtype: DType, code: u64) -> String {
    let mut element = vec![0; dtype.size()];
    dtype.store_code(code, &mut element);
    super::print(dtype, &element).to_string()
}

/// Parses to a bit pattern or a message.
fn parse(dtype: DType, text: impl AsRef<[u8]>) -> Result<u64, String> {
    let before = vec![0xa5; dtype.size()];
    let mut element = before.clone();
    if let Err(error) = super::parse(dtype, text.as_ref(), &mut element) {
        assert!(matches!(error, Error::Parse(_)), "{error:?}");
        assert_eq!(element, before);
        return Err(error.to_string());
    }
    if cfg!(target_endian = "little") {
        element.reverse();
    }
    Ok(element.iter().fold(0, |code, &byte| code << 8 | u64::from(byte)))
}
