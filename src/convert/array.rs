//! Running a conversion on a whole array.

use super::conversion::Conversion;
use super::options::ConvertOptions;
use super::window::{SHORT, Sides};
use crate::cpu::DefaultFloatEnv;
use crate::cpu::memory::LINE;
use crate::dtype::DType;
use crate::execute::{ALWAYS_CACHED, Matrix, Order, SHIFTED_RUN, Window};
use crate::scalar::Rules;
use crate::scalar::single::convert_value;
use std::slice;

/// A job of up to this many elements fits the cache, whatever its types.
const CACHED: usize = ALWAYS_CACHED / 16;

impl Conversion {
    /// Converts `count` contiguous elements, of which the first is at `position` within the caller's data.
    ///
    /// # Safety
    /// `src` is readable and `dst` writable for that many. They are apart, or equal with a target that is no wider.
    #[inline(always)]
    pub unsafe fn run(&self, src: *const u8, dst: *mut u8, count: usize, position: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            if count == 1 {
                let options = self.options.with_first_index(self.options.first_index.wrapping_add(position));
                convert_element(src, self.src_type(), dst, self.dst_type(), options);
            } else if self.run_short(src, dst, count, position).is_none() {
                self.run_array(src, dst, count, position);
            }
        }
    }

    /// As [`Conversion::run`], but it does nothing and gives `None` unless the job needs no executor.
    ///
    /// # Safety
    /// The same.
    #[inline(always)]
    pub unsafe fn run_short(self, src: *const u8, dst: *mut u8, count: usize, position: u64) -> Option<()> {
        let (src_size, dst_size) = (self.src_type().bits() / 8, self.dst_type().bits() / 8);
        let is_aligned = (if src_size > dst_size { src.addr() } else { dst.addr() }).is_multiple_of(LINE);
        // SAFETY: the caller's promise.
        unsafe {
            match count {
                1..=SHORT if src != dst => {}
                1..=CACHED if src != dst && is_aligned => {}
                _ => return None,
            }
            let (kernel, rules) = (self.only_kernel()?, Rules { seed: self.options.seed, ..self.rules });
            let (src, dst) =
                (slice::from_raw_parts(src, count * src_size), slice::from_raw_parts_mut(dst.cast(), count * dst_size));
            let _env = self.needs_default_fpu().then(DefaultFloatEnv::enter);
            kernel.run(src, dst, &rules, self.options.first_index.wrapping_add(position));
        }
        Some(())
    }

    #[inline(never)]
    unsafe fn run_array(mut self, src: *const u8, dst: *mut u8, count: usize, position: u64) {
        self.options.first_index = self.options.first_index.wrapping_add(position);
        let (sides, window) = (self.sides_of_array(src, dst), Window::whole(1, count));
        let _env = self.needs_default_fpu().then(DefaultFloatEnv::enter);
        // SAFETY: as for `run`.
        unsafe {
            if count <= CACHED && src != dst {
                return self.run_cached(sides.src.bytes(window), sides.dst.room(window), count, 0);
            }
            self.clearing_spare_bits(src, dst, count, || match src == dst {
                false => self.run_window(sides, window),
                true if self.is_copy() => {}
                true => self.work(window, SHIFTED_RUN, self.order_in_place()).drive_dyn(&|part, _| {
                    self.convert_through_stack(sides, part, |_, _, _| {});
                }),
            });
        }
    }

    #[inline(always)]
    pub fn sides_of_array(&self, src: *const u8, dst: *mut u8) -> Sides {
        Sides {
            src: Matrix::new(src, self.src_type().bits(), 0),
            dst: Matrix::new(dst, self.dst_type().bits(), 0),
            columns: 0,
        }
    }

    pub fn order_in_place(&self) -> Order {
        Order::InPlace { src_bits: self.src_type().bits(), dst_bits: self.dst_type().bits() }
    }

    /// Runs a conversion of `count` elements, and leaves the bits after the last result zero.
    ///
    /// # Safety
    /// As for [`Conversion::run`], but `dst` may be null.
    #[inline(always)]
    pub unsafe fn clearing_spare_bits(&self, src: *const u8, dst: *mut u8, count: usize, convert: impl FnOnce()) {
        if count == 0 {
            return;
        }
        let (byte, used) = self.dst_type().bit_place(count);
        let last = (used > 0 && !dst.is_null()).then(|| dst.wrapping_add(byte));
        // SAFETY: the byte is the destination's last. In place, it holds a source until the conversion has read that.
        unsafe {
            last.filter(|_| src != dst).inspect(|last| last.write(0));
            convert();
            last.inspect(|&last| *last &= !(0xff << used));
        }
    }
}

/// Converts a lone element in integer arithmetic, which needs no kernel and no floating-point controls.
///
/// # Safety
/// Both types are numeric, `src` is readable and `dst` is writable.
#[inline(always)]
pub(crate) unsafe fn convert_element(src: *const u8, from: DType, dst: *mut u8, to: DType, options: ConvertOptions) {
    // SAFETY: the caller's promise.
    unsafe {
        let code = options.src_byte_order.reorder(from.read_code(slice::from_raw_parts(src, from.size()), 0), from);
        let code = convert_value(code, from, &options.rules(from, to), options.first_index);
        let code = options.dst_byte_order.reorder(code, to);
        match to.size() {
            1 => dst.write(code as u8),
            2 => dst.cast::<u16>().write_unaligned(code as u16),
            4 => dst.cast::<u32>().write_unaligned(code as u32),
            _ => dst.cast::<u64>().write_unaligned(code),
        }
    }
}
