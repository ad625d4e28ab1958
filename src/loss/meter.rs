//! Measuring what a conversion lost, a strip at a time. Any job can show it its sources and results.

use super::measure::{MEASURED_STRIP, Measurement};
use super::report::Loss;
use crate::convert::{ByteOrder, Conversion, ConvertOptions};
use crate::cpu::{Kernel, Scratch};
use crate::dtype::{DType, Kind};
use crate::scalar::{Rounding, Rules};
use std::cell::OnceCell;

/// A measurement, with the exact conversions that bring both sides to its types.
struct Comparison {
    source: Conversion,
    result: Conversion,
    kernel: Kernel<Measurement>,
}

impl Comparison {
    /// Each side is its type, its byte order and the type that the measurement takes.
    pub fn new(measurement: Measurement, sides: [(DType, ByteOrder, DType); 2]) -> Self {
        let [source, result] = sides.map(|(from, order, to)| {
            Conversion::numeric(from, to, &ConvertOptions::default().with_src_byte_order(order))
        });
        Self { source, result, kernel: measurement.kernel() }
    }

    /// It leaves the loss's `count` at zero.
    #[inline(never)]
    pub fn measure(&self, sources: &[u8], results: &[u8], count: usize, rules: &Rules, index: u64) -> Option<Loss> {
        let [mut wide_sources, mut wide_results] = [(); 2].map(|()| Scratch::<{ 8 * MEASURED_STRIP }>::new());
        let sources = self.source.view(sources, wide_sources.room(), count, 0);
        let results =
            if results.is_empty() { &mut [] } else { self.result.convert(results, wide_results.room(), count, 0) };
        self.kernel.run(sources, results, rules, index)
    }
}

pub(crate) struct Meter<'p> {
    conversion: &'p Conversion,
    rules: Rules,
    /// The quick way, for the conversions and the strips that allow it.
    ordinary: Option<Comparison>,
    /// The rest are planned when a strip first needs them.
    exact: OnceCell<Comparison>,
    overflow: OnceCell<Comparison>,
}

impl<'p> Meter<'p> {
    pub fn new(conversion: &'p Conversion) -> Self {
        let (src, dst) = (conversion.src_type(), conversion.dst_type());
        let rules @ Rules { rounding, .. } = conversion.options.rules(src, dst);
        let fits_f32 = |dtype: DType| dtype.bits() <= 16 || dtype == DType::F32;
        // Otherwise a tiny source may round away from zero, to a result that is too far off for an exact difference.
        let stays_near = rounding.is_nearest() || rounding == Rounding::TowardZero;
        let is_signed_float = dst.float_format().is_some_and(|format| format.has_sign());
        let is_ordinary = fits_f32(src) && fits_f32(dst) && is_signed_float && stays_near;
        let ordinary = is_ordinary.then(|| Self::comparison(conversion, Measurement::Ordinary, [DType::F32; 2]));
        Self { conversion, rules, ordinary, exact: OnceCell::new(), overflow: OnceCell::new() }
    }

    fn comparison(conversion: &Conversion, measurement: Measurement, [source, result]: [DType; 2]) -> Comparison {
        let ConvertOptions { src_byte_order, dst_byte_order, .. } = conversion.options;
        Comparison::new(
            measurement,
            [(conversion.src_type(), src_byte_order, source), (conversion.dst_type(), dst_byte_order, result)],
        )
    }

    /// The loss of one call of [`Conversion::convert`], for at most [`MEASURED_STRIP`] elements.
    pub fn measure(&self, sources: &[u8], results: &[u8], count: usize, position: u64) -> Loss {
        let (src, rules) = (self.conversion.src_type(), &self.rules);
        let index = self.conversion.options.first_index.wrapping_add(position);
        let measure = |comparison: &Comparison, results| comparison.measure(sources, results, count, rules, index);
        if let Some(loss) = self.ordinary.as_ref().and_then(|ordinary| measure(ordinary, results)) {
            return Loss { count: count as u64, ..loss };
        }
        let exact = self.exact.get_or_init(|| {
            let [from, to] = [src, rules.target].map(|dtype| if dtype.bits() == 64 { dtype } else { DType::F64 });
            Self::comparison(self.conversion, Measurement::Exact(from, to), [from, to])
        });
        let loss = measure(exact, results).unwrap_or_default();
        let overflowed = match (src.kind(), rules.target.kind()) {
            (_, Kind::Bool) => 0,
            (Kind::Float(_), _) | (_, Kind::Float(_)) => {
                let new = || Self::comparison(self.conversion, Measurement::Overflow(rules.rounding), [DType::F64; 2]);
                measure(self.overflow.get_or_init(new), &[]).unwrap_or_default().overflowed
            }
            // Between integers, nothing else is inexact.
            _ => loss.inexact,
        };
        Loss { count: count as u64, overflowed, ..loss }
    }
}

/// Compares f32 sources with the f32 that they come back as.
pub(crate) struct FloatMeter {
    near: Comparison,
    exact: Comparison,
}

impl FloatMeter {
    pub fn new() -> Self {
        let comparison = |measurement, wide| Comparison::new(measurement, [(DType::F32, ByteOrder::Native, wide); 2]);
        Self {
            near: comparison(Measurement::Near, DType::F32),
            exact: comparison(Measurement::Exact(DType::F64, DType::F64), DType::F64),
        }
    }

    /// The loss of a strip, with `overflowed` left at zero.
    pub fn measure(&self, sources: &[u8], results: &[u8]) -> Loss {
        let count = sources.len() / size_of::<f32>();
        let measure =
            |comparison: &Comparison| comparison.measure(sources, results, count, &Rules::default_for(DType::F32), 0);
        Loss { count: count as u64, ..measure(&self.near).or_else(|| measure(&self.exact)).unwrap_or_default() }
    }
}
