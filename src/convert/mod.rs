//! Converting runs of elements from one dtype to another.

mod array;
mod conversion;
pub(crate) mod floats;
mod lane_map;
mod options;
mod own;
pub(crate) mod packing;
mod pipeline;
pub(crate) mod plain;
mod route;
mod select;
mod shortcuts;
pub(crate) mod small_floats;
mod stage;
pub(crate) mod tiny_floats;
mod window;

pub use crate::scalar::Rounding;
pub(crate) use array::convert_element;
pub(crate) use conversion::Conversion;
pub use options::{ByteOrder, ConvertOptions, Nan, Overflow};
pub(crate) use window::Sides;

use crate::dtype::{DType, Element};
use crate::error::{Result, ensure};
use std::ops::RangeInclusive;

/// Converts each element of `src` into `dst`, which has the same length.
///
/// ```
/// use dtypebuf::{ConvertOptions, convert};
///
/// let mut halves = [half::f16::ZERO];
/// // Just above a tie, which rounding through f32 would lose.
/// convert(&[1.0 + 2f64.powi(-11) + 2f64.powi(-40)], &mut halves, &ConvertOptions::default())?;
/// assert_eq!(halves[0].to_bits(), 0x3c01);
/// # Ok::<(), dtypebuf::Error>(())
/// ```
pub fn convert<S: Element, D: Element>(src: &[S], dst: &mut [D], options: &ConvertOptions) -> Result<()> {
    convert_bytes(bytemuck::must_cast_slice(src), S::DTYPE, bytemuck::must_cast_slice_mut(dst), D::DTYPE, options)
}

/// As [`convert`], for types that are chosen at run time or that Rust lacks. The bytes need no alignment.
///
/// The last byte of a packed side may be partly spare. Between two packed types, bits that both sides have to spare
/// are converted too.
///
/// ```
/// use dtypebuf::{ConvertOptions, DType, convert_bytes};
///
/// let mut packed = [0; 2];
/// convert_bytes(&[1, 2, 3], DType::U8, &mut packed, DType::U4, &ConvertOptions::default())?;
/// assert_eq!(packed, [0x21, 0x03]);
/// # Ok::<(), dtypebuf::Error>(())
/// ```
pub fn convert_bytes(
    src: &[u8],
    src_type: DType,
    dst: &mut [u8],
    dst_type: DType,
    options: &ConvertOptions,
) -> Result<()> {
    let conversion = Conversion::new(src_type, dst_type, options)?;
    let count = *possible_counts(src, src_type, Some(dst), dst_type)?.end();
    // SAFETY: both slices hold `count` elements, and the borrows keep them apart.
    unsafe { conversion.run(src.as_ptr(), dst.as_mut_ptr(), count, 0) };
    Ok(())
}

/// The numbers of elements that have these lengths in bytes.
pub(crate) fn possible_counts(
    src: &[u8],
    src_type: DType,
    dst: Option<&[u8]>,
    dst_type: DType,
) -> Result<RangeInclusive<usize>> {
    let most = |bytes: &[u8], dtype: DType| (bytes.len() as u64 * 8 / dtype.bits() as u64) as usize;
    let (bytes, mut count) = (src.len(), most(src, src_type));
    ensure!(
        src_type.byte_count(count)? == bytes,
        InvalidArgument,
        "src has {bytes} bytes, which is no whole number of {src_type}"
    );
    if let Some(fewer) = dst.map(|dst| most(dst, dst_type)).filter(|&n| n < count && src_type.bytes_of(n) == bytes) {
        count = fewer;
    }
    let needed = dst_type.byte_count(count)?;
    let room = dst.map_or(needed, <[u8]>::len);
    ensure!(room == needed, InvalidArgument, "dst has {room} bytes, but {count} {dst_type} take {needed}");
    let fits = |fewer: usize| src_type.bytes_of(fewer) == bytes && (dst.is_none() || dst_type.bytes_of(fewer) == room);
    Ok(count.checked_sub(1).filter(|&fewer| fits(fewer)).unwrap_or(count)..=count)
}
