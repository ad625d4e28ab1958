//! Casting numbers to text and text to numbers. The numbers pass through the stack, a strip at a time.

use super::handle::Buffer;
use crate::convert::{ByteOrder, ConvertOptions, Overflow, Rounding};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::storage::Placement;
use crate::strided::{Elements, transfer};
use crate::text;
use std::ops::Range;

const STRIP_LEN: usize = 256;

/// Room for a strip of any numeric type.
type Strip = [u8; STRIP_LEN * size_of::<u64>()];

/// Strings that are all known to be numbers, so that parsing them cannot stop halfway.
pub(super) struct Parsable<'a> {
    strings: &'a Buffer,
    range: Range<usize>,
    options: ConvertOptions,
}

impl Buffer {
    /// Prints each element.
    ///
    /// # Safety
    /// `src` has `shape` and is readable.
    pub(super) unsafe fn print_all(
        src: Elements,
        shape: &[usize],
        options: &ConvertOptions,
        placement: Placement,
    ) -> Result<Self> {
        let to_native = ConvertOptions { src_byte_order: options.src_byte_order, ..ConvertOptions::default() };
        let (dtype, mut strip): (_, Strip) = (src.dtype, [0; _]);
        Self::build_strings(shape, placement, |position| {
            let at = position % STRIP_LEN;
            if at == 0 {
                let range = position..shape.iter().product::<usize>().min(position + STRIP_LEN);
                // SAFETY: the caller's promise, and the strip holds the range.
                unsafe {
                    transfer(shape, range, src, Elements::array(strip.as_mut_ptr(), dtype, position), &to_native, None)
                }?;
            }
            Ok(text::print(dtype, dtype.read_code(&strip, at)))
        })
    }

    /// Checks that each string in `range` is an element of `dtype`, before anything is written or allocated.
    pub(super) fn check_parsable(
        &self,
        range: Range<usize>,
        dtype: DType,
        options: &ConvertOptions,
    ) -> Result<Parsable<'_>> {
        let ConvertOptions { rounding, overflow, .. } = *options;
        let is_nearest = matches!(rounding, Rounding::Default | Rounding::NearestEven);
        ensure!(is_nearest, Unsupported, "rounding is {rounding:?}, but text is only rounded to nearest-even");
        ensure!(overflow == Overflow::Default, Unsupported, "overflow is {overflow:?}, but text has only the default");
        for position in range.clone() {
            text::check(dtype, self.string_at(position).as_bytes()).map_err(|fault| self.locate(position, fault))?;
        }
        Ok(Parsable { strings: self, range, options: ConvertOptions { src_byte_order: ByteOrder::Native, ..*options } })
    }

    /// Adds the element's index to a parse error.
    fn locate(&self, position: usize, fault: Error) -> Error {
        let index = &self.layout.index_of_position(position)[..self.shape().len()];
        match fault {
            Error::Parse(message) => error!(Parse, "at index {index:?}, {message}"),
            other => other,
        }
    }
}

impl Parsable<'_> {
    /// # Safety
    /// `dst` has the strings' shape and the type that was checked, holds the range, and is writable.
    /// No other thread uses it.
    pub unsafe fn parse_into(self, dst: Elements) -> Result<()> {
        let (dtype, mut strip): (_, Strip) = (dst.dtype, [0; _]);
        for start in self.range.clone().step_by(STRIP_LEN) {
            let range = start..self.range.end.min(start + STRIP_LEN);
            for position in range.clone() {
                let code = text::parse(dtype, self.strings.string_at(position).as_bytes())?;
                dtype.write_code(&mut strip, position - start, code);
            }
            let parsed = Elements::array(strip.as_ptr(), dtype, start);
            // SAFETY: the caller's promise, and the strip holds the range.
            unsafe { transfer(self.strings.shape(), range, parsed, dst, &self.options, None) }?;
        }
        Ok(())
    }
}
