//! Running a conversion on a window of a matrix, or on a whole array, with or without its loss.

use super::conversion::Conversion;
use super::pipeline::Form;
use crate::cpu::memory::LINE;
use crate::cpu::{DefaultFloatEnv, Scratch};
use crate::execute::{ALWAYS_CACHED, Access, Matrix, Order, SHIFTED_RUN, ShiftScratch, Window, Work};
use crate::loss::{Loss, MEASURED_STRIP, Meter};
use crate::scalar::Rounding;
use crate::scalar::single::convert_one;
use std::slice;

/// Longer runs gain more from starting on a cache line than a second call of the kernel costs.
const SHORT: usize = 1023;

/// The elements that pass through the stack at a time.
const STRIP: usize = if MEASURED_STRIP < SHIFTED_RUN { MEASURED_STRIP } else { SHIFTED_RUN };

/// The two sides of a conversion.
#[derive(Clone, Copy)]
pub(crate) struct Sides {
    pub src: Matrix,
    pub dst: Matrix,
    /// The columns of the whole matrix, by which stochastic rounding numbers the elements.
    pub columns: usize,
}

impl Sides {
    #[inline(always)]
    fn position(self, window: Window) -> u64 {
        (window.row as u64).wrapping_mul(self.columns as u64).wrapping_add(window.column as u64)
    }
}

