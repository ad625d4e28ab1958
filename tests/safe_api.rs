//! The Rust API's own work: ownership, borrows, the checks on slices, and element types.
//! The C tests cover the operations beneath it.

use dtypebuf::{
    Allocation, Buffer, ByteOrder, CodeSystem, ConvertOptions, DType, Error, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz,
    F8E8M0, Limit, Loss, MapMode, Placement, Result, Scaled, Scheme, View, ViewMut, WhenFull, Workspace, abs_max,
    convert_bytes_with_loss, measure_loss,
};
use std::path::Path;
use std::sync::Arc;
use std::{fs, process, thread};

macro_rules! assert_fails {
    ($call:expr, $variant:ident) => {
        assert!(matches!($call, Err(Error::$variant(_))), "{}", stringify!($call))
    };
}

#[test]
fn the_types_cross_threads() {
    fn is_shareable<T: Send + Sync + std::fmt::Debug>() {}
    is_shareable::<(Buffer, View, ViewMut, Workspace, Placement, Error, F8E8M0)>();
}

#[test]
fn a_mutable_view_needs_unique_writable_storage() -> Result<()> {
    let mut buffer = Buffer::zeros(DType::I16, &[2, 3])?;
    let other = buffer.step(1, -1)?;
    assert_fails!(buffer.view_mut(), Busy);
    drop(other);

    let tensor = buffer.to_dlpack_unversioned()?;
    assert_fails!(buffer.view_mut(), Busy);
    // SAFETY: nothing else has the tensor, and neither buffer is written while both live.
    drop(unsafe { Buffer::from_dlpack_unversioned(tensor) }?);

    // A view that is no longer used is no obstacle, though it is not dropped yet.
    let _unused = buffer.view().slice(0, 0, 1)?;
    let mut reversed = buffer.view_mut()?.step(1, -2)?;
    reversed.write_slice(1, &[1.9f64, 2.0], &ConvertOptions::default())?;
    assert_eq!(reversed.strides(), [3, -2]);
    assert_eq!(buffer.as_mut_slice::<i16>()?, [1, 0, 0, 0, 0, 2]);

    let mut frozen = buffer.read_only();
    drop(buffer);
    assert_fails!(frozen.view_mut(), ReadOnly);
    assert_fails!(frozen.to_dlpack_unversioned(), ReadOnly);
    assert_fails!(Buffer::zeros(DType::Utf8, &[1])?.view_mut(), ReadOnly);
    Ok(())
}

#[test]
fn threads_write_the_two_sides_of_a_split() -> Result<()> {
    let mut data = [0u32; 6];
    let (mut left, mut right) = ViewMut::from_slice(&mut data, &[2, 3])?.split_at(1, 1)?;
    thread::scope(|scope| {
        scope.spawn(|| left.fill(1.0f32).unwrap());
        scope.spawn(|| right.fill(2u8).unwrap());
    });
    assert_fails!(right.as_mut_slice::<u32>(), Unsupported);
    assert_fails!(right.reborrow().split_at(1, 3), OutOfRange);
    assert_fails!(right.split_at(2, 0), OutOfRange);
    assert_eq!(data, [1, 2, 2, 1, 2, 2]);

    assert_fails!(ViewMut::from_bytes(&mut [0; 2], DType::U4, &[4])?.split_at(0, 1), Unsupported);
    Ok(())
}

#[test]
fn a_slice_must_be_as_long_as_its_elements() -> Result<()> {
    let options = ConvertOptions::default();
    assert_fails!(View::from_slice(&[0f32; 5], &[2, 3]), InvalidArgument);
    assert_fails!(View::from_bytes(&[0; 3], DType::F6E2M3, &[5]), InvalidArgument);
    assert_fails!(View::from_bytes(&[0; 16], DType::Utf8, &[1]), Unsupported);
    assert_fails!(ViewMut::from_slice(&mut [0u8; 2], &[usize::MAX / 2 + 2, 2]), OutOfRange);
    assert_fails!(Buffer::from_vec(vec![0u8; 7], &[2, 3]), InvalidArgument);
    assert_fails!(Buffer::from_strs(&["a"], &[2]), InvalidArgument);

    let mut buffer = Buffer::zeros(DType::U8, &[4])?;
    assert_fails!(buffer.read_slice(2, &mut [0f32; 3], &options), OutOfRange);
    assert_fails!(buffer.read_bytes(0, 3, &mut [0; 1], DType::I4, &options), InvalidArgument);
    assert_fails!(buffer.read_bytes(0, 1, &mut [], DType::Utf8, &options), Unsupported);
    assert_fails!(buffer.view_mut()?.write_slice(usize::MAX, &[1u8; 2], &options), OutOfRange);
    assert_fails!(buffer.view_mut()?.write_bytes(0, 2, &[1; 7], DType::F32, &options), InvalidArgument);
    assert_fails!(buffer.step(0, 2)?.as_bytes(), Unsupported);
    assert_fails!(Buffer::zeros(DType::Utf8, &[1])?.as_bytes(), Unsupported);
    assert_eq!(buffer.count_nonzero()?, 0);
    Ok(())
}

