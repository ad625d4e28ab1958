//! Blocks of any size and shape, cut into segments of 32 elements that go side by side.
//!
//! The cuts count from a block's first element, so its sums are the same however it is read.

use super::rows::{Rows, WIDTH};
use crate::cpu::{Vectors, inlined};
use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use std::ops::Range;

pub(super) const SEGMENT: usize = 32;

/// An f32 that need not be aligned.
type Float = [u8; 4];

/// The next `len` elements of neighbouring blocks, from the `first` on. The last block may have fewer.
#[derive(Clone, Copy)]
pub(crate) struct Pieces<'a> {
    pub first: usize,
    pub len: usize,
    /// Whether every block comes in one piece, and in the order of their numbers.
    pub are_whole: bool,
    pub floats: &'a [u8],
    pub weights: Option<&'a [f32]>,
}

/// A reader of up to [`WIDTH`] blocks. It calls its argument with every piece, in order within each block.
pub(crate) type ReadBlocks<'a> = &'a dyn Fn(&mut dyn FnMut(Pieces));

/// A segment in each lane, with zeros after any that is short.
pub(super) struct Segments<C: Vectors> {
    pub values: Rows<C>,
    pub weights: Rows<C>,
    pub is_weighted: bool,
    /// Whether each lane is the whole of the block with its number.
    pub are_blocks: bool,
    /// Otherwise, the blocks that the first `count` lanes belong to.
    owners: [usize; WIDTH],
    count: usize,
}

impl<C: Vectors> Segments<C> {
    /// 1 for the values alone, and 2 with weights.
    fn arrays(&self) -> usize {
        1 + usize::from(self.is_weighted)
    }

    fn load(&mut self, cpu: C, [values, weights]: [&[Float]; 2], len: usize) {
        self.values.load(cpu, values.as_flattened(), len);
        if self.is_weighted {
            self.weights.load(cpu, weights.as_flattened(), len);
        }
    }

    /// Turns a value for each block into a value for each lane.
    #[inline(always)]
    pub fn spread(&self, by_block: f32x16<C>) -> f32x16<C> {
        match self.are_blocks {
            true => by_block,
            false => f32x16::from_fn(by_block.simd, inlined!(|lane: usize| by_block[self.owners[lane] % WIDTH])),
        }
    }

    /// Each lane that is in use, with its block.
    #[inline(always)]
    pub fn lanes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.owners.iter().take(self.count).map(|block| block % WIDTH).enumerate()
    }
}

pub(super) struct Cutter<C: Vectors> {
    pub segments: Segments<C>,
    /// The values and the weights of the next segments.
    queue: [[Float; WIDTH * SEGMENT]; 2],
    /// For each block, the values, weights and length of a segment that later pieces will complete.
    unfinished: [([[Float; SEGMENT]; 2], usize); WIDTH],
}

type Visit<'a, C> = &'a mut dyn FnMut(&mut Segments<C>);

impl<C: Vectors> Cutter<C> {
    #[inline(always)]
    pub fn new(cpu: C) -> Self {
        let (values, weights) = (Rows::new(cpu), Rows::new(cpu));
        Self {
            segments: Segments { values, weights, is_weighted: false, are_blocks: false, owners: [0; _], count: 0 },
            queue: [[[0; _]; _]; _],
            unfinished: [([[[0; _]; _]; _], 0); _],
        }
    }

    /// Gives `visit` every segment, those of each block in order.
    #[inline(never)]
    pub fn cut(&mut self, cpu: C, read: ReadBlocks, visit: Visit<C>) {
        // Whole blocks of 16 or 32 elements are collected in the queue and visited together. `len` is their length, and
        // `queued` counts the elements so far.
        let (mut len, mut queued) = (SEGMENT, 0);
        read(&mut |pieces| {
            let weights = pieces.weights.map_or(pieces.floats, bytemuck::cast_slice);
            let arrays: [&[Float]; 2] = [pieces.floats.as_chunks().0, weights.as_chunks().0];
            self.segments.is_weighted = pieces.weights.is_some();
            self.segments.are_blocks = pieces.are_whole && matches!(pieces.len, 16 | SEGMENT);
            if !self.segments.are_blocks {
                for (block, start) in (pieces.first..).zip((0..arrays[0].len()).step_by(pieces.len)) {
                    self.add(cpu, block, arrays, start..arrays[0].len().min(start + pieces.len), visit);
                }
            } else if arrays[0].len() == WIDTH * pieces.len {
                self.segments.load(cpu, arrays, pieces.len);
                visit(&mut self.segments);
            } else {
                let start = pieces.first * pieces.len;
                for (queue, array) in self.queue.iter_mut().zip(&arrays[..self.segments.arrays()]) {
                    queue[queued..start].fill([0; 4]);
                    queue[start..][..array.len()].copy_from_slice(array);
                }
                (len, queued) = (pieces.len, start + arrays[0].len());
            }
        });
        if !self.segments.are_blocks {
            for block in 0..WIDTH {
                let missing = (SEGMENT - self.unfinished[block].1) % SEGMENT;
                self.add(cpu, block, [&[[0; 4]; SEGMENT]; 2], 0..missing, visit);
            }
            queued = self.segments.count * SEGMENT;
        }
        if queued > 0 {
            self.queue.iter_mut().for_each(|queue| queue[queued..WIDTH * len].fill([0; 4]));
            self.flush(cpu, len, visit);
        }
    }

    /// Takes the next elements of a block from a `range` of some values and weights.
    #[inline(always)]
    fn add(&mut self, cpu: C, block: usize, arrays: [&[Float]; 2], mut range: Range<usize>, visit: Visit<C>) {
        while !range.is_empty() {
            let (unfinished, len) = &mut self.unfinished[block];
            if *len == 0 && range.len() >= SEGMENT {
                let end = range.start + SEGMENT * (range.len() / SEGMENT).min(WIDTH - self.segments.count);
                self.enqueue(cpu, block, arrays.map(|array| &array[range.start..end]), visit);
                range.start = end;
                continue;
            }
            (unfinished[0][*len % SEGMENT], unfinished[1][*len % SEGMENT]) =
                (arrays[0][range.start], arrays[1][range.start]);
            (*len, range.start) = ((*len + 1) % SEGMENT, range.start + 1);
            if *len == 0 {
                let [values, weights] = *unfinished;
                self.enqueue(cpu, block, [&values, &weights], visit);
            }
        }
    }

    /// The queue has room for these whole segments.
    #[inline(never)]
    fn enqueue(&mut self, cpu: C, block: usize, arrays: [&[Float]; 2], visit: Visit<C>) {
        let (first, count) = (self.segments.count, arrays[0].len() / SEGMENT);
        for (queue, array) in self.queue.iter_mut().zip(&arrays[..self.segments.arrays()]) {
            queue[first * SEGMENT..][..array.len()].copy_from_slice(array);
        }
        self.segments.owners[first..][..count].fill(block);
        self.segments.count += count;
        if self.segments.count == WIDTH {
            self.flush(cpu, SEGMENT, visit);
        }
    }

    fn flush(&mut self, cpu: C, len: usize, visit: Visit<C>) {
        self.segments.load(cpu, [&self.queue[0], &self.queue[1]], len);
        visit(&mut self.segments);
        self.segments.count = 0;
    }
}
