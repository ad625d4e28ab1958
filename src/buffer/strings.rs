//! UTF-8 buffers: building them, reading them, and ND4J's packed layout.

use super::handle::{Buffer, StringSlot};
use crate::dtype::DType;
use crate::error::{Quoted, Result, ensure, error};
use crate::storage::{Placement, Storage};
use crate::strided::Layout;
use std::ops::Deref;
use std::slice;

/// The packed layout starts with `count + 1` offsets of this size, and they count from their own end.
const OFFSET_SIZE: usize = size_of::<i64>();

/// Above this count, sizing the strings is slow. A trial allocation of the slots first refuses a result that cannot
/// fit.
const MANY: usize = 1 << 20;

impl Buffer {
    /// Asks for the strings twice, each time in order: to size the storage, and to fill it.
    pub(super) fn build_strings<S: Deref<Target = str>>(
        shape: &[usize],
        placement: Placement,
        mut string_at: impl FnMut(usize) -> Result<S>,
    ) -> Result<Self> {
        let layout = Layout::row_major(shape, size_of::<StringSlot>())?;
        let (count, slot_bytes) = (layout.count(), layout.count() * size_of::<StringSlot>());
        if count > MANY {
            drop(Storage::allocate(slot_bytes, Placement::default(), false)?);
        }
        let mut len = slot_bytes;
        for position in 0..count {
            len += string_at(position)?.len() + 1;
            ensure!(len <= isize::MAX as usize, OutOfRange, "the byte size of {count} strings overflows");
        }
        let storage = Storage::allocate(len, placement, false)?;
        let mut used = slot_bytes;
        for position in 0..count {
            let string = string_at(position)?;
            ensure!(string.len() < len - used, InvalidArgument, "the source changed while it was being read");
            // SAFETY: the storage is new and aligned, and has room for the slot, the text and its NUL.
            unsafe {
                let text = storage.data().add(used);
                text.copy_from_nonoverlapping(string.as_ptr(), string.len());
                text.add(string.len()).write(0);
                storage.data().cast::<StringSlot>().add(position).write(StringSlot { text, len: string.len() });
            }
            used += string.len() + 1;
        }
        // SAFETY: every slot has been written.
        Ok(unsafe { Self::over(storage, DType::Utf8, layout) })
    }

    pub(crate) fn from_strings<'a>(
        count: usize,
        placement: Placement,
        bytes_at: &dyn Fn(usize) -> Result<&'a [u8]>,
    ) -> Result<Self> {
        let fits = count <= isize::MAX as usize / size_of::<StringSlot>();
        ensure!(fits, OutOfRange, "count is {count}, and the byte size of that many strings overflows");
        Self::build_strings(&[count], placement, |index| {
            let bytes = bytes_at(index)?;
            str::from_utf8(bytes).map_err(|fault| {
                error!(Parse, "string {index} is {}, which is not UTF-8 at byte {}", Quoted(bytes), fault.valid_up_to())
            })
        })
    }

    /// Bytes after the last string are ignored, because ND4J's allocations may be longer than their contents.
    pub(crate) fn unpack_strings(bytes: &[u8], count: usize, placement: Placement) -> Result<Self> {
        let header = count.checked_add(1).and_then(|offsets| offsets.checked_mul(OFFSET_SIZE));
        let (offsets, text) = header.and_then(|header| bytes.split_at_checked(header)).ok_or_else(|| {
            error!(Parse, "byte_count is {}, which is too few for the offsets of {count} strings", bytes.len())
        })?;
        let offset = |index: usize| i64::from_ne_bytes(offsets.as_chunks().0[index]);
        ensure!(offset(0) == 0, Parse, "offset 0 is {}, but it must be 0", offset(0));
        Self::from_strings(count, placement, &|index| {
            let (start, end) = (offset(index), offset(index + 1));
            let string = usize::try_from(end).ok().and_then(|end| text.get(start as usize..end));
            string.ok_or_else(|| {
                error!(Parse, "offset {} is {end}, but it must be from {start} to {}", index + 1, text.len())
            })
        })
    }

    /// The bytes that the packed layout takes.
    pub(crate) fn packed_utf8_len(&self) -> Result<usize> {
        self.check_strings()?;
        // A slot is no smaller than an offset, so this is at most one offset more than the storage's length.
        Ok(OFFSET_SIZE + self.strings().map(|string| OFFSET_SIZE + string.len()).sum::<usize>())
    }

    /// Writes the packed layout, in row-major order.
    ///
    /// # Safety
    /// `out` is writable for [`Self::packed_utf8_len`] bytes, and apart from the buffer.
    pub(crate) unsafe fn pack_utf8(&self, out: *mut u8) {
        let (offsets, mut end) = (out.cast::<i64>(), 0);
        // SAFETY: the caller's promise.
        unsafe {
            let text = offsets.add(self.count() + 1).cast::<u8>();
            offsets.write_unaligned(0);
            for (position, string) in self.strings().enumerate() {
                text.add(end).copy_from_nonoverlapping(string.as_ptr(), string.len());
                end += string.len();
                offsets.add(position + 1).write_unaligned(end as i64);
            }
        }
    }

    /// The element at `index` of a [`DType::Utf8`] buffer.
    // The C API relies on the NUL that follows it.
    pub fn string(&self, index: &[usize]) -> Result<&str> {
        self.check_strings()?;
        // SAFETY: the index is checked.
        Ok(unsafe { self.string_at_offset(self.layout.offset_of_index(index)?) })
    }

    fn check_strings(&self) -> Result<()> {
        ensure!(self.dtype == DType::Utf8, InvalidArgument, "buffer holds {}, not utf8", self.dtype);
        Ok(())
    }

    fn strings(&self) -> impl Iterator<Item = &str> {
        (0..self.count()).map(|position| self.string_at(position))
    }

    pub(super) fn string_at(&self, position: usize) -> &str {
        assert!(position < self.count());
        // SAFETY: the position is checked.
        unsafe { self.string_at_offset(self.layout.offset_of_position(position)) }
    }

    /// # Safety
    /// `offset` comes from the layout.
    pub(super) unsafe fn string_at_offset(&self, offset: isize) -> &str {
        assert!(self.dtype == DType::Utf8);
        // SAFETY: a slot is zero, or points to validated text that lives as long as the storage and never changes.
        unsafe {
            match self.at_offset(offset).cast::<StringSlot>().read() {
                StringSlot { len: 0, .. } => &"\0"[..0],
                StringSlot { text, len } => str::from_utf8_unchecked(slice::from_raw_parts(text, len)),
            }
        }
    }
}