#[test]
fn bytes_need_no_alignment_and_have_an_order() -> Result<()> {
    let words = [u32::from_ne_bytes([0, 0x3f, 0x80, 0xc0]), 0];
    let odd = View::from_bytes(&bytemuck::bytes_of(&words)[1..5], DType::BF16, &[2])?;
    assert_fails!(odd.as_slice::<half::bf16>(), Unsupported);
    let mut values = [0f32; 2];
    odd.read_slice(0, &mut values, &ConvertOptions::default().with_src_byte_order(ByteOrder::Big))?;
    assert_eq!(values, [1.0, -2.0]);
    Ok(())
}

#[test]
fn packed_elements_keep_their_neighbours() -> Result<()> {
    let mut bytes = [0xff; 3];
    let mut nibbles = ViewMut::from_bytes(&mut bytes, DType::I4, &[5])?;
    nibbles.set_i64(&[0], 1)?;
    nibbles.add_i64(&[1], 3)?;
    nibbles.set_text(&[4], "-8")?;
    assert_eq!(nibbles.view().to_vec::<i8>()?, [1, 2, -1, -1, -8]);
    assert_eq!(nibbles.as_bytes_mut()?, [0x21, 0xff, 0xf8]);

    let floats = View::from_slice(&[0.5f32, -6.0, 2.9], &[3])?.cast(DType::F4E2M1, &ConvertOptions::default())?;
    assert_eq!(floats.as_bytes()?, [0xf1, 0x05]);
    assert_eq!(format!("{:>5}", floats.text(&[1])?), " -6.0");
    Ok(())
}

#[test]
fn single_elements_stay_exact() -> Result<()> {
    let mut buffer = Buffer::zeros(DType::U64, &[2])?;
    let mut view = buffer.view_mut()?;
    view.set_u64(&[0], u64::MAX - 2)?;
    view.add_f64(&[0], 1.5)?;
    view.set_f64(&[1], 7.9)?;
    assert_fails!(view.set_text(&[1], "1,5"), Parse);
    assert_fails!(view.set_f64(&[2], 0.0), OutOfRange);
    assert_eq!((buffer.get_u64(&[0])?, buffer.get_i64(&[1])?, buffer.get_f64(&[1])?), (u64::MAX - 1, 7, 7.0));
    Ok(())
}

#[test]
fn copies_report_their_loss_and_check_their_indices() -> Result<()> {
    let (source, options) = (Buffer::from_slice(&[1.0f32, 1.5, 300.0], &[3])?, ConvertOptions::default());
    let mut bytes = [0u8; 3];
    let mut target = ViewMut::from_slice(&mut bytes, &[3])?;
    let loss = target.copy_from_with_loss(&source, &options)?;
    assert_eq!((loss.count, loss.inexact, loss.overflowed, loss.max_error), (3, 2, 1, 45.0));
    assert_fails!(target.take_from(&source, &[0i8, 0, -1], &options), OutOfRange);
    assert_fails!(target.take_from(&source, &[0f32; 3], &options), InvalidArgument);
    assert_fails!(target.copy_from(&source.slice(0, 0, 2)?, &options), InvalidArgument);
    assert_eq!(bytes, [1, 1, 255]);
    Ok(())
}

