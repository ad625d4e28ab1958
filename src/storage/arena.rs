//! The bump allocator behind a workspace.

use super::boxed::{try_box, try_box_uninit};
use super::lock::{Guard, Lock};
use super::memory::{ALIGNMENT, Allocation, Memory};
use crate::error::{Result, ensure, error};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

/// What a [`Workspace`](crate::Workspace) does with a buffer that does not fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WhenFull {
    /// Allocate it outside the workspace.
    #[default]
    Spill,
    /// Fail with [`OutOfMemory`](crate::Error::OutOfMemory).
    Fail,
    /// Spill, and at the next reset grow to hold the whole cycle.
    Grow,
}

/// The state of a [`Workspace`](crate::Workspace). Each buffer counts as its bytes rounded up to a multiple of 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct WorkspaceStats {
    /// The size of the workspace.
    pub byte_capacity: usize,
    /// Taken from the workspace since the last reset.
    pub byte_used: usize,
    /// Allocated outside it since the last reset.
    pub byte_spilled: usize,
    /// The most that any cycle has used and spilled together.
    pub byte_peak: usize,
    /// Its buffers that are alive, spilled ones too. A buffer and its views count as one.
    pub live_buffers: usize,
}

/// Lends memory, each piece with room for the borrower's record `R`, so that a warm arena never calls malloc.
/// Its memory lasts until it is dropped and every loan is repaid.
pub(super) struct Arena<R>(NonNull<Lock<State<R>>>);

struct State<R> {
    memory: Memory,
    stats: WorkspaceStats,
    when_full: WhenFull,
    allocation: Allocation,
    /// The records of repaid loans. Each starts with a link to the next.
    spare_records: Link<R>,
    /// Set when a reset could not grow the memory. The next reset then succeeds even without growing, so that one huge
    /// cycle cannot leave the arena full for ever.
    failed_to_grow: bool,
    is_dropped: bool,
}

type Link<R> = Option<NonNull<R>>;

pub(super) struct Loan<R> {
    pub data: NonNull<u8>,
    /// Owns `data` if the arena had no room.
    pub spill: Option<Memory>,
    pub record: Box<MaybeUninit<R>>,
    pub debt: Debt<R>,
}

/// Keeps the arena alive and busy until it is repaid.
pub(super) struct Debt<R>(NonNull<Lock<State<R>>>);

impl<R> Arena<R> {
    pub fn new(byte_count: usize, when_full: WhenFull, allocation: Allocation) -> Result<Self> {
        let capacity = byte_count.checked_next_multiple_of(ALIGNMENT).filter(|&bytes| bytes <= isize::MAX as usize);
        let capacity = capacity.ok_or_else(|| error!(OutOfRange, "byte_count is {byte_count}, which overflows"))?;
        let memory = Memory::new(capacity, allocation, false)?;
        let stats = WorkspaceStats { byte_capacity: capacity, ..WorkspaceStats::default() };
        let state = State {
            memory,
            stats,
            when_full,
            allocation,
            spare_records: None,
            failed_to_grow: false,
            is_dropped: false,
        };
        Ok(Self(Box::leak(try_box(Lock::new(state))?).into()))
    }

