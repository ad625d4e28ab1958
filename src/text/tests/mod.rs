mod differential;
mod oracle;
mod parsing;
mod printing;

use crate::dtype::DType;
use crate::error::Error;
use proptest::test_runner::{Config, RngSeed};

fn floats() -> impl Iterator<Item = DType> {
    DType::all().filter(|dtype| dtype.is_float())
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Prints the element with this bit pattern.
fn print(dtype: DType, code: u64) -> String {
    super::print(dtype, code).to_string()
}

/// Parses to a bit pattern or a message.
fn parse(dtype: DType, text: impl AsRef<[u8]>) -> Result<u64, String> {
    let parsed = super::parse(dtype, text.as_ref());
    assert_eq!(super::check(dtype, text.as_ref()).is_ok(), parsed.is_ok());
    parsed
        .inspect_err(|error| assert!(matches!(error, Error::Parse(_)), "{error:?}"))
        .map_err(|error| error.to_string())
}
