//! Writing the types whose scales are searched. A *sub-block* is the 16 or 32 elements that share a scale.

#![forbid(unsafe_code)]

use super::encode::{BlockWriter, Encode, EncodeParams};
use super::extremes::{Slab, load};
use super::layouts::Block;
use super::reference::count_finite;
use crate::convert::tiny_floats::{attach_signs, round_magnitudes};
use crate::cpu::{LANES, Lanes, Vectors, inlined, vectorized};
use crate::scalar::float::E2M1;
use crate::search::candidates::Roundings;
use crate::search::{Factor, LeastError, LeastSquares, Levels, Pieces, Shape, Trials, WIDTH, nearest_iq4, reciprocal};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i8x32, i32x16, u8x32};
use std::marker::PhantomData;

const LARGEST_FP4: f32 = 6.0;

pub(super) trait Searchable: Block {
    /// The elements in a sub-block.
    const SUB_BLOCK: usize;
    const METHOD: Method;

    fn new<C: Vectors>(cpu: C, found: FoundBlock) -> Self;
}

pub(super) enum Method {
    LeastSquares(Shape, Roundings),
    /// For fp4 codes.
    LeastError(LeastError),
}

/// What the search found for [`WIDTH`] sub-blocks.
struct Found {
    /// For each slab.
    codes: [Lanes<u8>; WIDTH],
    /// By [`Method::LeastError`].
    scales: [f32; WIDTH],
    /// By [`Method::LeastSquares`]: the scales and then the offsets, each as the code of an f16 and an i8 that
    /// multiplies it.
    bases: [[u16; WIDTH]; 2],
    multiples: [[u8; WIDTH]; 2],
}

/// One block's share of that.
#[derive(Clone, Copy)]
pub(super) struct FoundBlock<'a> {
    found: &'a Found,
    first_slab: usize,
    first_sub_block: usize,
}

impl FoundBlock<'_> {
    #[inline(always)]
    pub fn codes<C: Vectors>(self, cpu: C, slab: usize) -> u8x32<C> {
        u8x32::load_array_ref(cpu, &self.found.codes[self.first_slab + slab])
    }

    /// NaN if the sub-block has a value that is not finite.
    #[inline(always)]
    pub fn scale(self, sub_block: usize) -> f32 {
        self.found.scales[self.first_sub_block + sub_block]
    }

    /// The f16 that the scales are multiples of, and the one for the offsets.
    #[inline(always)]
    pub fn bases(self) -> [u16; 2] {
        self.found.bases.each_ref().map(|bases| bases[self.first_sub_block])
    }

    /// The multiples for `N` scales, and those for their offsets.
    #[inline(always)]
    pub fn multiples<const N: usize>(self) -> [[u8; N]; 2] {
        self.found
            .multiples
            .each_ref()
            .map(|all| *all[self.first_sub_block..].first_chunk().expect("they are in the batch"))
    }
}

pub(super) struct Searched<B>(PhantomData<B>);

impl<B: Searchable> Encode for Searched<B> {
    type Block = B;

    #[inline(always)]
    fn encode<C: Vectors>(cpu: C, src: &[u8], params: EncodeParams, blocks: &mut BlockWriter<B>) {
        let mut searcher = Searcher::new(cpu, const { &B::METHOD }, B::SUB_BLOCK, params);
        for batch in src.chunks(4 * WIDTH * B::SUB_BLOCK) {
            searcher.search(cpu, batch);
            let found = &searcher.found;
            for first in (0..batch.len() / 4).step_by(B::LEN) {
                blocks.push(B::new(
                    cpu,
                    FoundBlock { found, first_slab: first / LANES, first_sub_block: first / B::SUB_BLOCK },
                ));
            }
        }
    }
}

/// All that does not depend on a block's layout, so that it is compiled only once.
struct Searcher<'a, C: Vectors> {
    search: Search<'a, C>,
    len: usize,
    params: EncodeParams<'a>,
    found: Found,
}

/// A method, with its working memory.
#[allow(clippy::large_enum_variant, reason = "a call on one thread allocates nothing")]
enum Search<'a, C: Vectors> {
    LeastSquares(&'a Shape, &'a Roundings, LeastSquares<C>),
    LeastError(&'a LeastError, Trials<C>),
}

impl<'a, C: Vectors> Searcher<'a, C> {
    #[inline(never)]
    fn new(cpu: C, method: &'a Method, len: usize, params: EncodeParams<'a>) -> Self {
        let search = vectorized!(
            cpu,
            match method {
                Method::LeastSquares(shape, roundings) =>
                    Search::LeastSquares(shape, roundings, LeastSquares::new(cpu)),
                Method::LeastError(format) => Search::LeastError(format, Trials::new(cpu)),
            }
        );
        Self {
            search,
            len,
            params,
            found: Found { codes: [[0; _]; _], scales: [0.0; _], bases: [[0; _]; _], multiples: [[0; _]; _] },
        }
    }

