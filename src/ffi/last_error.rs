//! Where each thread's last error is kept.

pub(super) use system::{get, set};

/// POSIX keys, because in a library from `dlopen` the loader allocates a `thread_local!` at its first use, and ends the
/// process if it cannot. No code of ours runs when a thread ends, since the library may be gone by then.
#[cfg(unix)]
mod system {
    use crate::error::{NO_ROOM, Text};
    use std::cell::UnsafeCell;
    use std::ffi::{c_char, c_void};
    use std::ptr::{self, NonNull};
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

    /// The first threads that fail get static room, so that they need no allocation.
    static RESERVE: [Slot; 64] =
        [const { Slot { thread: AtomicUsize::new(0), text: UnsafeCell::new(Text::EMPTY) } }; _];
    /// The thread's slot of the reserve, or [`NO_ROOM`].
    static STATIC_TEXT: Key = Key::new(None);
    /// The thread's block of the heap, if the reserve was full.
    static HEAP_TEXT: Key = Key::new(Some(libc::free));

    struct Slot {
        /// The ID of the thread that has it, or 0. When that thread has ended, the next with its ID takes over.
        thread: AtomicUsize,
        text: UnsafeCell<Text>,
    }

    // SAFETY: only the thread that has a slot uses its text.
    unsafe impl Sync for Slot {}

    pub fn get() -> *const c_char {
        // SAFETY: the keys hold only texts that live as long as this thread.
        own_text().map_or(c"".as_ptr(), |text| unsafe { text.as_ref() }.as_c_ptr())
    }

    pub fn set(text: Text) {
        let no_room = NonNull::from(&NO_ROOM);
        match own_text().filter(|&own| own != no_room).or_else(take_slot).or_else(allocate) {
            // SAFETY: the room is this thread's own.
            Some(room) => unsafe { room.write(text) },
            None => _ = STATIC_TEXT.set(no_room),
        }
    }

    fn own_text() -> Option<NonNull<Text>> {
        HEAP_TEXT.get().or_else(|| STATIC_TEXT.get())
    }

    fn take_slot() -> Option<NonNull<Text>> {
        // SAFETY: it cannot fail.
        let this = unsafe { libc::pthread_self() } as usize;
        let take =
            |slot: &&Slot| slot.thread.compare_exchange(0, this, Relaxed, Relaxed).err().is_none_or(|id| id == this);
        STATIC_TEXT.set(NonNull::new(RESERVE.iter().find(take)?.text.get())?)
    }

    fn allocate() -> Option<NonNull<Text>> {
        // SAFETY: the block goes either to the key, which frees it, or back.
        unsafe {
            let block = NonNull::new(libc::malloc(size_of::<Text>()))?;
            HEAP_TEXT.set(block.cast()).or_else(|| {
                libc::free(block.as_ptr());
                None
            })
        }
    }

    /// A pointer for each thread. The key is made when the first is set.
    struct Key {
        /// The key plus one, or 0.
        number: AtomicUsize,
        destructor: Option<unsafe extern "C" fn(*mut c_void)>,
    }

    impl Key {
        const fn new(destructor: Option<unsafe extern "C" fn(*mut c_void)>) -> Self {
            Self { number: AtomicUsize::new(0), destructor }
        }

        fn existing(&self) -> Option<libc::pthread_key_t> {
            self.number.load(Acquire).checked_sub(1).map(|key| key as _)
        }

        fn create(&self) -> Option<libc::pthread_key_t> {
            let mut key = 0;
            // SAFETY: a key is deleted only if no other thread has seen it.
            unsafe {
                if libc::pthread_key_create(&mut key, self.destructor) == 0
                    && self.number.compare_exchange(0, key as usize + 1, AcqRel, Acquire).is_err()
                {
                    libc::pthread_key_delete(key);
                }
            }
            self.existing()
        }

        fn get(&self) -> Option<NonNull<Text>> {
            // SAFETY: the key exists.
            NonNull::new(
                self.existing().map_or(ptr::null_mut(), |key| unsafe { libc::pthread_getspecific(key) }).cast(),
            )
        }

        /// Gives `text` again if the system could store it.
        fn set(&self, text: NonNull<Text>) -> Option<NonNull<Text>> {
            let key = self.existing().or_else(|| self.create())?;
            // SAFETY: the key exists.
            (unsafe { libc::pthread_setspecific(key, text.as_ptr().cast()) } == 0).then_some(text)
        }
    }

    /// A process has few keys, so they go back when the library is unloaded. Apple's systems never unload it.
    #[cfg(not(target_vendor = "apple"))]
    #[used]
    #[unsafe(link_section = ".fini_array")]
    static ON_UNLOAD: extern "C" fn() = {
        extern "C" fn delete_keys() {
            for key in [&STATIC_TEXT, &HEAP_TEXT] {
                if let Some(key) = key.number.swap(0, AcqRel).checked_sub(1) {
                    // SAFETY: the key exists, and a later failure makes another.
                    unsafe { libc::pthread_key_delete(key as _) };
                }
            }
        }
        delete_keys
    };
}

/// Windows allocates thread-local storage when it loads the library or starts a thread.
#[cfg(not(unix))]
mod system {
    use crate::error::Text;
    use std::cell::RefCell;
    use std::ffi::c_char;

    thread_local! {
        static TEXT: RefCell<Text> = const { RefCell::new(Text::EMPTY) };
    }

    pub fn get() -> *const c_char {
        TEXT.with_borrow(Text::as_c_ptr)
    }

    pub fn set(text: Text) {
        TEXT.set(text);
    }
}
