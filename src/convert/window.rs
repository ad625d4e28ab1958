//! Running a conversion on a window of a matrix.

use super::conversion::Conversion;
use super::pipeline::Form;
use crate::cpu::memory::LINE;
use crate::cpu::{DefaultFloatEnv, Room, Scratch, inlined};
use crate::dtype::DType;
use crate::execute::{ALWAYS_CACHED, Access, Matrix, Order, SHIFTED_RUN, ShiftScratch, Window, Work};
use crate::scalar::Rounding;

/// A longer run is split so that most of it starts on a cache line, which repays the second call of the kernel.
pub(super) const SHORT: usize = 1023;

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
    pub fn position(self, window: Window) -> u64 {
        (window.row as u64).wrapping_mul(self.columns as u64).wrapping_add(window.column as u64)
    }
}

impl Conversion {
    #[inline(always)]
    pub fn work(&self, window: Window, part_cells: usize, order: Order) -> Work {
        let bytes_moved = self.src_type().bytes_of(window.len()).saturating_add(self.dst_type().bytes_of(window.len()));
        Work { window, cell_len: 1, part_cells, bytes_moved, element_cost: 0, order, threads: self.options.threads }
    }

    /// Converts a window that is not empty, in the default floating-point environment if it needs that.
    ///
    /// # Safety
    /// The window is readable in `src` and writable in `dst`, and the two are apart.
    #[inline(never)]
    pub unsafe fn run_window(&self, mut sides: Sides, mut window: Window) {
        let mut conversion = *self;
        let is_long = self.work(window, 0, Order::Any).bytes_moved > ALWAYS_CACHED;
        let is_one_run = self.is_one_run(sides, window);
        if is_one_run {
            // SAFETY: the caller's promise.
            let (src, dst, position) =
                unsafe { (sides.src.bytes(window), sides.dst.room(window), sides.position(window)) };
            if !is_long {
                return self.run_cached(src, dst, window.len(), position);
            }
            // Only whole lines can be streamed.
            let head = self.elements_before_line(dst.as_ptr().addr(), self.dst_type());
            let (src, dst) = self.convert_head(src, dst, head, position);
            conversion.options.first_index = self.options.first_index.wrapping_add(position).wrapping_add(head as u64);
            (sides, window) =
                (self.sides_of_array(src.as_ptr(), dst.as_mut_ptr().cast()), Window::whole(1, window.len() - head));
        }
        // The kernel for long runs may need the default controls where the usual one does not.
        let _env = is_long.then(DefaultFloatEnv::enter);
        let conversion = if is_long { conversion.for_long_run() } else { conversion };
        // Beyond the cache, short parts keep memory busiest. A chain needs longer ones, to repay its calls.
        let is_wide = self.src_type().bits().max(self.dst_type().bits()) > 16;
        let part_cells = (if is_wide { 128 } else { 256 }) << u32::from(self.pipeline.form == Form::Chain);
        // A plain copy goes to `memcpy` in long runs, since the C library is already tuned for the machine.
        let order = if self.is_copy() { Order::Ascending } else { Order::Any };
        // SAFETY: the caller's promise, and parts are apart.
        unsafe {
            let work = conversion.work(window, part_cells, order);
            if is_one_run {
                // The parts are short, so it pays to say that each is a run from row 0.
                let run = |part| Window { row: 0, rows: 1, ..part };
                work.drive(&mut (), inlined!(|part, access| conversion.convert_run(sides, run(part), access)));
            } else {
                work.drive_dyn(&|part, access| conversion.convert_window(sides, part, access));
            }
        }
    }

    /// Converts a run that fits the cache. A long one is first aligned on its wider side, so that vectors there do not
    /// straddle cache lines.
    #[inline(always)]
    pub(super) fn run_cached(&self, src: &[u8], dst: &mut Room, count: usize, position: u64) {
        let head = match count {
            ..=SHORT => 0,
            _ if src.len() > dst.len() => self.elements_before_line(src.as_ptr().addr(), self.src_type()),
            _ => self.elements_before_line(dst.as_ptr().addr(), self.dst_type()),
        };
        let (src, dst) = self.convert_head(src, dst, head, position);
        self.convert(src, dst, count - head, position.wrapping_add(head as u64));
    }

    /// How many elements fit before the next cache line, and fill whole bytes on both sides.
    #[inline(always)]
    fn elements_before_line(&self, address: usize, dtype: DType) -> usize {
        let count = (8 * (address.wrapping_neg() % LINE)) >> dtype.bits().ilog2();
        if self.src_type().is_packed() || self.dst_type().is_packed() { count & !3 } else { count }
    }

    /// Converts the first `count` elements, and gives the rest.
    #[inline(always)]
    fn convert_head<'a>(
        &self,
        src: &'a [u8],
        dst: &'a mut Room,
        count: usize,
        position: u64,
    ) -> (&'a [u8], &'a mut Room) {
        if count == 0 {
            return (src, dst);
        }
        let (head_src, src) = src.split_at(self.src_type().bytes_of(count));
        let (head_dst, dst) = dst.split_at_mut(self.dst_type().bytes_of(count));
        self.convert(head_src, head_dst, count, position);
        (src, dst)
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
                self.convert_run(sides, run, access);
            }
        }
    }

    #[inline(always)]
    unsafe fn convert_run(&self, sides: Sides, run: Window, access: Access) {
        // SAFETY: the callers' run is whole bytes with no gaps, on both sides.
        let (src, dst) = unsafe { (sides.src.bytes(run), sides.dst.room(run)) };
        access.will_read(src);
        access.write(dst, |room| self.convert(src, room, run.len(), sides.position(run)));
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
        let (mut shifted, mut scratch) = (ShiftScratch::new(), Scratch::<{ 8 * SHIFTED_RUN }>::new());
        let whole = Window::whole(1, 1);
        let is_apart = !sides.dst.is_missing() && sides.src.address(whole) != sides.dst.address(whole);
        for strip in window.strips(1, SHIFTED_RUN, SHIFTED_RUN) {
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
