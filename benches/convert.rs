//! The Rust API's conversions, beside the `half` crate's.

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, Throughput};
use dtypebuf::{ConvertOptions, Element, Rounding, convert};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use std::hint::black_box;
use std::time::Duration;

/// Within the first cache level, within the second, and beyond the last.
const COUNTS: [usize; 3] = [4096, 65_536, 1 << 26];

/// Values between -100 and 100, spread by the golden ratio.
fn sample<T: Element>(count: usize) -> Vec<T> {
    let values: Vec<f64> =
        (0..65_536).map(|i| (f64::from(i) * 0.618_033_988_749_895).fract() * 200.0 - 100.0).collect();
    let mut period = vec![T::zeroed(); values.len()];
    convert(&values, &mut period, &ConvertOptions::default()).unwrap();
    period.into_iter().cycle().take(count).collect()
}

fn measure<S, D>(
    group: &mut BenchmarkGroup<WallTime>,
    name: &str,
    src: &[S],
    dst: &mut [D],
    work: impl Fn(&[S], &mut [D]),
) {
    group.throughput(Throughput::Elements(src.len() as u64));
    group.bench_function(BenchmarkId::new(name, src.len()), |bencher| {
        bencher.iter(|| work(black_box(src), black_box(&mut *dst)));
    });
}

fn against_half<S: Element, D: Element>(criterion: &mut Criterion, half: fn(&[S], &mut [D])) {
    let mut group = criterion.benchmark_group(format!("{} to {}", S::DTYPE, D::DTYPE));
    let options = ConvertOptions::default();
    for count in COUNTS {
        let (src, mut dst) = (sample::<S>(count), vec![D::zeroed(); count]);
        measure(&mut group, "dtypebuf", &src, &mut dst, |src, dst| convert(src, dst, &options).unwrap());
        measure(&mut group, "half", &src, &mut dst, half);
    }
}

fn rounding_modes<S: Element, D: Element>(criterion: &mut Criterion) {
    use Rounding::*;
    let mut group = criterion.benchmark_group(format!("rounding {} to {}", S::DTYPE, D::DTYPE));
    let (src, mut dst) = (sample::<S>(COUNTS[1]), vec![D::zeroed(); COUNTS[1]]);
    let mut options = ConvertOptions::default();
    for rounding in [NearestEven, NearestAway, TowardZero, Up, Down, Stochastic] {
        options.rounding = rounding;
        measure(&mut group, &format!("{rounding:?}"), &src, &mut dst, |src, dst| convert(src, dst, &options).unwrap());
    }
}

fn main() {
    let criterion = &mut Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    against_half::<f32, f16>(criterion, |src, dst| dst.convert_from_f32_slice(src));
    against_half::<f32, bf16>(criterion, |src, dst| dst.convert_from_f32_slice(src));
    against_half::<f16, f32>(criterion, HalfFloatSliceExt::convert_to_f32_slice);
    against_half::<bf16, f32>(criterion, HalfFloatSliceExt::convert_to_f32_slice);
    against_half::<f64, f16>(criterion, |src, dst| dst.convert_from_f64_slice(src));
    rounding_modes::<f32, bf16>(criterion);
    rounding_modes::<f32, i32>(criterion);
    criterion.final_summary();
}