#[test]
fn an_owner_goes_with_the_last_view_or_with_a_failure() -> Result<()> {
    let bytes: Arc<[u8]> = Arc::new([1, 2, 3, 4]);
    assert_fails!(Buffer::from_owner(Arc::clone(&bytes), DType::U8, &[5]), InvalidArgument);
    let mut tail = Buffer::from_owner(Arc::clone(&bytes), DType::U8, &[4])?.flat_view(2, 2)?;
    assert_eq!((tail.as_bytes()?, Arc::strong_count(&bytes)), (&[3, 4][..], 2));
    assert_fails!(tail.as_mut_slice::<u8>(), ReadOnly);
    tail.reset(&[3])?;
    assert_eq!((&*tail.as_mut_slice::<u8>()?, Arc::strong_count(&bytes)), (&[0; 3][..], 1));

    // These bytes move with their owner.
    assert_eq!(Buffer::from_owner([5, 6], DType::U8, &[2])?.as_bytes()?, [5, 6]);
    assert_eq!(Buffer::from_owner([], DType::F64, &[0])?.count(), 0);

    let data = vec![1.0f64; 4];
    let address = data.as_ptr().cast();
    let mut taken = Buffer::from_vec(data, &[2, 2])?;
    taken.as_mut_slice::<f64>()?[3] = 2.0;
    assert_eq!((taken.as_ptr(), taken.get_f64(&[1, 1])?), (address, 2.0));
    Ok(())
}

#[test]
fn a_workspace_waits_for_its_buffers_and_they_outlive_it() -> Result<()> {
    let workspace = Workspace::with_options(100, WhenFull::Fail, Allocation::Direct)?;
    let cast = View::from_slice(&[1u8, 2], &[2])?.cast_in(DType::F64, &ConvertOptions::default(), &workspace)?;
    assert_fails!(Buffer::zeros_in(DType::U8, &[65], &workspace), OutOfMemory);
    assert_fails!(workspace.reset(), Busy);
    let stats = workspace.stats();
    assert_eq!((stats.byte_capacity, stats.byte_used, stats.live_buffers), (128, 64, 1));

    // SAFETY: it is filled before it is read.
    let mut filled = unsafe { Buffer::uninit_in(DType::F8E8M0, &[3], &workspace) }?;
    filled.view_mut()?.fill(4)?;
    drop(workspace);
    assert_eq!((cast.as_slice::<f64>()?, filled.as_bytes()?), (&[1.0, 2.0][..], &[129; 3][..]));
    Ok(())
}

#[test]
fn only_a_shared_mapping_changes_its_file() -> Result<()> {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("données {}", process::id()));
    fs::write(&path, [1, 2, 3]).unwrap();
    // SAFETY: the file is this test's own, and it has one mapping at a time.
    let map = |path: &Path, len, mode| unsafe { Buffer::map_file(path, 1, DType::U8, &[len], mode) };
    assert_fails!(map(&path, 3, MapMode::ReadOnly), OutOfRange);
    assert_fails!(map(&path, 2, MapMode::ReadOnly)?.view_mut(), ReadOnly);
    assert_fails!(map(Path::new("a\0b"), 2, MapMode::ReadOnly), InvalidArgument);
    for (mode, expected) in [(MapMode::CopyOnWrite, [1, 2, 3]), (MapMode::Shared, [1, 9, 3])] {
        let mut mapped = map(&path, 2, mode)?;
        mapped.view_mut()?.set_i64(&[0], 9)?;
        assert_eq!(mapped.flush().is_ok(), mode == MapMode::Shared);
        assert_eq!(fs::read(&path).unwrap(), expected);
    }
    fs::remove_file(&path).unwrap();
    assert_fails!(map(&path, 2, MapMode::ReadOnly), Io);
    Ok(())
}

#[test]
fn strings_pack_as_in_nd4j() -> Result<()> {
    let packed = Buffer::from_strs(&["a", "", "é", "b"], &[2, 2])?.view().permute(&[1, 0])?.to_packed_utf8()?;
    assert_eq!(packed, [bytemuck::bytes_of(&[0i64, 1, 3, 3, 4]), "aéb".as_bytes()].concat());
    assert_eq!(Buffer::from_packed_utf8(&packed, 4)?.string(&[1])?, "é");
    assert_fails!(Buffer::from_packed_utf8(&packed[..packed.len() - 1], 4), Parse);
    Ok(())
}

