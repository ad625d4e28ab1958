//! Moving a few vectors at a time, with their bytes in another order.

use super::places::{Grid, Pair};
use crate::cpu::Cpu;
use crate::cpu::memory::prefetch;
use crate::cpu::register::{VECTOR, Vector, or, zip};
use crate::cpu::{Kernel, Loop, Signature};
use bytemuck::must_cast as cast;
use std::array;

/// Where an element lies: in the vector at this distance from a place of a [`Grid`], and at this byte of it.
#[derive(Clone, Copy)]
pub(crate) struct Lane {
    pub vector: isize,
    pub byte: usize,
}

/// Calls its argument with each element's lane in the source and in the destination.
type Moves<'a> = &'a dyn Fn(&mut dyn FnMut(Lane, Lane));

#[expect(clippy::large_enum_variant, reason = "copying never allocates")]
pub(crate) enum Rearrangement {
    Transposition(Transposition),
    Shuffle(Shuffle),
}

impl Rearrangement {
    pub const MOST_BYTES: usize = VECTOR * VECTOR;

    /// A quick way, if there is one, to fill whole vectors of `byte_count` bytes in all with elements of `size` bytes.
    pub fn new(byte_count: usize, size: usize, moves: Moves) -> Option<Self> {
        let transposition = Transposition::new(byte_count, moves).map(Self::Transposition);
        transposition.or_else(|| Shuffle::new(size, moves).map(Self::Shuffle))
    }

    /// # Safety
    /// At each place the source's vectors are readable and the destination's writable, and the two are apart.
    pub unsafe fn run(&self, grid: Grid) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Transposition(square @ Transposition { width: 1, .. }) => square.run::<1, 16>(grid),
                Self::Transposition(square @ Transposition { width: 2, .. }) => square.run::<2, 8>(grid),
                Self::Transposition(square @ Transposition { width: 4, .. }) => square.run::<4, 4>(grid),
                Self::Transposition(square) => square.run::<8, 2>(grid),
                Self::Shuffle(shuffle) => shuffle.run(grid),
            }
        }
    }
}

/// A square in which lane `j` of source `i` becomes lane `i` of destination `j`.
pub(crate) struct Transposition {
    /// Of a lane, in bytes. A lane may hold several elements.
    width: usize,
    sources: [isize; VECTOR],
    destinations: [isize; VECTOR],
}

impl Transposition {
    fn new(byte_count: usize, moves: Moves) -> Option<Self> {
        let width = [1, 2, 4, 8].into_iter().find(|width| VECTOR / width * VECTOR == byte_count)?;
        let (mut sources, mut destinations, mut is_square) = ([None; VECTOR], [None; VECTOR], true);
        let lane = |at: Lane| at.byte >> width.trailing_zeros();
        moves(&mut |from, to| {
            is_square &= *sources[lane(to)].get_or_insert(from.vector) == from.vector
                && *destinations[lane(from)].get_or_insert(to.vector) == to.vector
                && (from.byte ^ to.byte) & (width - 1) == 0;
        });
        // Elements that are wider than a lane leave some lanes without a vector.
        is_square &= sources.iter().flatten().count() * width == VECTOR;
        let [sources, destinations] = [sources, destinations].map(|vectors| vectors.map(Option::unwrap_or_default));
        is_square.then_some(Self { width, sources, destinations })
    }

    /// Each round zips the first half of the vectors with the second, which rotates by one bit the number that an
    /// element has in the square. After as many rounds as a lane's number has bits, lane and vector have changed places.
    #[inline(always)]
    unsafe fn run<const WIDTH: usize, const SIDE: usize>(&self, grid: Grid) {
        let (sources, destinations) = (self.sources, self.destinations);
        let round = |vectors: [Vector; SIDE]| {
            array::from_fn(|at| zip::<WIDTH>(vectors[at / 2], vectors[(at + SIDE) / 2])[at % 2])
        };
        // SAFETY: as for `Rearrangement::run`.
        grid.for_each::<1>(|at @ Pair { src, dst }, _| unsafe {
            let later = at.moved(1, grid.ahead);
            for at in 0..SIDE {
                prefetch(later.src.wrapping_offset(sources[at]), 1);
                prefetch(later.dst.wrapping_offset(destinations[at]), 1);
            }
            let mut vectors = array::from_fn(|at| src.offset(sources[at]).cast::<Vector>().read_unaligned());
            for _ in 0..SIDE.ilog2() {
                vectors = round(vectors);
            }
            for (vector, at) in vectors.into_iter().zip(destinations) {
                dst.offset(at).cast::<Vector>().write_unaligned(vector);
            }
        });
    }
}

