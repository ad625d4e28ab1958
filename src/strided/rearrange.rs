//! Moving a few vectors at a time, with their bytes in another order.

use super::grid::{Grid, Pointers};
use crate::cpu::memory::prefetch;
use crate::cpu::{Kernel, Loop, Signature, Vectors};
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x8, u32x4, u64x2};

/// The bytes of a vector here. Shuffles of wider ones cost more where they cross this boundary.
pub(super) const VECTOR: usize = 16;

/// Where an element lies: in the vector at this distance from a place of a [`Grid`], and at this byte of it.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    pub vector: isize,
    pub byte: usize,
}

/// Calls its argument with each element's lane in the source and in the destination.
type Moves<'a> = &'a dyn Fn(&mut dyn FnMut(Lane, Lane));

#[expect(clippy::large_enum_variant, reason = "copying never allocates")]
pub(super) enum Rearrangement {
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
    pub unsafe fn run(&self, mut grid: Grid) {
        match self {
            Self::Transposition(square) => square.kernel.run(&[], &mut grid, square, 0),
            // One pass for each vector of the destination keeps its picks in registers.
            Self::Shuffle(shuffle) => {
                for (number, blend) in (0..).zip(&shuffle.blends[..shuffle.blend_count]) {
                    shuffle.kernel.run(&[], &mut grid, blend, number);
                }
            }
        }
    }
}

/// # Safety
/// A vector is readable at `src`.
#[inline(always)]
unsafe fn load<C: Vectors>(cpu: C, src: *const u8) -> u8x16<C> {
    // SAFETY: the caller's promise.
    u8x16::load_array(cpu, unsafe { src.cast::<[u8; VECTOR]>().read() })
}

/// A square in which lane `j` of source `i` becomes lane `i` of destination `j`.
pub(super) struct Transposition {
    /// The bytes of a lane, which may hold several elements.
    width: usize,
    sources: [isize; VECTOR],
    destinations: [isize; VECTOR],
    kernel: Kernel<Self>,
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
        is_square.then(|| Self { width, sources, destinations, kernel: Kernel::vector::<Self>() })
    }

    /// Each round zips the first half of the vectors with the second. Write an element's position as the bits of its
    /// vector's number and then those of its lane's: a round rotates them by one. So after log2(`SIDE`) rounds, lane
    /// and vector have changed places.
    #[inline(always)]
    fn transpose<C: Vectors, V: SimdBase<C, ByteVector = u8x16<C>>, const SIDE: usize>(&self, cpu: C, grid: Grid) {
        let (sources, destinations) = (self.sources, self.destinations);
        grid.for_each::<1>(
            #[inline(always)]
            // SAFETY: the promise made to `Rearrangement::run`.
            |at @ Pointers { src, dst }, _| unsafe {
                let (later, mut vectors) = (at.moved(1, grid.ahead), [V::from_bytes(u8x16::splat(cpu, 0)); SIDE]);
                for at in 0..SIDE {
                    prefetch(later.src.wrapping_offset(sources[at]), 1);
                    prefetch(later.dst.wrapping_offset(destinations[at]), 1);
                    vectors[at] = V::from_bytes(load(cpu, src.offset(sources[at])));
                }
                for _ in 0..SIDE.ilog2() {
                    let before = vectors;
                    for at in 0..SIDE / 2 {
                        (vectors[2 * at], vectors[2 * at + 1]) = before[at].interleave(before[at + SIDE / 2]);
                    }
                }
                for at in 0..SIDE {
                    dst.offset(destinations[at]).cast::<[u8; VECTOR]>().write(vectors[at].to_bytes().to_array());
                }
            },
        );
    }
}

/// Only [`Rearrangement::run`] may call its kernel.
impl Signature for Transposition {
    type Dst = Grid;
    type Params<'a> = Self;
    type Output = ();
}

// SAFETY: it is given no room.
unsafe impl<C: Vectors> Loop<C, Self> for Transposition {
    #[inline(always)]
    fn run(cpu: C, _: &[u8], grid: &mut Grid, square: &Self, _: u64) {
        match square.width {
            1 => square.transpose::<C, u8x16<C>, 16>(cpu, *grid),
            2 => square.transpose::<C, u16x8<C>, 8>(cpu, *grid),
            4 => square.transpose::<C, u32x4<C>, 4>(cpu, *grid),
            _ => square.transpose::<C, u64x2<C>, 2>(cpu, *grid),
        }
    }
}

/// Enough for 3 x 3 matrices, and for the pixels of an image with as many channels.
const MOST_BLENDS: usize = 9;
/// With more sources for one vector, shuffles are no faster than moving each element.
const MOST_SOURCES: usize = 4;
/// Picks no byte, and so gives 0.
const NONE: u8 = 0x80;

/// Any order in which each vector of the destination draws on few of the source.
pub(super) struct Shuffle {
    blends: [Blend; MOST_BLENDS],
    blend_count: usize,
    kernel: Kernel<Blend>,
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
        let (mut shuffle, mut fits) =
            (Self { blends, blend_count: 0, kernel: Kernel::vector_if_it_pays::<Blend>()? }, true);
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
}

/// Its loop makes one blend at each place of a grid. Only [`Rearrangement::run`] may call it.
impl Signature for Blend {
    type Dst = Grid;
    type Params<'a> = Self;
    type Output = ();
}

// SAFETY: it is given no room.
unsafe impl<C: Vectors> Loop<C, Self> for Blend {
    const PAYS: bool = C::SHUFFLES_BYTES;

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
    fn make<const SOURCES: usize>(self, cpu: impl Vectors, grid: Grid, number: usize) {
        // Blends that have the same sources take turns to prefetch them.
        let lead = self.sources[number % SOURCES];
        grid.for_each::<1>(
            #[inline(always)]
            // SAFETY: the promise made to `Rearrangement::run`.
            |at @ Pointers { src, dst }, _| unsafe {
                let later = at.moved(1, grid.ahead);
                prefetch(later.src.wrapping_offset(lead), 1);
                prefetch(later.dst.wrapping_offset(self.destination), 1);
                let mut blended = u8x16::splat(cpu, 0);
                for source in 0..SOURCES {
                    blended |= load(cpu, src.offset(self.sources[source])).swizzle_dyn_precise(self.picks[source]);
                }
                dst.offset(self.destination).cast::<[u8; VECTOR]>().write(blended.to_array());
            },
        );
    }
}
