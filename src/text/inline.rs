//! A short string on the stack.

use std::fmt::{self, Write};
use std::ops::Deref;

/// ASCII text of at most `CAPACITY` bytes. Each user proves its own bound, so to exceed it is a bug and panics.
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

    pub(super) fn push(&mut self, byte: u8) {
        self.bytes[self.length] = byte;
        self.length += 1;
    }

    pub(super) fn append(&mut self, text: fmt::Arguments) {
        self.write_fmt(text).expect("numbers always format");
    }
}

impl<const CAPACITY: usize> Write for InlineString<CAPACITY> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(|byte| self.push(byte));
        Ok(())
    }
}

impl<const CAPACITY: usize> Deref for InlineString<CAPACITY> {
    type Target = str;

    fn deref(&self) -> &str {
        str::from_utf8(&self.bytes[..self.length]).unwrap_or_default()
    }
}
