//! A conversion between two numeric types that is ready to run.

use super::options::ConvertOptions;
use super::own::own_kernel;
use super::pipeline::{Form, Pipeline};
use super::small_floats::{Decode, Encode};
use super::stage::Stage;
use crate::cpu::{Kernel, KernelCell, Room};
use crate::dtype::DType;
use crate::error::Result;
use crate::scalar::Rules;
use crate::scalar::float::{Bf16, F16};

#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    pub(super) pipeline: Pipeline,
    src: DType,
    pub rules: Rules,
    pub options: ConvertOptions,
}

impl Conversion {
    #[inline(always)]
    pub fn new(src: DType, dst: DType, options: &ConvertOptions) -> Result<Self> {
        Ok(Self::numeric(src.numeric("src_type")?, dst.numeric("dst_type")?, options))
    }

    /// For types that are known to be numeric.
    #[inline(always)]
    pub fn numeric(src: DType, dst: DType, options: &ConvertOptions) -> Self {
        Self { pipeline: Pipeline::find(src, dst, options), src, rules: options.rules(src, dst), options: *options }
    }

    /// Between f32 and f16 or bf16, by the default rules. It names its kernel, so a static program that uses only this
    /// links no other.
    #[inline(always)]
    pub fn converter(src: DType, dst: DType) -> Self {
        let (stage, cell) = converter_stage(src, dst);
        let kernel = own_kernel(stage).unwrap_or_else(
            #[inline(always)]
            || match stage {
                Stage::Encode(DType::F16) => Kernel::plain::<Encode<F16>>(),
                Stage::Encode(_) => Kernel::plain::<Encode<Bf16>>(),
                Stage::Decode(DType::F16) => Kernel::plain::<Decode<F16>>(),
                _ => Kernel::plain::<Decode<Bf16>>(),
            },
        );
        cell.get_or_find(|| kernel);
        Self::by_default(src, dst, stage, kernel)
    }

    /// As [`Conversion::converter`], or `None` before the first call of that. It makes no calls, so its caller need not
    /// save registers.
    #[inline(always)]
    pub fn known_converter(src: DType, dst: DType) -> Option<Self> {
        let (stage, cell) = converter_stage(src, dst);
        Some(Self::by_default(src, dst, stage, cell.get()?))
    }

    #[inline(always)]
    fn by_default(src: DType, dst: DType, stage: Stage, kernel: Kernel) -> Self {
        let (rules, options) = (Rules::default_for(dst), ConvertOptions::default());
        Self { pipeline: Pipeline::single(stage, kernel), src, rules, options }
    }

    /// The same conversion by the kernel that the CPU has for runs beyond a core's own caches, if it has one.
    pub(super) fn for_long_run(self) -> Self {
        let stage = Stage::LongRun(self.src, self.dst_type());
        let kernel = own_kernel(stage).filter(|_| self.options.give_default_results());
        kernel.map_or(self, |kernel| Self { pipeline: Pipeline::single(stage, kernel), ..self })
    }

    #[inline(always)]
    pub fn src_type(&self) -> DType {
        self.src
    }

    #[inline(always)]
    pub fn dst_type(&self) -> DType {
        self.rules.target
    }

    /// Whether the bits stay as they are.
    #[inline(always)]
    pub fn is_copy(&self) -> bool {
        self.pipeline.form == Form::Copy
    }

    /// The kernel that does all of it, if one does and neither type is packed. Unpacking is never the only stage.
    #[inline(always)]
    pub fn only_kernel(&self) -> Option<Kernel> {
        (self.pipeline.form != Form::Chain && !self.dst_type().is_packed()).then_some(self.pipeline.first)
    }

    /// Whether the floating-point controls can affect it, or make it trap.
    #[inline(always)]
    pub fn needs_default_fpu(&self) -> bool {
        !matches!(self.pipeline.form, Form::Copy | Form::Shielded)
    }

    /// Converts the `count` elements that `src` holds into the start of `dst`, and gives what it wrote. The first is
    /// at `position` within the caller's data. The floating-point environment must be the default.
    #[inline(always)]
    pub fn convert<'d>(&self, src: &[u8], dst: &'d mut Room, count: usize, position: u64) -> &'d mut [u8] {
        let index = self.options.first_index.wrapping_add(position);
        self.pipeline.run(self.src, src, dst, count, &self.rules, index)
    }

    /// As [`Conversion::convert`], but it lends `src` itself where the bits stay as they are.
    #[inline(always)]
    pub fn view<'a>(&self, src: &'a [u8], scratch: &'a mut Room, count: usize, position: u64) -> &'a [u8] {
        if self.is_copy() { src } else { self.convert(src, scratch, count, position) }
    }
}

#[inline(always)]
fn converter_stage(src: DType, dst: DType) -> (Stage, &'static KernelCell) {
    static KERNELS: [[KernelCell; 2]; 2] = [const { [const { KernelCell::new() }; _] }; _];
    let cell = &KERNELS[usize::from(src == DType::F32)][usize::from(src == DType::F16 || dst == DType::F16)];
    (if src == DType::F32 { Stage::Encode(dst) } else { Stage::Decode(src) }, cell)
}