impl Conversion {
    /// Converts `count` contiguous elements, of which the first is at `position` within the caller's data.
    ///
    /// # Safety
    /// `src` is readable and `dst` writable for that many. They are apart, or equal with a target that is no wider.
    #[inline(always)]
    pub unsafe fn run(&self, src: *const u8, dst: *mut u8, count: usize, position: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            if count > SHORT || src == dst {
                return { *self }.run_array(src, dst, count, position);
            }
            let src = slice::from_raw_parts(src, (count * self.src_type().bits()).div_ceil(8));
            let dst = slice::from_raw_parts_mut(dst.cast(), (count * self.dst_type().bits()).div_ceil(8));
            if count == 1 && self.convert_alone(src, dst, position).is_some() {
                return;
            }
            let _env = self.needs_default_fpu().then(DefaultFloatEnv::enter);
            { *self }.convert(src, dst, count, position);
        }
    }

    /// Integer arithmetic is quicker than vector kernels for one finite element, and needs no floating-point controls.
    #[inline(always)]
    fn convert_alone(&self, src: &[u8], dst: &mut crate::cpu::Room, position: u64) -> Option<()> {
        let (from, to, options) = (self.src_type(), self.dst_type(), &self.options);
        let code = options.src_byte_order.reorder(from.read_code(src, 0), from);
        let code = convert_one(code, from, &self.rules, options.first_index.wrapping_add(position))?;
        let code = options.dst_byte_order.reorder(code, to);
        match dst.len() {
            1 => dst.write_copy_of_slice(&[code as u8]),
            2 => dst.write_copy_of_slice(&(code as u16).to_ne_bytes()),
            4 => dst.write_copy_of_slice(&(code as u32).to_ne_bytes()),
            _ => dst.write_copy_of_slice(&code.to_ne_bytes()),
        };
        Some(())
    }

    #[inline(never)]
    unsafe fn run_array(mut self, src: *const u8, dst: *mut u8, count: usize, position: u64) {
        self.options.first_index = self.options.first_index.wrapping_add(position);
        let (sides, window) = (self.sides_of_array(src, dst), Window::whole(1, count));
        let _env = self.needs_default_fpu().then(DefaultFloatEnv::enter);
        // SAFETY: as for `run`.
        unsafe {
            self.clearing_spare_bits(src, dst, count, || match src == dst {
                false => self.run_window(sides, window),
                true if self.is_copy() => {}
                true => self.work(window, STRIP, self.order_in_place()).drive(&mut (), |part, _| {
                    self.convert_through_stack(sides, part, |_, _, _| {});
                }),
            });
        }
    }

    /// As [`Conversion::run`], and adds to `loss`. With `dst` null it only measures. Each strip is measured while the
    /// cache holds it, so memory is passed over once.
    ///
    /// # Safety
    /// As for [`Conversion::run`].
    pub unsafe fn run_with_loss(&self, src: *const u8, dst: *mut u8, count: usize, loss: &mut Loss) {
        let (sides, _env) = (self.sides_of_array(src, dst), DefaultFloatEnv::enter());
        let order = if src == dst { self.order_in_place() } else { Order::Any };
        let work = self.work(Window::whole(1, count), STRIP, order);
        // SAFETY: the caller's promise.
        unsafe {
            self.clearing_spare_bits(src, dst, count, || {
                work.drive_with_loss(Some(loss), &|part, _, loss| {
                    let (meter, Some(loss)) = (Meter::new(self), loss) else { return };
                    self.convert_through_stack(sides, part, |strip, sources, results| {
                        *loss += meter.measure(sources, results, strip.len(), sides.position(strip));
                    });
                });
            });
        }
    }

    #[inline(always)]
    fn sides_of_array(&self, src: *const u8, dst: *mut u8) -> Sides {
        Sides {
            src: Matrix::new(src, self.src_type().bits(), 0),
            dst: Matrix::new(dst, self.dst_type().bits(), 0),
            columns: 0,
        }
    }

    fn order_in_place(&self) -> Order {
        Order::InPlace { src_bits: self.src_type().bits(), dst_bits: self.dst_type().bits() }
    }

    /// Runs a conversion of `count` elements, and leaves the bits after the last result zero.
    #[inline(always)]
    unsafe fn clearing_spare_bits(&self, src: *const u8, dst: *mut u8, count: usize, convert: impl FnOnce()) {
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

    #[inline(always)]
    fn work(&self, window: Window, part_cells: usize, order: Order) -> Work {
        let bytes_moved = self.src_type().bytes_of(window.len()).saturating_add(self.dst_type().bytes_of(window.len()));
        Work { window, cell_len: 1, part_cells, bytes_moved, element_cost: 0, order, threads: self.options.threads }
    }

    /// Converts a window that is not empty, in the default floating-point environment if it needs that.
    ///
    /// # Safety
    /// The window is readable in `src` and writable in `dst`, and the two are apart.
    #[inline(always)]
    pub unsafe fn run_window(&self, sides: Sides, window: Window) {
        // SAFETY: the caller's promise.
        unsafe {
            if window.len() <= SHORT && self.is_one_run(sides, window) {
                self.convert(sides.src.bytes(window), sides.dst.room(window), window.len(), sides.position(window));
            } else {
                self.run_long_window(sides, window);
            }
        }
    }

    #[inline(never)]
    unsafe fn run_long_window(&self, mut sides: Sides, mut window: Window) {
        let mut conversion = *self;
        let is_long = self.work(window, 0, Order::Any).bytes_moved > ALWAYS_CACHED;
        if self.is_one_run(sides, window) {
            // Vectors should not straddle the wider side's cache lines, and only whole lines can be streamed.
            let by_src = !is_long && self.src_type().bits() > self.dst_type().bits();
            let aligned = if by_src { sides.src } else { sides.dst };
            let head = (8 * (aligned.address(window).addr().wrapping_neg() % LINE)) >> aligned.element_bits().ilog2();
            let is_packed = self.src_type().is_packed() || self.dst_type().is_packed();
            let head = (if is_packed { head & !3 } else { head }).min(window.len());
            // SAFETY: the caller's promise.
            let (src, dst) = unsafe { (sides.src.bytes(window), sides.dst.room(window)) };
            let (head_src, src) = src.split_at(self.src_type().bytes_of(head));
            let (head_dst, dst) = dst.split_at_mut(self.dst_type().bytes_of(head));
            let (position, count) = (sides.position(window), window.len() - head);
            if head > 0 {
                self.convert(head_src, head_dst, head, position);
            }
            if !is_long {
                self.convert(src, dst, count, position.wrapping_add(head as u64));
                return;
            }
            conversion.options.first_index = self.options.first_index.wrapping_add(position).wrapping_add(head as u64);
            (sides, window) = (self.sides_of_array(src.as_ptr(), dst.as_mut_ptr().cast()), Window::whole(1, count));
        }
        let conversion = if is_long { conversion.for_long_run() } else { conversion };
        // Beyond the cache, short parts keep memory busiest. A chain needs longer ones, to repay its calls.
        let is_wide = self.src_type().bits().max(self.dst_type().bits()) > 16;
        let part_cells = (if is_wide { 128 } else { 256 }) << u32::from(self.pipeline.form == Form::Chain);
        // The C library's copy knows the machine at least as well.
        let order = if self.is_copy() { Order::Ascending } else { Order::Any };
        // SAFETY: the caller's promise, and parts are apart.
        unsafe {
            conversion.work(window, part_cells, order).drive(
                &mut (),
                #[inline(always)]
                |part, access| conversion.convert_window(sides, part, access),
            );
        }
    }

    /// Whether a window is whole bytes with no gaps on both sides, so that one call of the kernels can take it.
    #[inline(always)]
    fn is_one_run(&self, sides: Sides, window: Window) -> bool {
        let is_numbered_in_order =
            window.rows == 1 || window.columns == sides.columns || self.rules.rounding != Rounding::Stochastic;
        let run = if window.rows == 1 { window } else { Window { rows: 1, columns: window.len(), ..window } };
        let is_packed = self.src_type().is_packed() || self.dst_type().is_packed();
        (sides.src.is_gapless(window) && sides.dst.is_gapless(window) && is_numbered_in_order)
            && (!is_packed || (sides.src.has_whole_bytes(run) && sides.dst.has_whole_bytes(run)))
    }

    /// Converts a window on this thread.
    ///
    /// # Safety
    /// As for [`Conversion::run_window`].
    #[inline(always)]
    pub unsafe fn convert_window(&self, sides: Sides, window: Window, access: Access) {
        let height = if self.is_one_run(sides, window) { window.rows } else { 1 };
        let has_whole_bytes = height > 1 || (sides.src.has_whole_bytes(window) && sides.dst.has_whole_bytes(window));
        // SAFETY: the caller's promise.
        unsafe {
            if !has_whole_bytes {
                return self.convert_through_stack(sides, window, |_, _, _| {});
            }
            for run in window.strips(height, usize::MAX, 1) {
                let src = sides.src.bytes(run);
                access.will_read(src);
                access.write(sides.dst.room(run), |room| self.convert(src, room, run.len(), sides.position(run)));
            }
        }
    }

    /// Converts a strip at a time, and shows `inspect` its sources and results. The rows may start and end inside a
    /// byte, the destination may be missing, and it may be the source itself if it is no wider.
    ///
    /// # Safety
    /// The window is readable in `src`, and writable in any `dst`.
    #[inline(never)]
    pub unsafe fn convert_through_stack(
        &self,
        sides: Sides,
        window: Window,
        mut inspect: impl FnMut(Window, &[u8], &[u8]),
    ) {
        let (mut shifted, mut scratch) = (ShiftScratch::new(), Scratch::<{ 8 * STRIP }>::new());
        let whole = Window::whole(1, 1);
        let is_apart = !sides.dst.is_missing() && sides.src.address(whole) != sides.dst.address(whole);
        for strip in window.strips(1, STRIP, STRIP) {
            // SAFETY: the callers' promises. In place, the source is no longer borrowed when the destination is.
            unsafe {
                let is_direct = is_apart && sides.dst.has_whole_bytes(strip);
                let (sources, room) = (
                    sides.src.read(strip, &mut shifted),
                    if is_direct { sides.dst.room(strip) } else { scratch.room() },
                );
                let results = self.convert(sources, room, strip.len(), sides.position(strip));
                inspect(strip, sources, results);
                if !is_direct && !sides.dst.is_missing() {
                    sides.dst.write(strip, Access::Cached, |room| room.write_copy_of_slice(results));
                }
            }
        }
    }
}