#[test]
fn the_8_bit_floats_behave_as_numbers() -> Result<()> {
    assert_eq!(F8E4M3Fn::from_f32(448.0).to_bits(), 0x7e);
    assert_eq!(F8E5M2::from_f32(f32::NEG_INFINITY).to_bits(), 0xfc);
    assert_eq!(F8E4M3Fnuz::from_bits(0x7f).to_f32(), 240.0);
    assert_eq!(f64::from(F8E8M0::default()), 2f64.powi(-127));
    assert!(F8E5M2Fnuz::from_bits(0x80).is_nan() && F8E8M0::from_f32(0.0).is_nan());

    // Each is just above a tie, which rounding by way of a narrower float would lose.
    assert_eq!(F8E4M3Fn::from_f64(1.0625 + 1e-12).to_bits(), 0x39);
    assert_eq!("1.06250000000000000000001".parse::<F8E4M3Fn>()?.to_bits(), 0x39);

    let [zero, negative_zero, minus_one, nan] = [0x00, 0x80, 0xb8, 0x7f].map(F8E4M3Fn::from_bits);
    assert!(zero == negative_zero && minus_one < zero && nan != nan);
    assert_eq!(format!("{minus_one} {minus_one:?} {minus_one:.2} {minus_one:e}"), "-1 -1.0 -1.00 -1e0");
    assert_eq!(Buffer::from_slice(&[minus_one], &[])?.dtype(), DType::F8E4M3Fn);
    Ok(())
}

#[test]
fn dtypes_know_their_limits_codes_and_kinds() -> Result<()> {
    let limits = [Limit::Lowest, Limit::Max, Limit::MinNormal, Limit::MinPositive, Limit::Epsilon];
    assert_eq!(limits.map(Limit::of::<f32>), [f32::MIN, f32::MAX, f32::MIN_POSITIVE, 1e-45, f32::EPSILON]);
    assert_eq!(limits.map(Limit::of::<i16>), [i16::MIN, i16::MAX, 1, 1, 1]);
    assert_fails!(DType::Utf8.limit(Limit::Max), Unsupported);
    assert_fails!(CodeSystem::Paddle.encode(DType::BF16), Unsupported);
    assert_eq!((CodeSystem::Libnd4j.decode(17)?, DType::I8.c_name()), (DType::BF16, "int8_t"));
    for dtype in DType::all() {
        let name = dtype.name();
        assert_eq!(name.parse::<DType>()?, dtype);
        let kinds = [dtype.is_float(), dtype.is_signed_integer(), dtype.is_unsigned_integer()];
        assert_eq!(kinds, [name.contains("float"), name.starts_with("int"), name.starts_with("uint")]);
    }
    Ok(())
}

#[test]
fn the_nvfp4_recipe_takes_zeros() -> Result<()> {
    let (zeros, options) = ([0; 64], ConvertOptions::default());
    let scheme = Scheme::NVFP4.with_tensor_scale(abs_max(&zeros, DType::F32, 16, &options)? / 2688.0);
    let (mut codes, mut scales, mut back) = ([1; 8], [0], [1; 64]);
    let out = Scaled { codes: Some(&mut codes[..]), scales: &mut scales[..], zero_points: None };
    scheme.quantize(&zeros, DType::F32, &[16], out, &options, None)?;
    let stored = Scaled { codes: &codes[..], scales: &scales[..], zero_points: None };
    scheme.dequantize(stored, &[16], &mut back, DType::F32, &options)?;
    assert_eq!((codes, F8E4M3Fn::from_bits(scales[0]).to_f32(), back), ([0; 8], 1.0, zeros));
    Ok(())
}

#[test]
fn a_loss_never_guesses_its_count() -> Result<()> {
    let (nibbles, options, mut loss) = ([0x21, 0x73], ConvertOptions::default(), Loss::default());
    let mut measure = |src_type, dst: Option<&mut [u8]>, dst_type| {
        convert_bytes_with_loss(&nibbles, src_type, dst, dst_type, &options, &mut loss)
    };
    assert_fails!(measure(DType::I4, None, DType::I8), InvalidArgument);
    assert_fails!(measure(DType::I4, Some(&mut [0; 2]), DType::F4E2M1), InvalidArgument);
    measure(DType::I4, Some(&mut [0; 3]), DType::I8)?;
    measure(DType::F6E2M3, None, DType::F32)?;
    assert_eq!(loss.count, 3 + 2);

    // Of 1, 2, 3 and 7, fp4 lacks only the last.
    let inexact = |count| measure_loss(&nibbles, DType::I4, count, DType::F4E2M1, &options).map(|loss| loss.inexact);
    assert_eq!((inexact(3)?, inexact(4)?), (0, 1));
    assert_fails!(inexact(2), InvalidArgument);
    Ok(())
}
