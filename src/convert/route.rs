//! Which steps take one type to another, rounded once.

use crate::dtype::{DType, Kind, Specials};
use crate::kernel::{Rules, Step};
use crate::scalar::Rounding;

/// Emits the steps from `src` to the target of `rules`; none where the bits stay as they are.
#[inline]
pub(super) fn route(src: DType, rules: &Rules, emit: &mut impl FnMut(Step)) {
    match (src.kind(), rules.target.kind()) {
        (_, Kind::Bool) => emit(Step::IsNonzero(src)),
        (_, Kind::Float(_)) => to_float(src, rules, emit),
        (Kind::Float(_), _) => float_to_integer(src, rules, emit),
        _ => integer_to_integer(src, rules, emit),
    }
}

fn is_small_float(dtype: DType) -> bool {
    dtype.float_format().is_some() && dtype.bits() < 32
}

fn integer_to_integer(src: DType, rules: &Rules, emit: &mut impl FnMut(Step)) {
    let dst = rules.target;
    let ((src_lowest, src_max), (dst_lowest, dst_max)) = (src.integer_range(), dst.integer_range());
    if rules.saturate && (src_lowest < dst_lowest || src_max > dst_max) {
        emit(Step::Clamp(src));
    }
    if src.bits() != dst.bits() || src == DType::Bool {
        emit(Step::Cast(src, dst));
    }
}

fn float_to_integer(src: DType, rules: &Rules, emit: &mut impl FnMut(Step)) {
    let carrier = if is_small_float(src) { DType::F32 } else { src };
    if carrier != src {
        emit(Step::Decode(src));
    }
    if rules.rounding != Rounding::TowardZero {
        emit(Step::ToIntegral { of: carrier, rounding: rules.rounding });
    }
    emit(Step::Cast(carrier, rules.target));
}

fn to_float(src: DType, rules: &Rules, emit: &mut impl FnMut(Step)) {
    let dst = rules.target;
    let carrier = if src == dst { dst } else { to_carrier(src, rules, emit) };
    let (mut saturate, mut canonical_nan) = (rules.saturate, rules.canonical_nan);
    let is_nearest_even = rules.rounding == Rounding::NearestEven;
    if carrier == dst {
    } else if dst == DType::F64 || (dst == DType::F32 && is_nearest_even) {
        emit(Step::Cast(carrier, dst));
    } else if carrier == DType::F64 || !rules.rounding.is_nearest() {
        emit(Step::Round { from: carrier, to: dst, rounding: rules.rounding });
        saturate = false;
    } else if is_nearest_even && !saturate && !canonical_nan {
        emit(Step::Encode(dst));
    } else {
        emit(Step::EncodeAdjusted(dst));
        // Only overflow can still make a negative NaN.
        canonical_nan &= !saturate && dst.float_format().is_some_and(|format| format.specials == Specials::NanOnly);
        saturate = false;
    }
    if saturate || canonical_nan {
        emit(Step::Tidy(dst));
    }
}

/// Takes the source to f32 or f64, whichever it returns, without spoiling the rounding to the target.
fn to_carrier(src: DType, rules: &Rules, emit: &mut impl FnMut(Step)) -> DType {
    let dst = rules.target;
    let (step, carrier) = match src {
        DType::F32 => return src,
        _ if is_small_float(src) => (Step::Decode(src), DType::F32),
        _ if src.bits() <= 16 && dst != DType::F64 => (Step::Cast(src, DType::F32), DType::F32),
        _ if is_small_float(dst) && rules.rounding.is_nearest() => (Step::ToOdd(src), DType::F32),
        DType::F64 => return src,
        _ if rules.rounding == Rounding::NearestEven => (Step::Cast(src, dst), dst),
        _ if src.bits() <= 32 => (Step::Cast(src, DType::F64), DType::F64),
        _ => (Step::ToPrecision { from: src, rounding: rules.rounding }, DType::F64),
    };
    emit(step);
    carrier
}
