//! A file that is opened once and read, never mapped: replacing it changes nothing, and cutting it short is an error.

use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Who may use a file or folder.
#[derive(Clone, Copy)]
pub struct Access {
    pub mode: u32,
    pub group: u32,
}

impl From<&Metadata> for Access {
    fn from(metadata: &Metadata) -> Self {
        Self { mode: metadata.mode() & 0o777, group: metadata.gid() }
    }
}

pub struct InputFile {
    pub path: PathBuf,
    file: File,
    when_opened: Metadata,
}

impl InputFile {
    pub fn open(path: &Path) -> Result<Self> {
        // Without the flag, opening a named pipe would wait for a writer.
        let opened = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
        let file = opened.with_context(|| format!("cannot open {path:?}"))?;
        let when_opened = file.metadata()?;
        ensure!(when_opened.is_file(), "{path:?} is not a regular file");
        Ok(Self { path: path.to_owned(), file, when_opened })
    }

    pub fn size(&self) -> u64 {
        self.when_opened.len()
    }

    pub fn access(&self) -> Access {
        (&self.when_opened).into()
    }

    pub fn is(&self, other: &Metadata) -> bool {
        (self.when_opened.dev(), self.when_opened.ino()) == (other.dev(), other.ino())
    }

    /// Replaces the contents of `buffer` by `length` bytes from `offset`.
    pub fn read(&self, offset: u64, length: usize, buffer: &mut Vec<u8>) -> Result<()> {
        buffer.resize(length, 0);
        self.file.read_exact_at(buffer, offset).or_else(|error| {
            self.check_unchanged()?;
            Err(error).with_context(|| format!("cannot read {:?}", self.path))
        })
    }

    pub fn check_unchanged(&self) -> Result<()> {
        let (now, path) = (self.file.metadata()?, &self.path);
        ensure!(now.len() >= self.size(), "{path:?} was cut short during the conversion");
        let is_unchanged = now.len() == self.size() && now.modified()? == self.when_opened.modified()?;
        ensure!(is_unchanged, "{path:?} was changed during the conversion");
        Ok(())
    }
}

/// The names in a folder, in order.
pub fn list(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let names = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name().into())).collect());
    names.with_context(|| format!("cannot list {folder:?}"))
}

/// All of a model's shards stay open, which can be more than the usual 256 or 1,024.
pub fn raise_limit_on_open_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid struct.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            // macOS refuses more than this.
            limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(10_240));
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
