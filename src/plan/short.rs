//! Short jobs, whose rows go straight to one kernel. Starting the driver takes longer than coding one row.

use super::run::Pointers;
use super::{Codec, Plan};
use crate::convert::floats::{reads_f32, writes_f32};
use crate::cpu::memory::Upcoming;
use crate::cpu::{DefaultFloatEnv, Kernel, Room};
use crate::dtype::bytes_for;
use crate::execute::{Window, divide};
use crate::ggml::{DIRECT_STRIP, Decoding, EncodeParams, Encoding};
use crate::quantize::{Direction, ShortKernel};
use crate::scalar::{Rounding, Rules};
use std::slice;

/// A longer cast goes through the driver, which repays its cost by aligning the run to a cache line.
const LONGEST_CAST: usize = 8192;

/// A kernel that needs nothing but a run of values, their codes and their scales.
#[derive(Clone, Copy)]
#[repr(u8)]
enum RunKernel {
    Cast(Kernel, Rules),
    Scaled(ShortKernel),
    ToGgml(Kernel<Encoding>),
    FromGgml(Kernel<Decoding>),
}

/// What a plan has worked out beforehand about short jobs in one direction. Sizes are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Short {
    kernel: RunKernel,
    /// The most elements.
    longest: usize,
    checks_fpu: bool,
    /// The values and the codes of a whole row.
    row: [usize; 2],
    /// From one row to the next, of the codes and of the scales.
    strides: [usize; 2],
    /// Whether whole rows follow one another as one longer row would.
    joins_rows: bool,
    /// Part of a row starts and ends at a multiple of so many columns.
    unit: usize,
    /// The size of the values, the codes and the scales of `unit` columns.
    unit_bytes: [usize; 3],
}

impl Short {
    /// `None` if no one kernel can do the work.
    pub fn new(plan: &Plan, encodes: bool) -> Option<Self> {
        let ([codes, scales, _], mut unit, mut units_with_scale) = (plan.arrays, plan.block[1], 1);
        let (kernel, longest, codes_per_unit) = match &plan.codec {
            Codec::Cast { encode, decode } => {
                let conversion = if encodes { encode } else { decode };
                let kernel = conversion.only_kernel().filter(|_| conversion.rules.rounding != Rounding::Stochastic)?;
                (RunKernel::Cast(kernel, conversion.rules), LONGEST_CAST, 1)
            }
            Codec::Scaled(codec) => {
                let (kernel, longest) =
                    codec.short_kernel(if encodes { Direction::Find } else { Direction::Decode })?;
                if !encodes && unit == plan.columns {
                    (unit, units_with_scale) = (32, 0);
                }
                (RunKernel::Scaled(kernel), longest, unit)
            }
            Codec::Ggml(codec)
                if encodes && plan.importance.is_none() && reads_f32(codec.value_type, &codec.options) =>
            {
                (RunKernel::ToGgml(codec.encoder(None).ok()?.kernel), DIRECT_STRIP, 1)
            }
            Codec::Ggml(codec) if !encodes && writes_f32(codec.value_type, &codec.options) => {
                (RunKernel::FromGgml(codec.ggml_type.decoder()), DIRECT_STRIP, 1)
            }
            Codec::Ggml(_) => return None,
        };
        let bytes = |count: usize, bits: usize| bytes_for(count, bits) as usize;
        let unit_bytes = [
            bytes(unit, plan.value_bits),
            bytes(codes_per_unit, codes.element_bits),
            bytes(units_with_scale, scales.element_bits),
        ];
        let whole = Window::whole(1, plan.columns.max(1));
        let row = [bytes(plan.columns, plan.value_bits), bytes(plan.code_window(whole).columns, codes.element_bits)];
        let strides = [codes, scales].map(|array| (array.stride / 8) as usize);
        let joins_rows = plan.columns.is_multiple_of(plan.block[1])
            && strides == [row[1], bytes(plan.cells(whole).columns, scales.element_bits)];
        let checks_fpu = plan.checks_fpu[usize::from(!encodes)];
        Some(Self { kernel, longest, checks_fpu, row, strides, joins_rows, unit, unit_bytes })
    }

