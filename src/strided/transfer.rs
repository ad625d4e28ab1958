//! Converting a range of elements between two layouts of one shape.

use super::convert_patches::{Origin, StridedCopy, order_for};
use super::elements::Elements;
use super::layout::MAX_RANK;
use super::walk::{AxisOrder, DST, SRC, Walk};
use crate::convert::{Conversion, ConvertOptions};
use crate::error::Result;
use crate::loss::Loss;
use std::ops::Range;

/// Converts the elements at the positions in `range`, and adds to any `loss`. The two sides may overlap. Stochastic
/// rounding numbers the elements from the start of the range.
///
/// # Safety
/// Both sides have `shape` and hold the range, `dst` is writable, and no other thread writes either or reads `dst`.
pub(crate) unsafe fn transfer(
    shape: &[usize],
    range: Range<usize>,
    src: Elements,
    dst: Elements,
    options: &ConvertOptions,
    mut loss: Option<&mut Loss>,
) -> Result<()> {
    let conversion = Conversion::new(src.dtype, dst.dtype, options)?;
    if range.is_empty() {
        return Ok(());
    }
    let origin = |start| Origin { src: src.at(start), dst: dst.at(start), position: start - range.start };
    // SAFETY: the caller's promise. The temporary holds the range; without it, the sides are apart or the same.
    unsafe {
        if src.is_clobbered_by(dst, &range) {
            let (staged, _storage) = Elements::temporary(dst.dtype, &range)?;
            transfer(shape, range.clone(), src, staged, options, loss)?;
            return transfer(shape, range, staged, dst, &ConvertOptions::default().with_threads(options.threads), None);
        }
        if src.is_contiguous() && dst.is_contiguous() {
            convert_run(&conversion, origin(range.start), range.len(), loss);
            return Ok(());
        }
        for_each_slab(shape, range.clone(), &mut |slab, start| {
            let first_axis = shape.len() - slab.len();
            let strides = [src.strides(first_axis), dst.strides(first_axis)];
            convert_slab(&conversion, slab, strides, origin(start), loss.as_deref_mut());
        });
    }
    Ok(())
}

/// Cuts a range of positions into *slabs*, at most two for each axis: part of one axis with the whole of the later
/// ones. Gives each slab's shape and first position.
#[inline(never)]
fn for_each_slab(shape: &[usize], Range { mut start, end }: Range<usize>, visit: &mut dyn FnMut(&[usize], usize)) {
    let mut slab = [0; MAX_RANK];
    while start < end {
        let (mut axis, mut unit) = (shape.len() - 1, 1);
        while axis > 0 && start.is_multiple_of(unit * shape[axis]) && unit * shape[axis] <= end - start {
            unit *= shape[axis];
            axis -= 1;
        }
        let slab = &mut slab[..shape.len() - axis];
        slab.copy_from_slice(&shape[axis..]);
        slab[0] = ((end - start) / unit).min(shape[axis] - start / unit % shape[axis]);
        visit(slab, start);
        start += slab[0] * unit;
    }
}

/// A contiguous conversion takes the elements that fill whole bytes. Any that share a byte with others take a walk.
///
/// # Safety
/// The source is readable and the destination writable, and they are apart or the same.
unsafe fn convert_run(conversion: &Conversion, origin: Origin, count: usize, mut loss: Option<&mut Loss>) {
    let Origin { src, dst, position } = origin;
    let whole = if src.bit | dst.bit == 0 { count & !(conversion.dst_type().group_len() - 1) } else { 0 };
    // SAFETY: the caller's promise.
    unsafe {
        match loss.as_deref_mut() {
            Some(loss) => conversion.run_with_loss(src.byte, dst.byte, whole, loss),
            None => conversion.run(src.byte, dst.byte, whole, position as u64),
        }
        if whole < count {
            let (src, dst) =
                (src.offset(whole as isize, conversion.src_type()), dst.offset(whole as isize, conversion.dst_type()));
            let rest = Origin { src, dst, position: position + whole };
            convert_slab(conversion, &[count - whole], [None; 2], rest, loss);
        }
    }
}

/// # Safety
/// As for [`convert_run`].
#[inline(never)]
unsafe fn convert_slab(
    conversion: &Conversion,
    shape: &[usize],
    strides: [Option<&[isize]>; 2],
    origin: Origin,
    loss: Option<&mut Loss>,
) {
    if origin.src == origin.dst && conversion.is_copy() && loss.is_none() {
        return;
    }
    let order = order_for(conversion);
    let mut walk = Walk::new(shape, strides, order);
    let count = walk.count();
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(start) = walk.as_run().filter(|_| order == AxisOrder::Any) {
            let (src, dst) = (
                origin.src.offset(start[SRC], conversion.src_type()),
                origin.dst.offset(start[DST], conversion.dst_type()),
            );
            return convert_run(conversion, Origin { src, dst, position: 0 }, count, loss);
        }
        StridedCopy::new(conversion, &mut walk, count, loss.is_some()).execute(origin, loss);
    }
}
