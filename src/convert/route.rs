//! Which stages take one type to another, rounded once.

#![forbid(unsafe_code)]

use super::stage::Stage;
use crate::dtype::{DType, Kind, Specials};
use crate::scalar::{Rounding, Rules};

/// Emits the stages from `src` to the target of `rules`; none where the bits stay as they are. A packed side has a byte
/// for each element here.
#[inline]
pub(super) fn route(src: DType, rules: &Rules, emit: &mut impl FnMut(Stage)) {
    let src = unpacked(src);
    match (src.kind(), rules.target.kind()) {
        (Kind::Float(format), Kind::Bool) if src.is_packed() || !format.has_sign() => {
            emit(Stage::Decode(src));
            emit(Stage::IsNonzero(DType::F32));
        }
        (_, Kind::Bool) => emit(Stage::IsNonzero(src)),
        (_, Kind::Float(_)) => to_float(src, rules, emit),
        (Kind::Float(_), _) => float_to_integer(src, rules, emit),
        _ => integer_to_integer(src, rules, emit),
    }
}

fn unpacked(dtype: DType) -> DType {
    match dtype {
        DType::I4 => DType::I8,
        DType::U4 => DType::U8,
        _ => dtype,
    }
}

fn is_small_float(dtype: DType) -> bool {
    dtype.is_float() && dtype.bits() < 32
}

fn integer_to_integer(src: DType, rules: &Rules, emit: &mut impl FnMut(Stage)) {
    let ((src_lowest, src_max), (dst_lowest, dst_max)) = (src.integer_range(), rules.target.integer_range());
    if rules.saturate && (src_lowest < dst_lowest || src_max > dst_max) {
        emit(Stage::Clamp(src));
    }
    let dst = unpacked(rules.target);
    if src.bits() != dst.bits() || src == DType::Bool {
        emit(Stage::Cast(src, dst));
    }
}

fn float_to_integer(src: DType, rules: &Rules, emit: &mut impl FnMut(Stage)) {
    let carrier = if is_small_float(src) { DType::F32 } else { src };
    if carrier != src {
        emit(Stage::Decode(src));
    }
    if rules.rounding != Rounding::TowardZero {
        emit(Stage::ToIntegral { of: carrier, rounding: rules.rounding });
    }
    let dst = unpacked(rules.target);
    emit(Stage::Cast(carrier, dst));
    if dst != rules.target {
        emit(Stage::Clamp(dst));
    }
}

fn to_float(src: DType, rules: &Rules, emit: &mut impl FnMut(Stage)) {
    let dst = rules.target;
    let carrier = if src == dst { dst } else { to_carrier(src, rules, emit) };
    let is_nearest_even = rules.rounding == Rounding::NearestEven;
    if rules.saturate_finite && carrier.bits() > dst.bits() && carrier.bits() >= src.bits() {
        emit(Stage::ClampFinite(carrier));
    }
    // fp4 and fp6 always saturate, and e8m0 does so as it rounds. None of them has a choice of NaNs.
    let has_specials = !dst.is_packed() && dst != DType::F8E8M0;
    let (mut saturate, mut canonical_nan) = (rules.saturate && has_specials, rules.canonical_nan && has_specials);
    if carrier == dst {
    } else if dst == DType::F64 || (dst == DType::F32 && is_nearest_even) {
        emit(Stage::Cast(carrier, dst));
    } else if carrier == DType::F64 || !encodes_from_f32(rules) {
        emit(Stage::Round { from: carrier, to: dst, rounding: rules.rounding });
        saturate = false;
    } else if is_nearest_even && !saturate && !canonical_nan {
        emit(Stage::Encode(dst));
    } else {
        emit(Stage::EncodeAdjusted(dst));
        // Only overflow can still make a negative NaN.
        canonical_nan &= !saturate && dst.float_format().is_some_and(|format| format.specials == Specials::NanOnly);
        saturate = false;
    }
    if saturate || canonical_nan {
        emit(Stage::ReplaceSpecials(dst));
    }
}

/// Whether the quick encoders serve, which take an f32 and round it to nearest.
fn encodes_from_f32(rules: &Rules) -> bool {
    rules.rounding.is_nearest() && rules.target != DType::F8E8M0
}

/// Takes the source to f32 or f64, whichever it returns, without spoiling the rounding to the target.
fn to_carrier(src: DType, rules: &Rules, emit: &mut impl FnMut(Stage)) -> DType {
    let dst = rules.target;
    let (stage, carrier) = match src {
        DType::F32 => return src,
        _ if is_small_float(src) => (Stage::Decode(src), DType::F32),
        _ if src.bits() <= 16 && dst != DType::F64 => (Stage::Cast(src, DType::F32), DType::F32),
        _ if is_small_float(dst) && encodes_from_f32(rules) => {
            // A finite f64 must not become an infinity on its way.
            if rules.saturate_finite {
                emit(Stage::ClampFinite(src));
            }
            (Stage::ToOdd(src), DType::F32)
        }
        DType::F64 => return src,
        _ if rules.rounding == Rounding::NearestEven => (Stage::Cast(src, dst), dst),
        _ if src.bits() <= 32 => (Stage::Cast(src, DType::F64), DType::F64),
        _ => (Stage::ToPrecision { from: src, rounding: rules.rounding }, DType::F64),
    };
    emit(stage);
    carrier
}