    /// `floats` has the next whole blocks, with at most [`WIDTH`] sub-blocks.
    #[inline(never)]
    fn search(&mut self, cpu: C, floats: &[u8]) {
        let weights = self.params.importance.as_mut().and_then(|rest| rest.split_off(..floats.len() / 4));
        let pieces = Pieces { first: 0, len: self.len, are_whole: true, floats, weights };
        vectorized!(
            cpu,
            match &mut self.search {
                Search::LeastSquares(shape, roundings, search) => {
                    let (factors, levels) = (search.fit(cpu, pieces, shape, roundings), shape.levels);
                    for (number, Factor { base, multiple }) in factors.into_iter().enumerate() {
                        self.found.bases[number] = *cpu.narrow_to_f16(base);
                        self.found.multiples[number] =
                            *cpu.pack_i8([cpu.round_to_i32(multiple); 2]).cast_unsigned().split().0;
                    }
                    let (stored, (lowest, highest)) = ([factors[0].value(), factors[1].value()], levels.ends());
                    let (lowest, highest) = (f32::from(lowest), f32::from(highest));
                    let clamp = inlined!(|quotients: f32x16<C>| quotients.max(lowest).min(highest));
                    if let Levels::Iq4 = levels {
                        let doubled = inlined!(|quotients| (clamp(quotients) * 2.0 + 256.0).to_int::<i32x16<C>>());
                        let round =
                            inlined!(|low, high| nearest_iq4(cpu, doubled(low).saturating_narrow(doubled(high)) - 256));
                        self.round(floats, stored, [lowest - 12.0, highest + 12.0], 0, round);
                    } else {
                        let level = inlined!(|quotients| cpu.round_to_i32(clamp(quotients)));
                        let round = inlined!(|low, high| cpu.pack_i8([level(low), level(high)]) - lowest as i8);
                        self.round(floats, stored, [lowest - 0.5, highest + 0.5], 0, round);
                    }
                }
                &mut Search::LeastError(format, ref mut trials) => {
                    let tight = inlined!(|magnitudes: f32x16<C>| format.grid.nearest(magnitudes / LARGEST_FP4));
                    let scales = format.search(cpu, trials, &|visit| visit(pieces), tight);
                    let code = inlined!(|quotients: f32x16<C>| round_magnitudes::<E2M1, C>(
                        cpu,
                        quotients.abs().min(LARGEST_FP4)
                    ));
                    let round = inlined!(|low: f32x16<C>, high: f32x16<C>| {
                        attach_signs::<E2M1, C>(
                            cpu.pack_i8([code(low), code(high)]),
                            cpu.pack_i8([low.bitcast(), high.bitcast()]),
                        )
                    });
                    self.found.scales = *scales;
                    // ggml reads no fp4 scale as NaN. Code 7 makes such a block infinite in MXFP4, whose scale byte is
                    // then 0xff. In NVFP4 it reads as zeros.
                    self.round(floats, [scales, f32x16::splat(cpu, 0.0)], [-7.0, 7.0], 7, round);
                }
            }
        );
    }

    /// Encodes each value as `round((value - offset) / scale)`. A quotient outside `limits` counts as an overflow. A
    /// sub-block whose scale is NaN is filled with `spoilt_code`.
    #[inline(always)]
    fn round(
        &mut self,
        floats: &[u8],
        [scales, offsets]: [f32x16<C>; 2],
        limits: [f32; 2],
        spoilt_code: u8,
        round: impl Fn(f32x16<C>, f32x16<C>) -> i8x32<C>,
    ) {
        let (cpu, slabs): (_, &[Slab]) = (scales.simd, floats.as_chunks().0);
        let (is_split, reciprocals, mut upcoming) =
            (usize::from(self.len < LANES), reciprocal(scales), self.params.upcoming);
        let quotients = inlined!(|number: usize, slab: &Slab| {
            let ([low, high], first) = (load(cpu, slab), (number << is_split) % WIDTH);
            let second = (first + is_split) % WIDTH;
            [(low - offsets[first]) * reciprocals[first], (high - offsets[second]) * reciprocals[second]]
        });
        for (number, (slab, codes)) in slabs.iter().zip(&mut self.found.codes).enumerate() {
            upcoming.prefetch_next();
            let [low, high] = quotients(number, slab);
            *codes = *round(low, high).cast_unsigned();
        }
        self.params.upcoming = upcoming;
        self.params.count_overflows(inlined!(|| {
            let mut count = 0;
            for (number, slab) in slabs.iter().enumerate() {
                for half in quotients(number, slab) {
                    count += (half.simd_lt(limits[0]) | half.simd_gt(limits[1])).to_bitmask().count_ones() as usize;
                }
            }
            count
        }));
        if scales.is_nan().any_true() {
            self.spoil(floats, &scales, spoilt_code);
        }
    }

    #[cold]
    fn spoil(&mut self, floats: &[u8], scales: &[f32; WIDTH], code: u8) {
        let sub_blocks = floats.chunks(4 * self.len).zip(self.found.codes.as_flattened_mut().chunks_mut(self.len));
        for ((floats, codes), _) in sub_blocks.zip(scales).filter(|(_, scale)| scale.is_nan()) {
            codes.fill(code);
            self.params.count_overflows(|| count_finite(floats));
        }
    }
}
