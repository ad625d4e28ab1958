//! How far each block reaches from zero. The codes of magnitudes order as their values do, with NaN last, so integer
//! maxima find the extremes and the NaNs at once.

use crate::cpu::unaligned::{Unaligned, elements};
use crate::cpu::{Cpu, each, each_at};
use crate::cpu::{Kernel, Loop, Signature};

/// Which elements count, by their sign.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    flip: i32,
    keep: i32,
}

impl Side {
    pub const BOTH: Self = Self { flip: 0, keep: i32::MAX };
    pub const ABOVE: Self = Self { flip: 0, keep: -1 };
    pub const BELOW: Self = Self { flip: i32::MIN, keep: -1 };

    /// The code of an element's magnitude, or a negative number if it does not count.
    #[inline(always)]
    fn key(self, bits: i32) -> i32 {
        (bits ^ self.flip) & self.keep
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Maxima(Kernel<Reaching>);

impl Maxima {
    #[inline(always)]
    pub fn new() -> Self {
        Self(Reaching.select())
    }

    /// Raises each of `maxima` to the largest magnitude on one `side` of the next `block` f32 in `src`.
    /// The last block may be short, but not empty.
    #[inline(always)]
    pub fn raise(self, maxima: &mut [i32], src: &[u8], block: usize, side: Side) {
        self.0.run(src, maxima, &(block, side), 0);
    }
}

struct Reaching;

impl Signature for Reaching {
    type Dst = [i32];
    type Params<'a> = (usize, Side);
    type Output = ();
}

impl Reaching {
    #[inline]
    fn select(self) -> Kernel<Self> {
        Kernel::plain::<Self>()
    }
}

/// The lanes and the rows of [`Cpu::maxima`].
const HALF: usize = 16;
const ROWS: usize = 8;

// SAFETY: it is given no room.
unsafe impl<C: Cpu> Loop<C, Self> for Reaching {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], maxima: &mut [i32], &(block, side): &(usize, Side), _: u64) {
        let values = elements::<i32>(src);
        let done = match block {
            1 => return maxima.iter_mut().zip(values).for_each(|(max, value)| *max = side.key(value.0).max(*max)),
            // The usual lengths get loops of their own, with no loop inside.
            16 => raise_by_eights(cpu, maxima, src, 16, side),
            32 => raise_by_eights(cpu, maxima, src, 32, side),
            17..=256 => raise_by_eights(cpu, maxima, src, block, side),
            _ => 0,
        };
        let mut rest = &values[done * block..];
        for max in &mut maxima[done..] {
            let (own, later): (&[Unaligned<i32>], _) = rest.split_at(block.min(rest.len()));
            *max = own.iter().fold(*max, |max, value| side.key(value.0).max(max));
            rest = later;
        }
    }
}

/// Takes whole blocks, eight at a time, and counts them.
#[inline(always)]
fn raise_by_eights(cpu: impl Cpu, maxima: &mut [i32], mut src: &[u8], block: usize, side: Side) -> usize {
    let (block_bytes, mut done) = (block * size_of::<i32>(), 0);
    for maxima in maxima.as_chunks_mut::<ROWS>().0 {
        let Some((blocks, later)) = src.split_at_checked(ROWS * block_bytes) else { break };
        let rows = each_at(
            [(); ROWS],
            #[inline(always)]
            |(), row| {
                let bytes = &blocks[row * block_bytes..][..block_bytes];
                // The last lanes may overlap the others, which does no harm to a maximum.
                let last = elements::<[i32; HALF]>(&bytes[block_bytes - size_of::<[i32; HALF]>()..])[0].0;
                let mut row = cpu.in_vectors(each(last, |bits| side.key(bits)));
                for lanes in elements::<[i32; HALF]>(&bytes[..block_bytes - 1]) {
                    row = cpu.in_vectors(each_at(lanes.0, |bits, lane| side.key(bits).max(row[lane])));
                }
                row
            },
        );
        *maxima = each_at(cpu.maxima(rows), |max, row| max.max(maxima[row]));
        (src, done) = (later, done + ROWS);
    }
    done
}