/// Enough for 3 x 3 matrices, and for the pixels of an image with as many channels.
const MOST_BLENDS: usize = 9;
/// With more sources for one vector, shuffles are no faster than moving each element.
const MOST_SOURCES: usize = 4;
/// Picks no byte, and so gives 0.
const NONE: u8 = 0x80;

/// Any order in which each vector of the destination draws on few of the source.
pub(crate) struct Shuffle {
    blends: [Blend; MOST_BLENDS],
    blend_count: usize,
    kernel: Kernel<Blending>,
}

/// How one vector of the destination is made.
#[derive(Clone, Copy)]
struct Blend {
    destination: isize,
    source_count: usize,
    sources: [isize; MOST_SOURCES],
    /// For each source, which of its bytes goes to each byte of the destination.
    picks: [[u8; VECTOR]; MOST_SOURCES],
}

impl Shuffle {
    fn new(size: usize, moves: Moves) -> Option<Self> {
        let picks = [[NONE; VECTOR]; MOST_SOURCES];
        let blends = [Blend { destination: 0, source_count: 0, sources: [0; MOST_SOURCES], picks }; MOST_BLENDS];
        let (mut shuffle, mut fits) = (
            Self {
                blends,
                blend_count: 0,
                kernel: (crate::cpu::cpu_path() != "portable").then(Kernel::plain::<Blending>)?,
            },
            true,
        );
        moves(&mut |from, to| fits = fits && shuffle.add(from, to, size).is_some());
        fits.then_some(shuffle)
    }

    fn add(&mut self, from: Lane, to: Lane, size: usize) -> Option<()> {
        let number = self.blends[..self.blend_count].iter().take_while(|blend| blend.destination != to.vector).count();
        let blend = self.blends.get_mut(number)?;
        (blend.destination, self.blend_count) = (to.vector, self.blend_count.max(number + 1));

        let number = blend.sources[..blend.source_count].iter().take_while(|&&source| source != from.vector).count();
        let picks = blend.picks.get_mut(number)?;
        (blend.sources[number], blend.source_count) = (from.vector, blend.source_count.max(number + 1));
        (0..size).for_each(|byte| picks[to.byte + byte] = (from.byte + byte) as u8);
        Some(())
    }

    /// One pass for each vector of the destination keeps its picks in registers.
    unsafe fn run(&self, mut grid: Grid) {
        for (number, blend) in (0..).zip(&self.blends[..self.blend_count]) {
            self.kernel.run(&[], &mut grid, blend, number);
        }
    }
}

/// The loop that makes one blend at each place of a grid. Only [`Shuffle::run`] may call it.
struct Blending;

impl Signature for Blending {
    type Dst = Grid;
    type Params<'a> = Blend;
    type Output = ();
}

// SAFETY: it is given no room.
unsafe impl<C: Cpu> Loop<C, Self> for Blending {
    #[inline(always)]
    fn run(cpu: C, _: &[u8], grid: &mut Grid, blend: &Blend, number: u64) {
        match blend.source_count {
            1 => blend.make::<1>(cpu, *grid, number as usize),
            2 => blend.make::<2>(cpu, *grid, number as usize),
            3 => blend.make::<3>(cpu, *grid, number as usize),
            _ => blend.make::<MOST_SOURCES>(cpu, *grid, number as usize),
        }
    }
}

impl Blend {
    #[inline(always)]
    fn make<const SOURCES: usize>(self, cpu: impl Cpu, grid: Grid, number: usize) {
        // Blends that have the same sources take turns to ask for them.
        let lead = self.sources[number % SOURCES];
        grid.for_each::<1>(
            #[inline(always)]
            // SAFETY: the promise made to `Rearrangement::run`.
            |at @ Pair { src, dst }, _| unsafe {
                let later = at.moved(1, grid.ahead);
                prefetch(later.src.wrapping_offset(lead), 1);
                prefetch(later.dst.wrapping_offset(self.destination), 1);
                let mut blended = cast([0u8; VECTOR]);
                for source in 0..SOURCES {
                    let bytes = src.offset(self.sources[source]).cast::<Vector>().read_unaligned();
                    blended = or(blended, cpu.shuffle_bytes(bytes, cast(self.picks[source])));
                }
                dst.offset(self.destination).cast::<Vector>().write_unaligned(blended);
            },
        );
    }
}
