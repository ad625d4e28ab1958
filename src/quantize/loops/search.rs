//! The search for scales, in a scheme's terms.

use super::scale_types::{grid, nearest_codes, values};
use super::scales::{Finder, Reach};
use crate::cpu::{Kernel, Loop, Signature, Vectors, inlined};
use crate::quantize::format::Format;
use crate::quantize::overflow::safe_magnitude;
use crate::search::{Codes, LeastError, Pieces, Trials, WIDTH};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16};

/// Gives its second argument the pieces of the batch of blocks with this number.
type ReadBatch<'a> = &'a dyn Fn(usize, &mut dyn FnMut(Pieces));

/// Fills `codes` with the stored scales of each batch.
pub(in crate::quantize) fn search_scales(format: &Format, codes: &mut [[i32; WIDTH]], read: ReadBatch) {
    Kernel::vector::<SearchScales>().run(&[], codes, &(format, read), 0);
}

struct SearchScales;

impl Signature for SearchScales {
    type Dst = [[i32; WIDTH]];
    type Params<'a> = (&'a Format, ReadBatch<'a>);
    type Output = ();
}

// SAFETY: it is given no room.
unsafe impl<C: Vectors> Loop<C, Self> for SearchScales {
    #[inline(always)]
    fn run<'a>(cpu: C, _: &[u8], codes: &mut [[i32; WIDTH]], &(format, read): &'a (&'a Format, ReadBatch<'a>), _: u64) {
        let (scale_type, (lowest, highest)) = (format.scale_type, format.levels(format.rule));
        let search = LeastError {
            codes: format.code_type.float_format().map_or(Codes::Whole { lowest, highest }, Codes::float),
            grid: *grid(scale_type),
            tensor_scale: format.tensor_scale,
            safe_magnitude: safe_magnitude(format.value_type),
        };
        let (finder, mut trials) = (Finder::new(format, format.rule), Trials::new(cpu));
        for (batch, codes) in codes.iter_mut().enumerate() {
            let halves: &mut [[i32; 8]; 2] = bytemuck::must_cast_mut(codes);
            let by_default = &mut *halves;
            let defaults = inlined!(|magnitudes: f32x16<C>| {
                let mut scales: [f32x8<C>; 2] = magnitudes.split().into();
                for (scales, codes) in scales.iter_mut().zip(by_default.iter_mut()) {
                    let found = finder.find::<C, false>(cpu, Reach { above: *scales, below: f32x8::splat(cpu, 0.0) });
                    (*scales, *codes) = (values(cpu, scale_type, found.codes), *found.codes);
                }
                scales[0].combine(scales[1])
            });
            let best: [f32x8<C>; 2] =
                search.search(cpu, &mut trials, &|visit| read(batch, visit), defaults).split().into();
            for (scales, codes) in best.into_iter().zip(halves) {
                *codes = *scales.is_nan().select((*codes).simd_into(cpu), nearest_codes(cpu, scale_type, scales));
            }
        }
    }
}