    fn lock(&self) -> Guard<'_, State<R>> {
        // SAFETY: the state outlives the arena.
        unsafe { self.0.as_ref() }.lock()
    }

    /// `len` is at most `isize::MAX`. `allocation` applies if the request spills.
    #[inline]
    pub(super) fn lend(&self, len: usize, allocation: Allocation, zeroed: bool) -> Result<Loan<R>> {
        let taken = len.next_multiple_of(ALIGNMENT);
        let mut state = self.lock();
        let WorkspaceStats { byte_capacity: capacity, byte_used: used, .. } = state.stats;
        let mut spill = None;
        if taken > capacity - used {
            let may_spill = state.when_full != WhenFull::Fail;
            drop(state);
            let left = capacity - used;
            ensure!(may_spill, OutOfMemory, "workspace has {left} of {capacity} bytes left, but {len} are needed");
            spill = Some(Memory::new(len, allocation, zeroed)?);
            state = self.lock();
        }
        let record = state.pop_record().map_or_else(try_box_uninit, Ok)?;
        // SAFETY: without a spill the lock has been held throughout, so `used` is within the memory.
        let data = spill.as_ref().map_or_else(|| unsafe { state.memory.data().add(used) }, Memory::data);
        let stats = &mut state.stats;
        let counter = if spill.is_some() { &mut stats.byte_spilled } else { &mut stats.byte_used };
        *counter = counter.saturating_add(taken);
        stats.byte_peak = stats.byte_peak.max(stats.byte_used.saturating_add(stats.byte_spilled));
        stats.live_buffers += 1;
        drop(state);
        if zeroed && spill.is_none() {
            // SAFETY: these bytes now belong to this loan alone.
            unsafe { data.write_bytes(0, len) };
        }
        Ok(Loan { data, spill, record, debt: Debt(self.0) })
    }

    /// Starts a new cycle.
    #[inline]
    pub fn reset(&self) -> Result<()> {
        let mut state = self.lock();
        let WorkspaceStats {
            byte_capacity: capacity, byte_used: used, byte_spilled: spilled, live_buffers: loans, ..
        } = state.stats;
        ensure!(loans == 0, Busy, "workspace still has live buffers: {loans}");
        let needed = used.saturating_add(spilled);
        if state.when_full == WhenFull::Grow && needed > capacity {
            match Memory::new(needed, state.allocation, false) {
                Ok(memory) => (state.memory, state.stats.byte_capacity) = (memory, needed),
                Err(_) if state.failed_to_grow => {}
                Err(cause) => {
                    state.failed_to_grow = true;
                    return Err(error!(
                        OutOfMemory,
                        "{cause} to grow; another reset will succeed, even if it cannot grow"
                    ));
                }
            }
        }
        (state.stats.byte_used, state.stats.byte_spilled, state.failed_to_grow) = (0, 0, false);
        Ok(())
    }

    pub fn stats(&self) -> WorkspaceStats {
        self.lock().stats
    }
}

impl<R> Drop for Arena<R> {
    fn drop(&mut self) {
        // SAFETY: this ends the arena's own claim.
        unsafe { leave(self.0, |state| state.is_dropped = true) }
    }
}

impl<R> Debt<R> {
    #[inline]
    pub fn repay(self, record: Box<MaybeUninit<R>>) {
        // SAFETY: this ends the loan's claim.
        unsafe {
            leave(self.0, |state| {
                state.push_record(record);
                state.stats.live_buffers -= 1;
            });
        }
    }
}

/// Frees the state if no claim on it is left after `end_claim`.
///
/// # Safety
/// The caller has a claim, and does not use `shared` again.
#[inline]
unsafe fn leave<R>(shared: NonNull<Lock<State<R>>>, end_claim: impl FnOnce(&mut State<R>)) {
    // SAFETY: whoever frees the state must first take the lock after us.
    let mut state = unsafe { shared.as_ref() }.lock();
    end_claim(&mut state);
    let is_last = state.is_dropped && state.stats.live_buffers == 0;
    drop(state);
    if is_last {
        // SAFETY: it was leaked from a box, and nobody else can reach it.
        drop(unsafe { Box::from_raw(shared.as_ptr()) });
    }
}

impl<R> State<R> {
    fn push_record(&mut self, record: Box<MaybeUninit<R>>) {
        const { assert!(size_of::<R>() >= size_of::<Link<R>>() && align_of::<R>() >= align_of::<Link<R>>()) };
        let record = NonNull::from(Box::leak(record)).cast::<R>();
        // SAFETY: the record is ours, and has room for a link.
        unsafe { record.cast::<Link<R>>().write(self.spare_records.replace(record)) };
    }

    fn pop_record(&mut self) -> Option<Box<MaybeUninit<R>>> {
        let record = self.spare_records?;
        // SAFETY: `push_record` leaked the box and wrote the link.
        unsafe {
            self.spare_records = record.cast::<Link<R>>().read();
            Some(Box::from_raw(record.as_ptr().cast()))
        }
    }
}

impl<R> Drop for State<R> {
    fn drop(&mut self) {
        while self.pop_record().is_some() {}
    }
}
