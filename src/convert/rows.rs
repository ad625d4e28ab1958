//! The four converters for one row. At this length the way in costs more than the loop, so each has a kernel that an
//! export can jump to, and that reads the floating-point controls only if they can affect it.

use super::small_floats::SmallFloat;
use crate::cpu::DefaultFloatEnv;
use crate::cpu::unaligned::Unaligned;
use crate::cpu::{Cpu, LANES, Lanes};
use crate::cpu::{Kernel, KernelCell, Loop, Room, Signature};
use crate::dtype::DType;
use crate::scalar::float::Bf16;
use bytemuck::Pod;
use std::hint::black_box;
use std::ops::Range;

/// A conversion between f32 and f16 or bf16, whose kernel is looked up once.
pub(crate) struct RowConverter {
    pair: RowTypes,
    kernel: KernelCell<RowTypes>,
}

impl RowConverter {
    /// The lengths that it takes. Longer runs gain from starting on a cache line.
    pub const LENGTHS: Range<usize> = LANES..1024;

    pub const fn new(from: DType, to: DType) -> Self {
        Self { pair: RowTypes(from, to), kernel: KernelCell::new() }
    }

    #[inline(always)]
    pub fn prepare(&self) {
        #[cold]
        fn look_up(converter: &RowConverter) {
            converter.kernel.set(converter.pair.select());
        }
        if self.kernel.get().is_none() {
            look_up(self);
        }
    }

    /// Gives `None` until it is prepared. Then it gives 0, as an export does on success, so that one can end in a jump here.
    ///
    /// # Safety
    /// Both sides hold the same number of elements, which is one of [`Self::LENGTHS`].
    #[inline(always)]
    pub unsafe fn run(&self, src: &[u8], dst: &mut Room) -> Option<i32> {
        Some(self.kernel.get()?.run(src, dst, &(), 0))
    }
}

#[derive(Clone, Copy)]
struct RowTypes(DType, DType);

impl Signature for RowTypes {
    type Dst = Room;
    type Params<'a> = ();
    type Output = i32;
}

impl RowTypes {
    #[inline]
    fn select(self) -> Kernel<Self> {
        match self {
            Self(_, DType::F16) => Kernel::plain::<ToF16>(),
            Self(_, DType::BF16) => Kernel::plain::<ToBf16>(),
            Self(DType::F16, _) => Kernel::plain::<FromF16>(),
            Self(..) => Kernel::plain::<FromBf16>(),
        }
    }
}

/// Defines a loop from whether the floating-point controls can affect it, and its conversion of a tile.
macro_rules! rows {
    ($($name:ident: $needs_env:expr, |$cpu:ident, $tile:ident| $body:expr;)+) => {$(
        struct $name;

        // SAFETY: it counts no bytes.
        unsafe impl<C: Cpu> Loop<C, RowTypes> for $name {
            #[inline(always)]
            fn run($cpu: C, src: &[u8], dst: &mut Room, _: &(), _: u64) -> i32 {
                // SAFETY: only `RowConverter::run` reaches these kernels.
                unsafe { map_row(src, dst, $needs_env, #[inline(always)] |$tile| $body) }
            }
        }
    )+};
}

rows! {
    ToF16: !C::SUPPRESSES_EXCEPTIONS, |cpu, tile| cpu.f32_to_f16(tile);
    ToBf16: !C::SUPPRESSES_EXCEPTIONS, |cpu, tile| cpu.f32_to_bf16(tile);
    FromF16: !C::SUPPRESSES_EXCEPTIONS, |cpu, tile| cpu.f16_to_f32(tile);
    FromBf16: false, |cpu, tile| Bf16::decode(cpu, tile);
}

/// The last tile overlaps the one before it, so there is no tail.
///
/// # Safety
/// As for [`RowConverter::run`].
#[inline(always)]
unsafe fn map_row<S: Pod, D: Pod>(
    src: &[u8],
    dst: &mut Room,
    needs_env: bool,
    convert: impl Fn(Lanes<S>) -> Lanes<D>,
) -> i32 {
    let _env = needs_env.then(DefaultFloatEnv::enter);
    let (count, mut next) = (src.len() / size_of::<S>(), 0);
    // Hiding the addresses pins the loads and the stores, and so the arithmetic, within that environment.
    let (src, dst) = (src.as_ptr(), dst.as_mut_ptr());
    let (src, dst) = if needs_env { black_box((src, dst)) } else { (src, dst) };
    loop {
        let first = next.min(count - LANES);
        // SAFETY: the caller's promise of at least a tile on both sides.
        unsafe {
            let tile = src.cast::<S>().add(first).cast::<Unaligned<Lanes<S>>>().read().0;
            dst.cast::<D>().add(first).cast::<Unaligned<Lanes<D>>>().write(Unaligned(convert(tile)));
        }
        next += LANES;
        if next >= count {
            return 0;
        }
    }
}
