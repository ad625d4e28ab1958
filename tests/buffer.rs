//! What keeps the safe `Buffer` API sound, and its exact sums. The C tests cover the rest of its behaviour.

use dtypebuf::{Buffer, ConvertOptions, DType, Error, Result};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::thread;

#[test]
fn only_the_sole_handle_may_write() -> Result<()> {
    let mut buffer = Buffer::zeros(DType::I32, &[4])?;
    for mut other in [buffer.slice(0, 2, 2)?, buffer.clone()] {
        assert!(matches!(buffer.as_mut_slice::<i32>(), Err(Error::Busy(_))));
        assert!(matches!(other.as_mut_slice::<i32>(), Err(Error::Busy(_))));
    }
    buffer.as_mut_slice::<i32>()?[3] = 7;

    let mut tail = buffer.slice(0, 2, 2)?;
    thread::spawn(move || drop(buffer)).join().unwrap();
    assert_eq!(tail.as_mut_slice::<i32>()?, [0, 7]);
    Ok(())
}

#[test]
fn a_slice_needs_the_type_no_gaps_and_alignment() -> Result<()> {
    let bytes = Buffer::from_slice(&[1u8; 6], &[2, 3])?;
    assert!(matches!(bytes.as_slice::<i8>(), Err(Error::InvalidArgument(_))));
    assert!(matches!(bytes.slice(1, 0, 2)?.as_slice::<u8>(), Err(Error::Unsupported(_))));

    let misaligned = bytes.reshape(&[6])?.slice(0, 1, 4)?.reshape(&[2, 2])?.bitcast(DType::U16)?;
    assert!(matches!(misaligned.as_slice::<u16>(), Err(Error::Unsupported(_))));
    assert!(misaligned.slice(0, 1, 0)?.as_slice::<u16>()?.is_empty());
    assert_eq!(misaligned.cast(DType::U16, &ConvertOptions::default())?.as_slice::<u16>()?, [257; 2]);
    Ok(())
}

#[test]
fn the_shape_must_fit_the_data() {
    assert!(matches!(Buffer::from_slice(&[1u8; 5], &[2, 3]), Err(Error::InvalidArgument(_))));
    assert!(matches!(Buffer::from_slice(&[1u8; 6], &[usize::MAX / 2 + 4, 2]), Err(Error::OutOfRange(_))));
    assert!(matches!(Buffer::zeros(DType::U8, &[1; 33]), Err(Error::OutOfRange(_))));
}

#[test]
fn the_bytes_behind_strings_are_out_of_reach() -> Result<()> {
    let mut strings = Buffer::zeros(DType::Utf8, &[2])?;
    assert!(strings.as_slice::<u8>().is_err() && strings.as_mut_slice::<u8>().is_err());
    assert!(strings.bitcast(DType::U64).is_err());
    assert!(Buffer::from_slice(&[1u64; 2], &[2])?.bitcast(DType::Utf8).is_err());
    assert_eq!(format!("{strings:?}"), r#"array(["", ""], shape=(2,), dtype=utf8)"#);
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(20_000) })]

    /// In units of 2^-40 the sum is an integer, which `as` rounds once. Numbers with few bits make ties.
    #[test]
    fn adding_an_integer_rounds_once(
        units in -9..9i128, shift in 0..122, bits in [0..63, 0..63, 0..63], sign: bool,
    ) {
        let unit = 2f64.powi(-40);
        let delta = bits.iter().fold(0, |delta: i64, bit| delta | 1i64 << bit) * if sign { -1 } else { 1 };
        let (value, exact) = ((units << shift) as f64 * unit, (units << shift) + (i128::from(delta) << 40));
        for (dtype, expected) in [(DType::F64, exact as f64), (DType::F32, f64::from(exact as f32))] {
            let mut scalar = Buffer::zeros(dtype, &[])?;
            scalar.view_mut()?.set_f64(&[], value)?;
            scalar.view_mut()?.add_i64(&[], delta)?;
            prop_assert_eq!(scalar.get_f64(&[])?, expected * unit);
        }
    }
}
