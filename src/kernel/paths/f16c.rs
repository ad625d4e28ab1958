//! What the x86 paths share: their conversion to f16 takes a rounding direction.

use crate::dtype::{DType, FloatFormat};
use crate::kernel::cpu::{Cpu, Kernel, Loop, Rules, Space, Tile, each};
use crate::kernel::step::Step;
use crate::kernel::tiles::map_tiles;
use crate::scalar::Rounding;
use crate::scalar::encode::Adjustment;
use std::arch::x86_64::{_MM_FROUND_TO_NEG_INF, _MM_FROUND_TO_POS_INF, _MM_FROUND_TO_ZERO};

pub(super) trait F16c: Cpu {
    fn narrow<const MODE: i32>(self, tile: Tile<u32>) -> Tile<u16>;

    #[inline(always)]
    fn directed_kernel(self, step: Step) -> Option<Kernel> {
        let Step::Round { from: DType::F32, to: DType::F16, rounding } = step else { return None };
        match rounding {
            Rounding::TowardZero => Some(Kernel::new::<Self, Directed<_MM_FROUND_TO_ZERO>>(self)),
            Rounding::Up => Some(Kernel::new::<Self, Directed<_MM_FROUND_TO_POS_INF>>(self)),
            Rounding::Down => Some(Kernel::new::<Self, Directed<_MM_FROUND_TO_NEG_INF>>(self)),
            _ => None,
        }
    }
}

struct Directed<const MODE: i32>;

impl<C: F16c, const MODE: i32> Loop<C> for Directed<MODE> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Space, rules: &Rules, _: u64) -> usize {
        let adjustment = Adjustment::new(FloatFormat::F16, false, rules.saturate, false);
        map_tiles(
            cpu,
            src,
            dst,
            #[inline(always)]
            |tile| cpu.narrow::<MODE>(each(tile, |bits| adjustment.apply(bits))),
        )
    }
}
