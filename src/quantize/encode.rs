//! From elements and their scales to codes, and to the loss.

use super::scaled::{ClampCounter, Factors, SCALED_STRIP, ScaledKernel, Scaling};
use super::scheme::Scheme;
use super::strips::Scales;
use crate::convert::ConvertOptions;
use crate::convert::Stage;
use crate::convert::floats::{FloatScratch, Output, Source};
use crate::cpu::{Kernel, Room, Scratch};
use crate::dtype::DType;
use crate::execute::Access;
use crate::loss::FloatMeter;
use crate::loss::Loss;
use crate::scalar::{Rounding, Rules};
use std::ops::Range;

pub(super) struct Encoder<'a> {
    pub source: &'a Source<'a>,
    codes: Option<Output<'a>>,
    rules: Rules,
    first_index: u64,
    quantize: ScaledKernel,
    pack: Option<Kernel>,
    /// How far ahead of a strip to ask for the source, in elements.
    pub lookahead: usize,
}

/// A strip of codes that are not packed.
type CodeScratch = Scratch<{ 2 * SCALED_STRIP }>;

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub fn new(scheme: &Scheme, source: &'a Source<'a>, codes: Option<&'a mut Room>, options: &ConvertOptions) -> Self {
        let target = scheme.code_type;
        let rounding = if options.rounding == Rounding::Default { Rounding::NearestEven } else { options.rounding };
        Self {
            source,
            codes: codes.map(|codes| Output::new(codes, target)),
            rules: Rules {
                target,
                rounding,
                saturate: true,
                saturate_finite: false,
                canonical_nan: false,
                seed: options.seed,
            },
            first_index: options.first_index,
            quantize: ScaledKernel::new(Scaling::Quantize(target)),
            pack: scheme.packing(),
            lookahead: SCALED_STRIP,
        }
    }

    /// Writes the codes of some elements, if there is room for them, and adds to `loss`.
    ///
    /// # Safety
    /// The elements start on a byte of the codes, and no other thread uses those. The floating-point environment is
    /// the default.
    #[inline(always)]
    pub unsafe fn run(&self, elements: Range<usize>, scales: &Scales, access: Access, loss: Option<&mut Loss>) {
        // SAFETY: the caller's promise.
        unsafe {
            match loss {
                Some(total) => self.run_with_loss(elements, scales, access, total),
                None if self.codes.is_some() => self.run_strips(elements, scales, access, None),
                None => {}
            }
        }
    }

    /// Out of line, so that only those who measure need room for it.
    #[inline(never)]
    unsafe fn run_with_loss(&self, elements: Range<usize>, scales: &Scales, access: Access, total: &mut Loss) {
        // SAFETY: as for `run`.
        unsafe { self.run_strips(elements, scales, access, Some((&CodeMeter::new(&self.rules), total))) }
    }

    #[inline(never)]
    unsafe fn run_strips(
        &self,
        elements: Range<usize>,
        scales: &Scales,
        access: Access,
        mut meter: Option<(&CodeMeter, &mut Loss)>,
    ) {
        scales.for_each_strip(
            elements,
            #[inline(always)]
            |strip, factors| {
                let (mut floats, mut unpacked) = (FloatScratch::new(), CodeScratch::new());
                let index = self.first_index.wrapping_add(strip.start as u64);
                factors.upcoming = self.source.upcoming(strip.clone(), self.lookahead);
                let values = self.source.read(strip.clone(), &mut floats);
                if let (Some(output), None, None) = (self.codes, self.pack, &meter) {
                    // SAFETY: as for `run`, and the strips ascend.
                    return unsafe {
                        output.write(
                            strip,
                            access,
                            #[inline(always)]
                            |room| self.encode(values, factors, index, room),
                        )
                    };
                }
                let codes = &*self.encode(values, factors, index, unpacked.room());
                if let Some((meter, total)) = &mut meter {
                    **total += meter.measure(self, values, codes, factors, index);
                }
                if let Some(output) = self.codes {
                    // SAFETY: as above.
                    unsafe {
                        output.write(
                            strip,
                            access,
                            #[inline(always)]
                            |room| match self.pack {
                                Some(pack) => pack.convert(codes, room, &self.rules, 0),
                                None => room.write_copy_of_slice(codes),
                            },
                        );
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn encode<'r>(&self, values: &[u8], factors: &Factors, index: u64, room: &'r mut Room) -> &'r mut [u8] {
        match self.rules.rounding {
            Rounding::NearestEven => self.quantize.run(values, room, factors),
            _ => self.round_apart(self.quantize, values, factors, index, room),
        }
    }

    /// The other modes round the quotients in a pass of their own. For float codes that is all. For integer codes,
    /// `finish` then takes the whole numbers.
    #[inline(never)]
    fn round_apart<'r>(
        &self,
        finish: ScaledKernel,
        values: &[u8],
        factors: &Factors,
        index: u64,
        room: &'r mut Room,
    ) -> &'r mut [u8] {
        let (mut quotients, mut wholes) = (FloatScratch::new(), FloatScratch::new());
        let quotients = ScaledKernel::new(Scaling::Divide).run(values, quotients.room(), factors);
        let Rules { target, rounding, .. } = self.rules;
        let kernel = |stage: Stage| stage.kernel().expect("every path rounds in every mode");
        if target.is_float() {
            return kernel(Stage::Round { from: DType::F32, to: target, rounding }).convert(
                quotients,
                room,
                &self.rules,
                index,
            );
        }
        let wholes = kernel(Stage::ToIntegral { of: DType::F32, rounding }).convert(
            quotients,
            wholes.room(),
            &self.rules,
            index,
        );
        finish.run(wholes, room, &factors.unscaled())
    }
}

struct CodeMeter {
    floats: FloatMeter,
    dequantize: ScaledKernel,
    level: ScaledKernel,
    clamped: ClampCounter,
}

impl CodeMeter {
    fn new(rules: &Rules) -> Self {
        let is_float = rules.target.is_float();
        Self {
            floats: FloatMeter::new(),
            dequantize: ScaledKernel::new(Scaling::Dequantize(rules.target)),
            level: ScaledKernel::new(if is_float { Scaling::Divide } else { Scaling::Level }),
            clamped: ClampCounter::new(rules.rounding),
        }
    }

    #[inline(never)]
    fn measure(&self, encoder: &Encoder, values: &[u8], codes: &[u8], factors: &Factors, index: u64) -> Loss {
        let (mut results, mut levels, rules) = (FloatScratch::new(), FloatScratch::new(), &encoder.rules);
        let results = self.dequantize.run(codes, results.room(), factors);
        let levels = if rules.rounding == Rounding::NearestEven || rules.target.is_float() {
            self.level.run(values, levels.room(), factors)
        } else {
            encoder.round_apart(self.level, values, factors, index, levels.room())
        };
        Loss {
            overflowed: self.clamped.count(values, levels, results, rules, index),
            ..self.floats.measure(values, results)
        }
    }
}
