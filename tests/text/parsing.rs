use super::oracle::Format;
use super::{floats, oracle, parse};
use dtypebuf::DType::{self, *};

#[track_caller]
fn check(dtype: DType, cases: &[(&str, u64)]) {
    for &(text, code) in cases {
        assert_eq!(parse(dtype, text), Ok(code), "{dtype} {text:.80}");
    }
}

#[test]
fn inputs_that_other_libraries_misrounded() {
    // https://github.com/fastfloat/fast_float/issues/300
    check(F16, &[("2.98023223876953125e-8", 0x0000), ("2.980232238769531250000001e-8", 0x0001)]);
    // https://github.com/numpy/numpy/issues/28679
    check(F16, &[("17570", 0x744a), ("17568", 0x744a)]);
}

/// Each tie, and numbers to either side that an f64 cannot tell from it.
#[test]
fn every_tie_of_the_small_floats_is_rounded_once() {
    for dtype in floats().filter(|dtype| dtype.bits() <= 16) {
        let format = Format::of(dtype);
        for code in 0..=format.max_finite {
            let (significand, exponent) = oracle::decode(dtype, code);
            let (tie, exponent) = oracle::expand(2 * significand + 1, exponent - 1);
            let (head, last) = tie.split_at(tie.len() - 1);
            let below = format!("{head}{}.{:9<20}e{exponent}", last.parse::<u8>().unwrap() - 1, "");
            let above = format!("{tie}.{:020}e{exponent}", 1);
            let next = (code + 1).min(format.overflow);
            let codes = match dtype {
                F8E8M0 if code == 0xfe => [0xff; 3],
                F8E8M0 => [code, next, next],
                _ => [code, if code % 2 == 0 { code } else { next }, next],
            };
            check(dtype, &[(&below, codes[0]), (&format!("{tie}e{exponent}"), codes[1]), (&above, codes[2])]);
        }
    }
}

#[test]
fn the_spellings_of_java_and_c() {
    for text in ["1.5", "1.5f", "1.5D", "+1.5", "015e-1", ".15E+1", "0x1.8p0", "0X.Cp1F", "0x1.8", " \t\x0b1.5\r\n"] {
        check(F32, &[(text, 0x3fc0_0000)]);
    }
    check(F32, &[("+.5", 0x3f00_0000), ("5.", 0x40a0_0000), ("0x1.8p1", 0x4040_0000), ("0x1f", 0x41f8_0000)]);
    check(
        F32,
        &[("\u{a0}-0\u{3000}", 0x8000_0000), ("\u{feff}2\r\n", 0x4000_0000), ("1152921573326323713", 0x5d80_0001)],
    );
    for text in ["inf", "INF", "+Infinity", "iNfInItY", "1e39"] {
        check(F32, &[(text, 0x7f80_0000)]);
    }
    check(F16, &[("-inf", 0xfc00), ("NaN", 0x7e00), ("nan()", 0x7e00), ("-nan(ind)", 0xfe00)]);
}

#[test]
fn types_without_infinity_or_negative_zero() {
    check(F8E4M3Fn, &[("464", 0x7e), ("464.00000000000000001", 0x7f), ("-inf", 0xff), ("-0", 0x80)]);
    check(F8E4M3Fnuz, &[("-0", 0x00), ("-1e-9", 0x00), ("248", 0x80), ("inf", 0x80), ("-nan", 0x80)]);
}

#[test]
fn types_without_nan_saturate() {
    check(F4E2M1, &[("7", 0x7), ("-1e999", 0xf), ("-inf", 0xf), ("-0", 0x8), ("nan", 0), ("-nan", 0)]);
    check(F6E2M3, &[("7.5", 0x1f), ("inf", 0x1f), ("-0.125", 0x21)]);
    check(F6E3M2, &[("28", 0x1f), ("30", 0x1f), ("0.0625", 0x01)]);
}

#[test]
fn e8m0_is_nan_outside_its_range() {
    check(
        F8E8M0,
        &[("1", 0x7f), ("0x1p127", 0xfe), ("0x1p-127", 0), ("170141183460469231731687303715884105728", 0xfe)],
    );
    for text in ["170141183460469231731687303715884105729", "0x0.ffffffffffffffffp-127", "0", "-1", "inf", "nan"] {
        check(F8E8M0, &[(text, 0xff)]);
    }
}

#[test]
fn hexadecimal_rounds_once_at_the_ends_of_f64() {
    check(F64, &[("0x1p-1074", 1), ("0x1p-1075", 0), ("0x1.00000000000000000001p-1075", 1), ("0x3p-1075", 2)]);
    check(F64, &[("0x1.fffffffffffff7ffp1023", f64::MAX.to_bits()), ("0x1.fffffffffffff8p1023", 0x7ff0 << 48)]);
    check(F16, &[("0x1.002p0", 0x3c00), ("0x1.00200000000000000001p0", 0x3c01), ("0x1.005fffffffffffffffp0", 0x3c01)]);
}

