//! What only Rust's slices can get wrong about ggml's blocks. The C tests have the rest.

use dtypebuf::{ConvertOptions, DType, GgmlType, Loss};

#[test]
fn slices_of_the_wrong_length_are_refused() {
    let options = ConvertOptions::default();
    let quantize = |src: usize, blocks: usize| {
        let result = GgmlType::Q4_0.quantize(&vec![0; src], DType::F16, Some(&mut vec![0; blocks]), &options, None);
        result.unwrap_err().to_string()
    };
    assert_eq!(quantize(65, 18), "src has 65 bytes, but a block of Q4_0 takes 64 as float16");
    assert_eq!(quantize(128, 18), "blocks has 18 bytes, but 64 Q4_0 take 36");

    let dequantize = |blocks: usize, dst: usize, dtype| {
        GgmlType::Q6_K.dequantize(&vec![0; blocks], &mut vec![0; dst], dtype, &options).unwrap_err().to_string()
    };
    assert_eq!(dequantize(210, 32, DType::U8), "dst has 32 bytes, but a block of Q6_K takes 256 as uint8");
    assert_eq!(dequantize(211, 256, DType::U8), "blocks has 211 bytes, but 256 Q6_K take 210");
    assert_eq!(dequantize(210, 256, DType::Utf8), "dst_type is utf8, which has no fixed width");
}

#[test]
fn packed_and_empty_slices_give_their_counts() -> dtypebuf::Result<()> {
    let (options, mut loss, mut block) = (ConvertOptions::default(), Loss::default(), [0; 18]);
    // Pairs of -8 and 1, which a step of 1 holds exactly.
    let (src, mut restored) = ([0x18; 16], [0; 16]);
    GgmlType::Q4_0.quantize(&src, DType::I4, Some(&mut block), &options, Some(&mut loss))?;
    GgmlType::Q4_0.quantize(&[], DType::I4, None, &options, Some(&mut loss))?;
    GgmlType::Q4_0.dequantize(&block, &mut restored, DType::I4, &options)?;
    assert_eq!((restored, loss.count, loss.inexact), (src, 32, 0));
    GgmlType::Q2_K.dequantize(&[], &mut [], DType::F32, &options)
}
