//! Finding the scales and the zero points of blocks.

use super::extremes::farthest;
use super::geometry::{Geometry, divide};
use super::scaled::{BlockFacts, Finding, Maxima, Side, ZEROS};
use super::scheme::Scheme;
use super::strips::Scales;
use crate::convert::floats::{FLOAT_STRIP, FloatScratch, Output, Sink, Source};
use crate::convert::{ByteOrder, ConvertOptions, Rounding};
use crate::cpu::memory::LINE;
use crate::cpu::{Room, Scratch};
use crate::execute::{ALWAYS_CACHED, Access};
use std::ops::Range;

pub(super) struct Finder<'a> {
    scheme: &'a Scheme,
    geometry: &'a Geometry,
    source: &'a Source<'a>,
    maxima: Maxima,
    scales: Sink<'a>,
    zero_points: Option<Sink<'a>>,
    threads: u32,
    /// How the codes will be rounded.
    rounding: Rounding,
}

impl<'a> Finder<'a> {
    /// There are `zero_points` if and only if the rule is the range rule.
    #[inline(always)]
    pub fn new(
        scheme: &'a Scheme,
        geometry: &'a Geometry,
        source: &'a Source<'a>,
        scales: &'a mut Room,
        zero_points: Option<&'a mut Room>,
        &ConvertOptions { threads, rounding, .. }: &ConvertOptions,
    ) -> Self {
        let by = |rounding| ConvertOptions::default().with_rounding(rounding);
        let scales = Sink::new(scales, scheme.scale_type, &by(scheme.rule().scale_rounding(scheme.scale_type)));
        let zero_points = zero_points.map(|room| Sink::new(room, scheme.code_type, &by(Rounding::NearestEven)));
        Self { scheme, geometry, source, maxima: Maxima::new(), scales, zero_points, threads, rounding }
    }

    /// The fewest blocks whose zero points fill whole bytes.
    pub fn group_len(&self) -> usize {
        self.zero_points.as_ref().map_or(1, |sink| sink.output.dtype.group_len())
    }

    /// Writes what it finds for some blocks.
    ///
    /// # Safety
    /// They start on a multiple of [`Finder::group_len`], and no other thread uses their scales or zero points.
    /// The floating-point environment is the default.
    #[inline(never)]
    pub unsafe fn run(&self, blocks: Range<usize>) {
        let (per_line, mut start) = (self.geometry.columns.blocks, blocks.start);
        while start < blocks.end {
            let (line, first) = divide(start, per_line);
            let count = FLOAT_STRIP.min(per_line - first).min(blocks.end - start);
            let (mut above, mut below) = (Reaches::new(), Reaches::new());
            let above = zeroed(&mut above, count);
            let below = if self.zero_points.is_some() { zeroed(&mut below, count) } else { &mut [] };
            let columns = self.geometry.columns.span(first..first + count);
            self.geometry.for_each_row(line, |row| self.scan(row + columns.start..row + columns.end, above, below));
            // SAFETY: the caller's promise, and the blocks ascend.
            unsafe { self.store(start..start + count, above, below) };
            start += count;
        }
    }

    /// Raises how far the blocks reach that some elements of one row belong to. With no `below`, `above` takes both
    /// sides.
    #[inline(always)]
    fn scan(&self, elements: Range<usize>, above: &mut [i32], below: &mut [i32]) {
        let block = self.geometry.columns.block;
        let mut sides = [(if below.is_empty() { Side::BOTH } else { Side::ABOVE }, above), (Side::BELOW, below)];
        let sides = if sides[1].1.is_empty() { &mut sides[..1] } else { &mut sides[..] };
        if self.geometry.block_count == 1 && elements.len() > ALWAYS_CACHED / size_of::<f32>() {
            // A lone block is all the work that there is to share among threads.
            return sides
                .iter_mut()
                .for_each(|(side, all)| all[0] = farthest(self.source, elements.len(), *side, self.threads));
        }
        let (mut start, mut first, mut scratch) = (elements.start, 0, FloatScratch::new());
        while start < elements.end {
            // As many whole blocks as can be read at once, or else a piece of one.
            let (most, rest) = (self.source.longest_read(), elements.end - start);
            let offset = if block > most { divide(start - elements.start, block).1 } else { 0 };
            let (len, blocks) = match () {
                _ if block > most => (most.min(block - offset).min(rest), 1),
                _ if rest <= most => (rest, sides[0].1.len() - first),
                _ => (most - divide(most, block).1, divide(most, block).0),
            };
            let values = self.source.read(start..start + len, &mut scratch);
            for (side, all) in &mut *sides {
                self.maxima.raise(&mut all[first..first + blocks], values, block, *side);
            }
            start += len;
            if offset + len >= block {
                first += blocks;
            }
        }
    }

    /// # Safety
    /// As for [`Finder::run`], and earlier blocks that share a byte with these have been stored.
    #[inline(always)]
    unsafe fn store(&self, blocks: Range<usize>, above: &[i32], below: &[i32]) {
        let &Scheme { code_type, scale_type, .. } = self.scheme;
        let below = if below.is_empty() { &ZEROS } else { bytemuck::must_cast_slice(below) };
        let facts = BlockFacts {
            below,
            rule: self.scheme.rule(),
            source_type: self.source.dtype(),
            rounding: self.rounding,
            code_type,
            scale_type,
            tensor_scale: self.scheme.multiplier(),
        };
        // SAFETY: the caller's promise.
        unsafe {
            let above = bytemuck::must_cast_slice(above);
            self.scales.write(blocks.clone(), Access::Cached, |room| Finding::Scales.run(above, room, &facts));
            if let Some(zero_points) = &self.zero_points {
                let stored = Source::new(self.scales.output.written(blocks.clone()), scale_type, ByteOrder::Native);
                let mut scratch = FloatScratch::new();
                let scales = stored.read(0..blocks.len(), &mut scratch);
                zero_points.write(blocks, Access::Cached, |room| Finding::ZeroPoints.run(scales, room, &facts));
            }
        }
    }

    /// What was found for some blocks.
    ///
    /// # Safety
    /// [`Finder::run`] has done them, and they start on a multiple of [`Finder::group_len`].
    #[inline(always)]
    pub unsafe fn found(&self, blocks: Range<usize>) -> Scales<'_> {
        // SAFETY: the caller's promise.
        let written = |output: Output| unsafe { output.written(blocks.clone()) };
        let zero_points = self.zero_points.as_ref().map(|sink| written(sink.output));
        let mut scales =
            Scales::new(self.scheme, self.geometry, written(self.scales.output), zero_points, blocks.start);
        scales.were_found = true;
        scales
    }
}

/// How far each of a strip of blocks reaches.
pub(super) type Reaches = Scratch<{ 4 * FLOAT_STRIP }>;

#[inline(always)]
pub(super) fn zeroed(scratch: &mut Reaches, count: usize) -> &mut [i32] {
    // A first line of constant length spares short calls the C library's `memset`.
    let room = scratch.room();
    room[..LINE].write_copy_of_slice(&[0; LINE]);
    if 4 * count > LINE {
        room[..4 * count].fill(std::mem::MaybeUninit::new(0));
    }
    // SAFETY: they have just been written.
    bytemuck::cast_slice_mut(unsafe { room[..4 * count].assume_init_mut() })
}
