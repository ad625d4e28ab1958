//! The checks that the safe plans make on slices. The C tests cover the work beneath them.

use bytemuck::{cast_slice, cast_slice_mut};
use dtypebuf::{DType, Error, GgmlType, Plan, PlanOptions, Result, Scaled, Scheme, Window};

fn assert_too_short(result: Result<()>, words: &str) {
    assert!(matches!(&result, Err(error @ Error::OutOfRange(_)) if error.to_string().contains(words)), "{result:?}");
}

#[test]
fn each_array_must_reach_the_end_of_the_window() -> Result<()> {
    let mut options = PlanOptions::default();
    (options.code_stride, options.zero_point_stride) = (4, 3);
    let plan = Plan::scaled(DType::F32, &Scheme::new(DType::U4, [1, 2, 2]), 5, &options)?;
    // It ends in the fourth row of codes and in the second row of blocks, each at its last column.
    let window = Window { row: 2, rows: 2, column: 4, columns: 1 };
    let (values, mut codes, mut scales, mut zero_points) = ([-10f32, 0.0, 20.0], [0; 15], [0; 24], [0; 5]);
    let mut encode = |[value_bytes, code_bytes, scale_bytes, zero_point_bytes]: [usize; 4]| {
        let (codes, scales) = (&mut codes[..code_bytes], &mut scales[..scale_bytes]);
        let stored = Scaled { codes, scales, zero_points: Some(&mut zero_points[..zero_point_bytes]) };
        plan.encode(&cast_slice(&values)[..value_bytes], 8, stored, window)
    };
    assert_too_short(encode([11, 15, 24, 5]), "values has 11");
    assert_too_short(encode([12, 14, 24, 5]), "codes has 14");
    assert_too_short(encode([12, 15, 23, 5]), "scales has 23");
    assert_too_short(encode([12, 15, 24, 4]), "zero_points has 4");
    encode([12, 15, 24, 5])?;
    assert_eq!((codes[10], codes[14], zero_points[4]), (0, 15, 5));

    let mut back = [0f32; 2];
    let stored = Scaled { codes: &codes[..], scales: &scales[..], zero_points: Some(&zero_points[..]) };
    plan.decode(stored, cast_slice_mut(&mut back), 0, window)?;
    assert_eq!(back, [-10.0, 20.0]);
    assert_too_short(plan.decode(stored, cast_slice_mut(&mut back), 0, Window { row: 3, ..window }), "codes");
    assert_too_short(plan.decode(&codes[..], cast_slice_mut(&mut back), 0, window), "scales has 0");
    Ok(())
}

#[test]
fn a_cast_and_ggml_blocks_take_the_codes_alone() -> Result<()> {
    let (window, mut halves) = (Window { row: 1, rows: 1, column: 1, columns: 1 }, [0u16; 4]);
    let plan = Plan::cast(DType::F32, DType::BF16, 2, &PlanOptions::default())?;
    plan.encode(&1f32.to_ne_bytes(), 0, cast_slice_mut::<_, u8>(&mut halves), window)?;
    assert_eq!(halves, [0, 0, 0, 0x3f80]);

    // A step of 2 as an f16, and a code of 3.
    let (mut blocks, mut value) = ([0; 68], [0; 4]);
    blocks[34..38].copy_from_slice(&[0x00, 0x40, 0, 3]);
    let plan = Plan::ggml(DType::F32, GgmlType::Q8_0, 32, &PlanOptions::default())?;
    plan.decode(&blocks[..], &mut value, 0, window)?;
    assert_eq!(f32::from_ne_bytes(value), 6.0);
    assert_too_short(plan.decode(&blocks[..67], &mut value, 0, window), "codes has 67");
    Ok(())
}

#[test]
fn importance_has_a_weight_for_each_column() {
    let mut options = PlanOptions::default();
    options.importance = Some(&[1.0; 32]);
    assert!(Plan::ggml(DType::F32, GgmlType::Q4_0, 32, &options).is_ok());
    assert!(matches!(Plan::ggml(DType::F32, GgmlType::Q4_0, 64, &options), Err(Error::InvalidArgument(_))));
}
