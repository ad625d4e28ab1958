use super::oracle::Format;
use super::{floats, oracle, parse, print, seeded};
use dtypebuf::DType::{self, *};
use proptest::prelude::*;

/// Finds the right digits by trying every length on the exact expansion, and compares the printed ones.
fn check_shortest(dtype: DType, code: u64) {
    let text = print(dtype, code);
    assert_eq!(oracle::nearest(dtype, &text), code, "{dtype} {text}");
    assert_eq!(parse(dtype, &text), Ok(code), "{dtype} {text}");
    let format = Format::of(dtype);
    if dtype != F8E8M0 {
        let negative = code | 1 << (dtype.bits() - 1);
        assert_eq!(print(dtype, negative), format!("-{text}"));
        assert_eq!(parse(dtype, format!("-{text}")), Ok(negative), "{dtype} -{text}");
    }
    if code == format.overflow {
        return; // Every larger number saturates to it. The documented values cover these.
    }

    let (significand, power_of_two) = oracle::decode(dtype, code);
    let (exact, exponent) = oracle::expand(significand, power_of_two);
    let of_length = |length: usize| {
        let (head, tail) = exact.split_at(length);
        let below: u64 = head.parse().unwrap();
        let is_nearer_above = tail > "5" || tail == "5" && below % 2 == 1;
        let candidates = if is_nearer_above { [below + 1, below] } else { [below, below + 1] };
        let exponent = exponent + tail.len() as i32;
        candidates.into_iter().find(|digits| oracle::nearest(dtype, &format!("{digits}e{exponent}")) == code)
    };
    let expected = (1..).find_map(of_length).unwrap().to_string();
    let printed = text.split('E').next().unwrap().replace('.', "");
    assert_eq!(printed.trim_matches('0'), expected.trim_matches('0'), "{dtype} {code:#x}");
}

#[test]
fn every_small_float_prints_shortest_and_reads_back() {
    for dtype in floats().filter(|dtype| dtype.bits() <= 16) {
        (1..=Format::of(dtype).max_finite).for_each(|code| check_shortest(dtype, code));
    }
}

/// The gap below a power of two is half the gap above it.
#[test]
fn powers_of_two_and_their_neighbours_print_shortest() {
    for (dtype, exponents) in [(F32, -148..=127), (F64, -1073..=1023)] {
        for code in exponents.map(|exponent| oracle::nearest(dtype, &format!("0x1p{exponent}"))) {
            (code - 1..=code + 1).for_each(|code| check_shortest(dtype, code));
        }
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn f32_prints_shortest(code in 1..0x7f80_0000_u64) {
        check_shortest(F32, code);
    }

    #[test]
    fn f64_prints_shortest(code in 1..0x7ff0_u64 << 48) {
        check_shortest(F64, code);
    }

    #[test]
    fn short_fractions_break_ties_to_even(bits: u64, places in 1..12) {
        let scale = f64::from(1 << places);
        check_shortest(F32, (((bits >> 40 | 1) as f64 / scale) as f32).to_bits().into());
        check_shortest(F64, ((bits >> 11 | 1) as f64 / scale).to_bits());
    }

    #[test]
    fn integers_print_in_full_and_read_back(bits: u64) {
        let (unsigned, signed) = (|width| bits >> (64 - width), |width| bits.cast_signed() >> (64 - width));
        for dtype in [I4, I8, I16, I32, I64, U4, U8, U16, U32, U64] {
            let width = dtype.bits();
            let is_unsigned = dtype.name().starts_with('u');
            let text = if is_unsigned { unsigned(width).to_string() } else { signed(width).to_string() };
            assert_eq!(print(dtype, unsigned(width)), text);
            assert_eq!(parse(dtype, text), Ok(unsigned(width)));
        }
    }
}

#[test]
fn the_layout_is_that_of_java() {
    let plain = ["0.0", "-0.0", "1.0", "0.1", "0.001", "0.00123", "-0.0123", "100.0", "123.456", "9999999.0"];
    let scientific = ["1.0E7", "1.2345678E7", "9.99E-4", "1.0E-4", "-1.5E10", "1.0E23", "1.0E-38"];
    for text in plain.into_iter().chain(scientific).chain(["NaN", "Infinity", "-Infinity"]) {
        assert_eq!(print(F32, text.parse::<f32>().unwrap().to_bits().into()), text);
        assert_eq!(print(F64, text.parse::<f64>().unwrap().to_bits()), text);
    }
}

#[test]
fn edge_values_print_as_documented() {
    for (dtype, code, text) in [
        (Bool, 0, "false"),
        (Bool, 0x80, "true"),
        (I64, 1 << 63, "-9223372036854775808"),
        (U64, u64::MAX, "18446744073709551615"),
        (F16, 0x2e66, "0.1"),
        (F16, 0x7bff, "65500.0"),
        (F16, 0x0001, "6.0E-8"),
        (F16, 0x8000, "-0.0"),
        (F16, 0xfc01, "NaN"),
        (BF16, 0x4049, "3.14"),
        (BF16, 0xff80, "-Infinity"),
        (F32, 0x0000_0001, "1.0E-45"),
        (F32, 0x4a00_0001, "2097152.2"),
        (F32, 0x7f7f_ffff, "3.4028235E38"),
        (F64, 1, "5.0E-324"),
        (F8E4M3Fn, 0x7e, "450.0"),
        (F8E4M3Fn, 0xff, "NaN"),
        (F8E5M2, 0x7c, "Infinity"),
        (F8E4M3Fnuz, 0x80, "NaN"),
        (F8E5M2Fnuz, 0x00, "0.0"),
        (F4E2M1, 0x0, "0.0"),
        (F4E2M1, 0x8, "-0.0"),
        (F4E2M1, 0x7, "6.0"),
        (F6E2M3, 0x1f, "7.5"),
        (F6E3M2, 0x3f, "-28.0"),
        (F8E8M0, 0x00, "6.0E-39"),
        (F8E8M0, 0x86, "100.0"),
        (F8E8M0, 0xfe, "1.7E38"),
        (F8E8M0, 0xff, "NaN"),
    ] {
        assert_eq!(print(dtype, code), text);
    }
    assert_eq!(print(F64, (-f64::MIN_POSITIVE).to_bits()).len(), 24);
}
