//! From a dtype or a mode that is known at run time to the type that stands for it in generic code.

#![forbid(unsafe_code)]

/// Evaluates the body with `$T` as the type that the selector stands for. Any other selector gives `None`.
macro_rules! with {
    ($T:ident = word($dtype:expr), $body:expr) => {
        with!($T = $dtype.bits(), [8 => u8, 16 => u16, 32 => u32, 64 => u64], $body)
    };
    ($T:ident = rounder($mode:expr), $body:expr) => {
        with!($T = $mode, [$crate::scalar::Rounding::NearestEven => $crate::scalar::TiesToEven], $body)
            .or_else(|| with!($T = unusual_rounder($mode), $body))
    };
    ($T:ident = unusual_rounder($mode:expr), $body:expr) => {{
        use $crate::scalar::Rounding as Mode;
        with!($T = $mode, [Mode::NearestAway | Mode::TowardZero | Mode::Up | Mode::Down => $crate::scalar::BySign,
                           Mode::Stochastic => $crate::scalar::Stochastic], $body)
    }};
    ($T:ident = $selector:expr, [$($case:pat => $type:ty),+], $body:expr) => {
        match $selector {
            $($case => {
                type $T = $type;
                $body
            })+
            _ => None,
        }
    };
    ($T:ident = $family:ident($dtype:expr), $body:expr) => {
        $crate::dtype::dtypes!($crate::scalar::with::with_family![$T = $family($dtype), $body])
    };
}

/// [`with!`] for a family of the list of dtypes. A `number` is an `integer` or a `carrier`, and a `small` float is a
/// `half`, of 16 bits, or a `tiny` one, of 8 bits or fewer.
macro_rules! with_family {
    ([$T:ident = $wanted:ident($dtype:expr), $body:expr]
     $(#[$doc:meta] $variant:ident = $number:literal, $constant:ident, ($family:ident, $type:tt), $($facts:expr),+;)+) => {
        match $dtype {
            $($crate::dtype::DType::$variant => $crate::scalar::with::if_member!($family $wanted, {
                #[allow(unused_imports, reason = "the small floats' types are there")]
                use $crate::scalar::float::*;
                type $T = $type;
                $body
            }),)+
        }
    };
}

#[rustfmt::skip]
macro_rules! if_member {
    (integer integer, $body:tt) => { $body };
    (integer number, $body:tt) => { $body };
    (carrier carrier, $body:tt) => { $body };
    (carrier number, $body:tt) => { $body };
    (half half, $body:tt) => { $body };
    (half small, $body:tt) => { $body };
    (tiny small, $body:tt) => { $body };
    (tiny tiny, $body:tt) => { $body };
    ($family:ident $wanted:ident, $body:tt) => { None };
}

pub(crate) use {if_member, with, with_family};
