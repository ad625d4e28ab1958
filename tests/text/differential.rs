//! The parser against two others: C's `strtod` says what is a number, and the oracle says what it is worth.

use super::oracle::Format;
use super::{floats, oracle, parse, seeded};
use dtypebuf::DType;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::ffi::CString;
use std::time::{Duration, Instant};
use std::{env, ptr};

fn is_c_number(text: &str) -> bool {
    let Ok(terminated) = CString::new(text) else { return false };
    let mut end = ptr::null_mut();
    // SAFETY: the text ends in a NUL, and `end` is writable.
    unsafe { libc::strtod(terminated.as_ptr(), &mut end) };
    !text.is_empty() && end.addr() - terminated.as_ptr().addr() == text.len()
}

/// A finite number, as the oracle takes it.
fn finite_c_number(text: &str) -> Option<String> {
    let text = text.to_ascii_lowercase();
    (is_c_number(&text) && !text.contains('n')).then(|| if text.contains('x') { with_exponent(&text) } else { text })
}

/// The oracle needs one, and overflows on a huge one. No text here has the digits to make up for the limit.
fn with_exponent(hexadecimal: &str) -> String {
    let (digits, exponent) = hexadecimal.split_once('p').unwrap_or((hexadecimal, "0"));
    format!("{digits}p{}", exponent.parse::<f64>().unwrap().clamp(-1e5, 1e5))
}

fn check(text: &str) {
    let trimmed = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let suffixed = || finite_c_number(trimmed.strip_suffix(['f', 'F', 'd', 'D'])?);
    let finite = finite_c_number(trimmed).or_else(suffixed);
    for dtype in floats() {
        match &finite {
            Some(number) => assert_eq!(parse(dtype, text), Ok(oracle::nearest(dtype, number)), "{dtype} {number}"),
            None => assert_eq!(parse(dtype, text).is_ok(), is_c_number(trimmed), "{dtype} {trimmed:?}"),
        }
    }
    let integer = finite.and_then(|number| oracle::integer(&number));
    let [as_i8, as_i64, as_u64] = [DType::I8, DType::I64, DType::U64].map(|dtype| parse(dtype, text).ok());
    assert_eq!(as_i8.map(|code| code as i8), integer.and_then(|value| value.try_into().ok()), "{trimmed}");
    assert_eq!(as_i64.map(|code| code as i64), integer.and_then(|value| value.try_into().ok()), "{trimmed}");
    assert_eq!(as_u64, integer.and_then(|value| value.try_into().ok()), "{trimmed}");
}

/// A value of some float type or the tie above it, in decimal or hexadecimal, exact or off by a little.
fn near_a_boundary() -> impl Strategy<Value = String> {
    let tail = (select(&["0", "9"]), prop_oneof![0..30_usize, 600..900_usize], select(&["", "1"]));
    let parts = (select(floats().collect::<Vec<_>>()), any::<(u64, bool, bool, Index)>(), tail);
    parts.prop_map(|(dtype, (bits, is_tie, is_hex, point), (filler, length, last))| {
        let (significand, exponent) = oracle::decode(dtype, bits % Format::of(dtype).max_finite + 1);
        let (significand, exponent) = (2 * significand + u64::from(is_tie), exponent - 1);
        let is_below = filler == "9";
        if is_hex {
            let tail = filler.replace('9', "f").repeat(length);
            return format!("0x{:x}.{tail}{last}p{exponent}", significand - u64::from(is_below));
        }
        let (mut digits, exponent) = oracle::expand(significand, exponent);
        let lowered = digits.pop().unwrap() as u8 - u8::from(is_below);
        digits.push(lowered.into());
        let (whole, fraction) = digits.split_at(point.index(digits.len() + 1));
        format!("{whole}.{fraction}{}{last}e{}", filler.repeat(length), exponent + fraction.len() as i32)
    })
}

fn pieces() -> impl Strategy<Value = String> {
    const PIECES: &str = "0|0|1|5|8|9|00000000|127|128|308|324|1074|9223372036854775807|18446744073709551615|.|.|e|E|\
        e-|p|P|p-|0x|0X|a|f|F|d|D|+|-|,|_|inf|INITY|nan|(|)| |\n|\0|\u{a0}|é";
    prop::collection::vec(select(PIECES.split('|').collect::<Vec<_>>()), 0..7).prop_map(|pieces| pieces.concat())
}

fn texts() -> impl Strategy<Value = String> {
    let start = (select(&["", "", "-", "+", " ", "0x", "1"]), prop_oneof![near_a_boundary(), pieces()]);
    let damage = prop::option::weighted(0.2, any::<(Index, u8)>());
    (start, damage).prop_map(|((prefix, body), damage)| {
        let mut text = format!("{prefix}{body}").into_bytes();
        if let Some((place, byte)) = damage {
            text.insert(place.index(text.len() + 1), byte);
        }
        String::from_utf8_lossy(&text).into_owned()
    })
}

fn run(config: Config) {
    let result = TestRunner::new(config).run(&texts(), |text| {
        check(&text);
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn the_parser_agrees_with_others() {
    check("0x1p-9223372036854775807");
    run(seeded(5000));
}

#[test]
#[ignore = "takes minutes; `.ci/slow/fuzz text` runs it"]
fn fuzz() {
    const BATCH: u32 = 10_000;
    let seconds = env::var("FUZZ_SECONDS").map_or(300, |seconds| seconds.parse().unwrap());
    let (start, mut cases) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(seconds) {
        run(Config { rng_seed: RngSeed::Random, ..seeded(BATCH) });
        cases += BATCH;
    }
    println!("{cases} texts agreed");
}