#[test]
fn a_megabyte_of_digits_or_a_huge_exponent() {
    let (zeros, nines) = ("0".repeat(1_000_000), "9".repeat(1_000_000));
    let ones = [
        format!("1{zeros}e-1000000"),
        format!("0.{zeros}1e1000001"),
        format!("{zeros}1e{zeros}"),
        format!("0x1{zeros}p-4000000"),
    ];
    for text in &ones {
        check(F64, &[(text, 1_f64.to_bits())]);
        check(F16, &[(text, 0x3c00)]);
        check(I8, &[(text, 1)]);
    }
    check(F16, &[(&format!("2049.{zeros}1"), 0x6801), (&format!("2050.{nines}"), 0x6801)]);
    check(F64, &[(&format!("9007199254740993.{zeros}1"), 0x4340_0000_0000_0001)]);
    for start in ["1e", "0x1p"] {
        check(F16, &[(&format!("{start}{nines}"), 0x7c00), (&format!("-{start}-{nines}"), 0x8000)]);
        assert!(parse(U64, format!("{start}{nines}")).unwrap_err().contains("out of range"));
    }
    check(U8, &[(&format!("0e{nines}"), 0), (&format!("0x0p-{nines}"), 0)]);
    assert!(parse(I64, &nines).unwrap_err().contains("out of range"));
}

#[test]
fn integers_are_exact_to_the_ends_of_their_range() {
    for (dtype, lowest, max) in [
        (Bool, 0, 1),
        (I4, -8, 7),
        (U4, 0, 15),
        (I8, -128, 127),
        (U8, 0, 255),
        (I16, -32768, 32767),
        (U16, 0, 65535),
        (I32, i32::MIN.into(), i32::MAX.into()),
        (U32, 0, u32::MAX.into()),
        (I64, i64::MIN.into(), i64::MAX.into()),
        (U64, 0_i128, u64::MAX.into()),
    ] {
        for value in [lowest, max] {
            check(dtype, &[(&value.to_string(), value as u64 & u64::MAX >> (64 - dtype.bits()))]);
        }
        for value in [lowest - 1, max + 1] {
            let message = format!("text is \"{value}\", which is out of range for {dtype} ({lowest} to {max})");
            assert_eq!(parse(dtype, value.to_string()), Err(message));
        }
    }
    check(
        U16,
        &[("+7", 7), ("-0", 0), ("010", 10), ("3.0", 3), ("3.0f", 3), ("1.5e3", 1500), ("0xFF", 255), ("0x1.8p1", 3)],
    );
    check(I64, &[("9007199254740993.0", (1 << 53) + 1)]);
    check(Bool, &[("true", 1), (" TRUE\n", 1), ("False", 0), ("1.0", 1)]);
    for text in ["1.5", "1e-1", "0x1.8", "nan", "inf", "true"] {
        assert_eq!(parse(I32, text), Err(format!("text is \"{text}\", which is not an integer")));
    }
}

#[test]
fn malformed_text_is_quoted_in_the_error() {
    let unfinished = ["", " ", "+", "-", ".", "e5", "1e", "1e+", "0x", "0x.p1", "0x1p", "in", "infinit", "nan("];
    let junk =
        ["1.5x", "1.5ff", "1.5 f", "1.2.3", "--1", "-+1", "- 1", "1e1.5", "nanf", "inff", "nan(-)", "-true", "yes"];
    let local = ["1,5", "1,000", "1 000", "1_000", "50%", "$5", "(5)", "5-", "\u{2212}1", "１", "éé"];
    for dtype in DType::all().filter(|&dtype| dtype != Utf8) {
        for text in unfinished.iter().chain(&junk).chain(&local) {
            let message = parse(dtype, text).unwrap_err();
            assert!(message.starts_with(&format!("text is \"{text}\", which is not ")), "{message}");
        }
    }
    assert_eq!(parse(F32, "1\0").unwrap_err(), r#"text is "1\0", which is not a number"#);
}

#[test]
fn typeset_and_local_spellings_are_refused_with_their_cause() {
    let causes: [(&str, &[&str]); 4] = [
        ("Unicode minus", &["\u{2212}1", "1e\u{2212}5", "\u{2013}1", "\u{ff0d}1", "\u{2212}1,5"]),
        ("the decimal mark is a point", &["1,5", "1,000", "1.000,5", "1.000.000"]),
        ("separator between digits", &["1 000", "1\u{a0}000", "1\u{202f}000.5", "1'000", "1\u{2019}000", "1_000"]),
        ("ASCII 0 to 9", &["１２", "٣"]),
    ];
    for (cause, texts) in causes {
        for (text, dtype) in texts.iter().flat_map(|text| [(text, F32), (text, I64)]) {
            let message = parse(dtype, text).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
    for text in ["1.5 f", " 1x ", "1_", "- 1"] {
        assert!(parse(F32, text).unwrap_err().ends_with("not a number"), "{text}");
    }
}
