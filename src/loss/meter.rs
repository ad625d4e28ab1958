//! Measuring what a conversion lost, a strip at a time. Any job can show the meter its sources and results.

#![forbid(unsafe_code)]

use super::compare::{self, Comparing, MEASURED_STRIP};
use super::overflow::{any_above, count_overflows};
use super::report::Loss;
use crate::convert::{ByteOrder, Conversion, ConvertOptions};
use crate::cpu::{Kernel, Scratch};
use crate::dtype::{DType, Kind};
use crate::scalar::float::{Carrier, largest_of};
use crate::scalar::{Rounding, Rules};
use std::cell::OnceCell;

/// The type and the byte order of the sources, or of the results.
type Encoding = (DType, ByteOrder);
type StripScratch = Scratch<{ 8 * MEASURED_STRIP }>;

pub(crate) struct Meter {
    sources: Encoding,
    results: Encoding,
    rules: Rules,
    first_index: u64,
    /// The quick comparison, where the types allow it. It holds for a strip whose sources are within the target's
    /// range.
    in_f32: Option<Comparison>,
    /// The general comparison, which is prepared when a strip first needs it.
    in_64_bits: OnceCell<Comparison>,
}

/// A kernel, with the exact conversions that bring both sides to its types.
struct Comparison {
    sources: Conversion,
    results: Conversion,
    kernel: Kernel<Comparing>,
}

fn widening((from, order): Encoding, to: DType) -> Conversion {
    Conversion::numeric(from, to, &ConvertOptions::default().with_src_byte_order(order))
}

impl Meter {
    pub fn new(conversion: &Conversion) -> Self {
        let (src, dst, options) = (conversion.src_type(), conversion.dst_type(), &conversion.options);
        let rounding = options.rules(src, dst).rounding;
        let fits_f32 = |dtype: DType| dtype.bits() <= 16 || dtype == DType::F32;
        // In the other modes a tiny source may round away from zero, so far that the difference is not exact in f32.
        let stays_near = rounding.is_nearest() || rounding == Rounding::TowardZero;
        let is_signed_float = dst.float_format().is_some_and(|format| format.has_sign());
        let read_as = if dst.bits() == 16 { dst } else { DType::F32 };
        let kernel = compare::rounded_floats(read_as)
            .filter(|_| fits_f32(src) && fits_f32(dst) && is_signed_float && stays_near);
        Self::between(src, dst, options, kernel.map(|kernel| (kernel, read_as)))
    }

    /// `in_f32` is the quick kernel, with the type in which it reads results.
    fn between(src: DType, dst: DType, options: &ConvertOptions, in_f32: Option<(Kernel<Comparing>, DType)>) -> Self {
        let (sources, results) = ((src, options.src_byte_order), (dst, options.dst_byte_order));
        let in_f32 = in_f32.map(|(kernel, read_as)| Comparison {
            sources: widening(sources, DType::F32),
            results: widening(results, read_as),
            kernel,
        });
        let (rules, first_index) = (options.rules(src, dst), options.first_index);
        Self { sources, results, rules, first_index, in_f32, in_64_bits: OnceCell::new() }
    }

    /// The loss of one call of [`Conversion::convert`], for at most [`MEASURED_STRIP`] elements.
    #[inline(never)]
    pub fn measure(&self, sources: &[u8], results: &[u8], count: usize, position: u64) -> Loss {
        let (mut first, mut second) = (StripScratch::new(), StripScratch::new());
        let results = &results[..self.results.0.bytes_of(count)];
        if let Some(comparison) = &self.in_f32 {
            let sources = comparison.sources.view(sources, first.room(), count, 0);
            let results = comparison.results.view(results, second.room(), count, 0);
            let loss = comparison.kernel.run(sources, &mut (), &results, 0);
            let format = self.rules.target_format();
            let largest = largest_of(format);
            if is_reliable(&loss, sources, largest) {
                return Loss { count: count as u64, ..loss };
            }
        }
        let comparison = self.in_64_bits.get_or_init(|| {
            let [from, to] =
                [self.sources, self.results].map(|(dtype, _)| if dtype.bits() == 64 { dtype } else { DType::F64 });
            let kernel = compare::wide(from, to).expect("every type of 64 bits has a kernel");
            Comparison { sources: widening(self.sources, from), results: widening(self.results, to), kernel }
        });
        let sources = comparison.sources.view(sources, first.room(), count, 0);
        let loss =
            comparison.kernel.run(sources, &mut (), &comparison.results.view(results, second.room(), count, 0), 0);
        let overflowed = match (self.sources.0.kind(), self.results.0.kind()) {
            (_, Kind::Bool) => 0,
            (Kind::Float(_), _) | (_, Kind::Float(_)) => {
                let to_f64 = widening((comparison.sources.dst_type(), ByteOrder::Native), DType::F64);
                let index = self.first_index.wrapping_add(position);
                count_overflows(to_f64.view(sources, second.room(), count, 0), &self.rules, index)
            }
            // Between integers, a result is inexact only if it overflowed.
            _ => loss.inexact,
        };
        Loss { count: count as u64, overflowed, ..loss }
    }
}

/// Whether the quick comparison holds: no source is above the target's `largest`, and no sum has left f32's range.
fn is_reliable(loss: &Loss, sources: &[u8], largest: f32) -> bool {
    // The squares that underflow cannot change a sum of this size.
    let least = f64::power_of_two(-100);
    let (squared_errors, squared_sources) = (loss.sum_squared_error, loss.sum_squared_source);
    // The sum bounds every source, so most strips need no look at each.
    squared_sources.is_finite()
        && (squared_errors >= least || loss.inexact == 0)
        && (squared_sources >= least || !any_above(sources, 0.0))
        && (squared_sources <= f64::from(largest) * f64::from(largest) || !any_above(sources, largest))
}

/// A meter for f32 sources and the f32 that they come back as, which may be any distance away.
pub(crate) struct FloatMeter(Meter);

impl FloatMeter {
    pub fn new() -> Self {
        Self(Meter::between(
            DType::F32,
            DType::F32,
            &ConvertOptions::default(),
            Some((compare::any_floats(), DType::F32)),
        ))
    }

    /// The loss of a strip. Its `overflowed` is zero.
    pub fn measure(&self, sources: &[u8], results: &[u8]) -> Loss {
        self.0.measure(sources, results, sources.len() / size_of::<f32>(), 0)
    }
}
