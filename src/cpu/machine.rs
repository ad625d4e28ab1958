//! What an x86-64 CPU says about itself, beyond its instruction sets.

#![forbid(unsafe_code)]

use std::arch::x86_64::{__cpuid, __cpuid_count, CpuidResult};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Cascade Lake and Cooper Lake count too, since they report Skylake-SP's model number.
pub(crate) fn is_skylake_server() -> bool {
    static MODEL: AtomicUsize = AtomicUsize::new(0);
    remembered(&MODEL, || __cpuid(1).eax as usize & 0xfff_0ff0) == 0x5_0650
}

pub(crate) fn is_amd() -> bool {
    static VENDOR: AtomicUsize = AtomicUsize::new(0);
    remembered(&VENDOR, || __cpuid(0).ecx as usize) == u32::from_le_bytes(*b"cAMD") as usize
}

pub(crate) fn last_level_cache_bytes() -> usize {
    static BYTES: AtomicUsize = AtomicUsize::new(0);
    remembered(&BYTES, largest_cache_bytes)
}

/// Caches the result, because CPUID takes microseconds under a hypervisor. Racing threads store the same value.
fn remembered(cell: &AtomicUsize, find: fn() -> usize) -> usize {
    if cell.load(Relaxed) == 0 {
        cell.store(find(), Relaxed);
    }
    cell.load(Relaxed)
}

/// Intel and AMD describe each cache in the same layout, under a leaf of their own.
fn largest_cache_bytes() -> usize {
    const TYPICAL: usize = 8 << 20;
    let mut largest = 0;
    for leaf in [4, 0x8000_001d].into_iter().filter(|&leaf| __cpuid(leaf & 0x8000_0000).eax >= leaf) {
        for CpuidResult { ebx, ecx, .. } in (0..8).map(|n| __cpuid_count(leaf, n)).take_while(|c| c.eax & 31 != 0) {
            let (ways, partitions, line, sets) = (ebx >> 22, (ebx >> 12) & 0x3ff, ebx & 0xfff, ecx);
            largest = largest.max([ways, partitions, line, sets].iter().map(|&n| n as usize + 1).product());
        }
    }
    if largest == 0 { TYPICAL } else { largest }
}