    /// Runs a window that lies within the plan's `columns` and rows. It gives `None` for any call that is not both
    /// valid and plain, and may have written part of the window by then.
    ///
    /// # Safety
    /// As for [`Plan::run`].
    #[inline(always)]
    pub unsafe fn run(&self, encodes: bool, pointers: Pointers, window: Window, columns: usize) -> Option<()> {
        let Pointers { values, value_stride, stored: [codes, scales, zero_points] } = pointers;
        if window.len().wrapping_sub(1) >= self.longest || values.is_null() || codes.is_null() || !zero_points.is_null()
        {
            return None;
        }
        let mut codes = codes.wrapping_add(window.row * self.strides[0]);
        let mut scales = scales.wrapping_add(window.row * self.strides[1]);
        let [mut value_bytes, mut code_bytes] = self.row;
        if window.columns != columns {
            let ((first, 0), (count, 0)) = (divide(window.column, self.unit), divide(window.columns, self.unit)) else {
                return None;
            };
            (codes, scales) =
                (codes.wrapping_add(first * self.unit_bytes[1]), scales.wrapping_add(first * self.unit_bytes[2]));
            (value_bytes, code_bytes) = (count * self.unit_bytes[0], count * self.unit_bytes[1]);
        }
        let run = Run { values, value_bytes, codes, code_bytes, scales, has_scales: !pointers.stored[1].is_null() };
        let value_stride = if value_stride == 0 { value_bytes } else { value_stride };
        let joins_rows =
            window.rows == 1 || (self.joins_rows && window.columns == columns && value_stride == value_bytes);
        // SAFETY: the caller's promise, and the checks.
        unsafe {
            if !joins_rows {
                return self.run_rows(encodes, &mut { run }, window.rows, value_stride);
            }
            let run = Run { value_bytes: value_bytes * window.rows, code_bytes: code_bytes * window.rows, ..run };
            run.are_apart(run.value_bytes, run.code_bytes).then_some(())?;
            let _env = self.checks_fpu.then(DefaultFloatEnv::enter);
            self.run_kernel(encodes, run)
        }
    }

    #[inline(never)]
    unsafe fn run_rows(&self, encodes: bool, run: &mut Run, rows: usize, value_stride: usize) -> Option<()> {
        let value_span = value_stride.checked_mul(rows).filter(|&bytes| bytes <= u32::MAX as usize / 2)?;
        let is_valid = value_stride >= run.value_bytes
            && run
                .are_apart(value_span - value_stride + run.value_bytes, (rows - 1) * self.strides[0] + run.code_bytes);
        is_valid.then_some(())?;
        let _env = self.checks_fpu.then(DefaultFloatEnv::enter);
        for _ in 0..rows {
            // SAFETY: as for `run`.
            unsafe { self.run_kernel(encodes, *run) }?;
            run.values = run.values.wrapping_add(value_stride);
            run.codes = run.codes.wrapping_add(self.strides[0]);
            run.scales = run.scales.wrapping_add(self.strides[1]);
        }
        Some(())
    }

    #[inline(always)]
    unsafe fn run_kernel(&self, encodes: bool, run: Run) -> Option<()> {
        let (values, codes) = ((run.values, run.value_bytes), (run.codes, run.code_bytes));
        let (src, dst) = if encodes { (values, codes) } else { (codes, values) };
        // SAFETY: as for `run`.
        let (src, dst): (_, &mut Room) =
            unsafe { (slice::from_raw_parts(src.0, src.1), slice::from_raw_parts_mut(dst.0.cast_mut().cast(), dst.1)) };
        match &self.kernel {
            RunKernel::Cast(kernel, rules) => kernel.run(src, dst, rules, 0),
            // SAFETY: as above.
            RunKernel::Scaled(kernel) => return run.has_scales.then(|| unsafe { kernel.run(src, dst, run.scales) })?,
            RunKernel::ToGgml(kernel) => kernel.run(src, dst, &EncodeParams::PLAIN, 0),
            RunKernel::FromGgml(kernel) => kernel.run(src, dst, &Upcoming::NONE, 0),
        };
        Some(())
    }
}

/// Neighbouring values, with their codes and scales.
#[derive(Clone, Copy)]
struct Run {
    values: *const u8,
    value_bytes: usize,
    codes: *const u8,
    code_bytes: usize,
    scales: *const u8,
    has_scales: bool,
}

impl Run {
    /// Whether so many bytes of values and of codes do not overlap.
    #[inline(always)]
    fn are_apart(self, value_bytes: usize, code_bytes: usize) -> bool {
        let distance = self.codes.addr().wrapping_sub(self.values.addr());
        distance >= value_bytes && distance.wrapping_neg() >= code_bytes
    }
}
