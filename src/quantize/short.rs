//! The quick way for a row or a few, where setting up jobs would cost several times the arithmetic. It runs the same
//! kernels on one strip, and declines all else.

use super::find::{Reaches, zeroed};
use super::scaled::{
    BlockFacts, Factors, Finding, Maxima, SCALED_STRIP, ScaledKernel, Scaling, Side, ZEROS, times_tensor_scale,
};
use super::scheme::Scheme;
use super::strips::UnpackedScratch;
use crate::convert::floats::FloatScratch;
use crate::convert::short::Direct;
use crate::cpu::{DefaultFloatEnv, Room, Scratch};
use crate::dtype::DType;
use crate::scalar::scale::ScaleRule;
use crate::scalar::{Rounding, Rules};

type ScaleScratch = Scratch<{ 4 * Factors::MOST_SHARED_SCALES }>;

/// An array of one strip, with no zero points, whose blocks are runs that the kernels can take at once.
/// The options are the defaults.
pub(crate) struct ShortTensor<'s> {
    scheme: &'s Scheme,
    pub count: usize,
    pub block_count: usize,
    /// Element `i` is in block `i >> shift`.
    shift: u32,
}

impl<'s> ShortTensor<'s> {
    #[inline(always)]
    pub fn new(scheme: &'s Scheme, shape: &[usize]) -> Option<Self> {
        let count = shape
            .iter()
            .try_fold(1, |count, &len| Some(count * len.min(2 * SCALED_STRIP)).filter(|&n| n <= SCALED_STRIP))?;
        let (columns, [batch, rows, block]) = (*shape.last()?, scheme.block);
        let block = if block == 0 { columns } else { block.min(columns) };
        let is_shared = block.is_power_of_two() && block >= Factors::SHORTEST_BLOCK && columns & (block - 1) == 0;
        let (shift, block_count) = match () {
            _ if block == count || scheme.block == [0; 3] => (Factors::ONE_BLOCK, 1),
            _ if is_shared && (batch, rows) == (1, 1) => (block.ilog2(), count >> block.ilog2()),
            _ => return None,
        };
        (count > 0 && scheme.scale_rule != ScaleRule::Range && scheme.fault().is_none()).then_some(Self {
            scheme,
            count,
            block_count,
            shift,
        })
    }

    /// Finds and writes the scales, and then the codes.
    #[inline(always)]
    pub fn quantize(&self, src: &[u8], src_type: DType, codes: &mut Room, scales: &mut Room) -> Option<()> {
        let &Scheme { code_type, scale_type, .. } = self.scheme;
        let rule = Some(self.scheme.rule())
            .filter(|rule| matches!(rule, ScaleRule::Default | ScaleRule::AbsMax | ScaleRule::Mx))?;
        let (widen, widen_scales) = (Direct::find(src_type, DType::F32)?, Direct::find(scale_type, DType::F32)?);
        let narrow_scales = Direct::find(DType::F32, scale_type)?;
        let (_env, mut floats, mut maxima) = (DefaultFloatEnv::enter(), FloatScratch::new(), Reaches::new());
        let (values, maxima) = (widen.view(src, floats.room()), zeroed(&mut maxima, self.block_count));
        Maxima::new().raise(maxima, values, 1 << self.shift, Side::BOTH);
        let facts = BlockFacts {
            below: &ZEROS,
            rule,
            source_type: src_type,
            code_type,
            scale_type,
            rounding: Rounding::Default,
            tensor_scale: self.scheme.multiplier(),
        };
        let mut found = ScaleScratch::new();
        let scales = narrow_scales.fill(
            scales,
            found.room(),
            #[inline(always)]
            |room| Finding::Scales.run(bytemuck::must_cast_slice(maxima), room, &facts),
        );
        self.with_factors(
            widen_scales,
            scales,
            true,
            #[inline(always)]
            |factors| self.encode(values, codes, factors),
        );
        Some(())
    }

    #[inline(always)]
    pub fn quantize_with_scales(&self, src: &[u8], src_type: DType, codes: &mut Room, scales: &[u8]) -> Option<()> {
        let (widen, widen_scales) =
            (Direct::find(src_type, DType::F32)?, Direct::find(self.scheme.scale_type, DType::F32)?);
        let (_env, mut floats) = (DefaultFloatEnv::enter(), FloatScratch::new());
        self.with_factors(
            widen_scales,
            scales,
            false,
            #[inline(always)]
            |factors| self.encode(widen.view(src, floats.room()), codes, factors),
        );
        Some(())
    }

    #[inline(always)]
    pub fn dequantize(&self, codes: &[u8], scales: &[u8], dst: &mut Room, dst_type: DType) -> Option<()> {
        let &Scheme { code_type, scale_type, .. } = self.scheme;
        let (widen_scales, narrow) = (Direct::find(scale_type, DType::F32)?, Direct::find(DType::F32, dst_type)?);
        let (_env, mut unpacked, mut floats) = (DefaultFloatEnv::enter(), UnpackedScratch::new(), FloatScratch::new());
        let unpack = self.scheme.unpacking();
        let codes = unpack.map_or(codes, |unpack| {
            &unpack.convert(codes, unpacked.room(), &Rules::default_for(code_type), 0)[..self.count]
        });
        self.with_factors(
            widen_scales,
            scales,
            false,
            #[inline(always)]
            |factors| {
                narrow.fill(
                    dst,
                    floats.room(),
                    #[inline(always)]
                    |room| ScaledKernel::new(Scaling::Dequantize(code_type)).run(codes, room, factors),
                );
            },
        );
        Some(())
    }

    #[inline(always)]
    fn with_factors(&self, widen: Direct, scales: &[u8], were_found: bool, body: impl FnOnce(&Factors)) {
        let (mut widened, mut products) = (ScaleScratch::new(), ScaleScratch::new());
        let mut scales = widen.view(scales, widened.room());
        if let Some(tensor_scale) = self.scheme.given_tensor_scale() {
            scales = times_tensor_scale(scales, products.room(), tensor_scale);
        }
        body(&Factors::new(scales, self.shift, self.scheme.code_type, were_found));
    }

    #[inline(always)]
    fn encode(&self, values: &[u8], codes: &mut Room, factors: &Factors) {
        let (code_type, mut unpacked) = (self.scheme.code_type, UnpackedScratch::new());
        let quantize = ScaledKernel::new(Scaling::Quantize(code_type));
        match self.scheme.packing() {
            Some(pack) => {
                pack.convert(quantize.run(values, unpacked.room(), factors), codes, &Rules::default_for(code_type), 0)
            }
            None => quantize.run(values, codes, factors),
        };
    }
}
