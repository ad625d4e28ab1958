//! Driving work that adds to a report.

use super::report::Loss;
use crate::execute::{Access, Outcome, Window, Work};

impl Outcome for Loss {
    const DEPENDS_ON_ORDER: bool = true;

    fn absorb(&mut self, other: Self) {
        *self += other;
    }
}

impl Work {
    /// As [`Work::drive`]. If there is a `loss`, each call of `run` gets a report to add to.
    ///
    /// # Safety
    /// The same.
    #[inline(never)]
    pub unsafe fn drive_with_loss(
        self,
        loss: Option<&mut Loss>,
        run: &(dyn Fn(Window, Access, Option<&mut Loss>) + Sync),
    ) {
        /// The time to measure an element, where a byte of memory traffic takes 1.
        const MEASURING_COST: usize = 4;
        // SAFETY: the caller's promise.
        unsafe {
            let Some(total) = loss else { return self.drive_dyn(&|part, access| run(part, access, None)) };
            Self { element_cost: self.element_cost + MEASURING_COST, ..self }.drive(total, |part, access| {
                let mut loss = Loss::default();
                run(part, access, Some(&mut loss));
                loss
            });
        }
    }
}
