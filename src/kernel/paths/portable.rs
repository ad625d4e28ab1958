//! What every CPU of the target has. On x86-64 that is SSE2, and the loops vectorise with it.

use crate::kernel::cpu::Cpu;
use crate::kernel::entry::define_cpu;

define_cpu!(Portable);

impl Cpu for Portable {}
