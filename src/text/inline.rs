//! A short string on the stack.

use std::fmt::{self, Write};
use std::ops::Deref;

/// Text of at most `CAPACITY` bytes. Each user proves its own bound, so to exceed it is a bug and panics.
#[derive(Clone, Copy)]
pub(crate) struct InlineString<const CAPACITY: usize> {
    bytes: [u8; CAPACITY],
    length: usize,
}

impl<const CAPACITY: usize> InlineString<CAPACITY> {
    pub(super) const EMPTY: Self = Self { bytes: [0; CAPACITY], length: 0 };

    pub(super) fn new(text: fmt::Arguments) -> Self {
        let mut string = Self::EMPTY;
        string.append(text);
        string
    }

    pub(super) fn append(&mut self, text: fmt::Arguments) {
        self.write_fmt(text).expect("numbers always format");
    }

    #[inline]
    pub(super) fn push(&mut self, text: &str) {
        self.grow(text.len()).copy_from_slice(text.as_bytes());
    }

    /// Appends the last `count` decimal digits of `value`, with zeros in front if it has fewer.
    #[inline]
    pub(super) fn push_digits(&mut self, mut value: u64, count: u32) {
        for digit in self.grow(count as usize).iter_mut().rev() {
            (value, *digit) = (value / 10, b'0' + (value % 10) as u8);
        }
    }

    #[inline]
    pub(super) fn push_integer(&mut self, is_negative: bool, magnitude: u64) {
        if is_negative {
            self.push("-");
        }
        self.push_digits(magnitude, magnitude.max(1).ilog10() + 1);
    }

    #[inline]
    fn grow(&mut self, count: usize) -> &mut [u8] {
        let added = &mut self.bytes[self.length..][..count];
        self.length += count;
        added
    }
}

impl<const CAPACITY: usize> Write for InlineString<CAPACITY> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

impl<const CAPACITY: usize> Deref for InlineString<CAPACITY> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        // SAFETY: only whole strings and ASCII digits are appended.
        unsafe { str::from_utf8_unchecked(&self.bytes[..self.length]) }
    }
}
