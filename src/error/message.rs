//! The text of an error, kept aside so that the error itself fits in two registers.
//!
//! Nothing here can panic, because a single bounds check would link 300 kB of Rust's panic runtime into every static
//! program.

use std::alloc::{Layout, alloc, dealloc};
use std::cell::UnsafeCell;
use std::fmt::{self, Write};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The text of an [`Error`](super::Error), which names the argument at fault and its value.
// It owns a slot of the pool or a block of the heap, or else is `NO_ROOM`.
pub struct Message(NonNull<Text>);

// SAFETY: a message owns its text, which never changes.
unsafe impl Send for Message {}
// SAFETY: as above.
unsafe impl Sync for Message {}

/// Room for the first messages that are alive at once, so that failing needs no allocation.
struct Pool {
    slots: [UnsafeCell<Text>; u32::BITS as usize],
    /// A bit for each slot that a message owns.
    taken: AtomicU32,
}

// SAFETY: only the owner of a slot uses it, and `taken` orders its owners.
unsafe impl Sync for Pool {}

static POOL: Pool = Pool { slots: [const { UnsafeCell::new(Text::EMPTY) }; _], taken: AtomicU32::new(0) };

impl Pool {
    fn take(&self) -> Option<*mut Text> {
        let with_one_more = |taken: u32| Some(taken | taken.checked_add(1)?);
        let before = self.taken.fetch_update(Acquire, Relaxed, with_one_more).ok()?;
        self.slots.get(before.trailing_ones() as usize).map(UnsafeCell::get)
    }

    /// Takes `text` back if it is one of the slots.
    fn give_back(&self, text: NonNull<Text>) -> bool {
        let slot = self.slots.iter().position(|slot| slot.get() == text.as_ptr());
        slot.inspect(|slot| _ = self.taken.fetch_and(!(1 << slot), Release)).is_some()
    }
}

impl Message {
    #[cold]
    #[inline(never)]
    pub(crate) fn new(text: fmt::Arguments) -> Self {
        let text = Text::new(text);
        // SAFETY: the size is not zero.
        let room = POOL.take().unwrap_or_else(|| unsafe { alloc(Layout::new::<Text>()) }.cast());
        let Some(room) = NonNull::new(room) else { return Self(NonNull::from(&NO_ROOM)) };
        // SAFETY: nothing else uses the room.
        unsafe { room.write(text) };
        Self(room)
    }

    fn as_str(&self) -> &str {
        // SAFETY: the text lives as long as its message.
        unsafe { self.0.as_ref() }.as_str()
    }
}

impl Drop for Message {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        if self.0 != NonNull::from(&NO_ROOM) && !POOL.give_back(self.0) {
            // SAFETY: `new` allocated it with this layout.
            unsafe { dealloc(self.0.as_ptr().cast(), Layout::new::<Text>()) };
        }
    }
}

impl Clone for Message {
    fn clone(&self) -> Self {
        Self::new(format_args!("{self}"))
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

/// UTF-8, then at least one NUL, so that C can read it too.
pub(crate) struct Text {
    bytes: [u8; Self::CAPACITY + 1],
    length: u16,
}

/// What stands in for a text that could not be kept.
pub(crate) static NO_ROOM: Text = {
    let (words, mut text) = (b"there is no memory even for the message of this error", Text::EMPTY);
    text.bytes.split_at_mut(words.len()).0.copy_from_slice(words);
    text.length = words.len() as u16;
    text
};

impl Text {
    const CAPACITY: usize = 379;
    pub const EMPTY: Self = Self { bytes: [0; _], length: 0 };

    /// What is past the capacity is dropped.
    pub fn new(words: fmt::Arguments) -> Self {
        let mut text = Self::EMPTY;
        let _ = text.write_fmt(words);
        text
    }

    pub fn as_c_ptr(&self) -> *const std::ffi::c_char {
        self.bytes.as_ptr().cast()
    }

    fn as_str(&self) -> &str {
        self.bytes.get(..self.length.into()).and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
    }
}

impl Write for Text {
    fn write_str(&mut self, words: &str) -> fmt::Result {
        for character in words.chars() {
            let free = self.bytes[..Self::CAPACITY].get_mut(self.length.into()..).unwrap_or_default();
            let room = free.get_mut(..character.len_utf8()).ok_or(fmt::Error)?;
            room.iter_mut().zip(character.encode_utf8(&mut [0; 4]).bytes()).for_each(|(to, byte)| *to = byte);
            self.length += room.len() as u16;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let message = Message::new(format_args!("{}!", "é".repeat(500)));
        assert_eq!(message.as_str(), "é".repeat(Text::CAPACITY / 2));
    }

    #[test]
    fn messages_outnumber_the_pool_and_keep_their_own_text() {
        let mut messages: Vec<_> = (0..100).map(|number| Message::new(format_args!("{number}"))).collect();
        messages = messages.into_iter().step_by(2).collect();
        for (copy, number) in messages.clone().iter().chain(&messages).zip((0..100).step_by(2).cycle()) {
            assert_eq!(copy.as_str(), number.to_string());
        }
    }
}
