//! Output that appears whole or not at all: it is written in a hidden folder beside its place, and then renamed.

use crate::cleanup::{note_unfinished, remove_unfinished};
use crate::input_file::InputFile;
use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub struct Output {
    destination: PathBuf,
    /// Those of what the output replaces.
    permissions: Option<Permissions>,
    is_folder: bool,
    hidden: HiddenFolder,
}

struct HiddenFolder(PathBuf);

impl Drop for HiddenFolder {
    fn drop(&mut self) {
        remove_unfinished();
    }
}

impl Output {
    pub fn file(destination: &Path, input: &InputFile) -> Result<Self> {
        let existing = if_found(fs::symlink_metadata(destination), destination)?;
        if let Some(existing) = &existing {
            let is_input = fs::metadata(destination).is_ok_and(|target| input.is(&target));
            ensure!(!is_input, "{destination:?} is the input, which is never replaced");
            ensure!(!existing.is_dir(), "{destination:?} is a folder, but a file is converted to a file");
            ensure!(existing.is_file(), "{destination:?} is a link or a special file, which is never replaced");
            ensure!(!existing.permissions().readonly(), "{destination:?} is read-only");
        }
        let names_folder = destination.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(!names_folder, "{destination:?} names a folder, but a file is converted to a file");
        Self::begin(destination.to_owned(), existing.map(|existing| existing.permissions()), false)
    }

    pub fn folder(destination: &Path) -> Result<Self> {
        let Some(existing) = if_found(fs::metadata(destination), destination)? else {
            ensure!(!destination.is_symlink(), "{destination:?} is a link to nothing");
            return Self::begin(destination.to_owned(), None, true);
        };
        ensure!(existing.is_dir(), "{destination:?} is a file, but a folder is converted to a folder");
        let mut entries = fs::read_dir(destination).with_context(|| format!("cannot list {destination:?}"))?;
        ensure!(entries.next().is_none(), "{destination:?} is a folder that is not empty, which is never replaced");
        let resolved = destination.canonicalize()?;
        let is_mount_point = fs::metadata(resolved.join(".."))?.dev() != existing.dev();
        if is_mount_point || std::env::current_dir().is_ok_and(|current| current == resolved) {
            bail!(
                "{destination:?} is a mount point or the working folder, which cannot be replaced: name a folder in it"
            );
        }
        Self::begin(resolved, Some(existing.permissions()), true)
    }

    fn begin(destination: PathBuf, permissions: Option<Permissions>, is_folder: bool) -> Result<Self> {
        let parent = destination.parent().with_context(|| format!("{destination:?} cannot be the output"))?;
        let created = tempfile::Builder::new().prefix(".partial-").disable_cleanup(true).make_in(parent, |path| {
            let owned = path.to_owned();
            note_unfinished(path).and_then(|()| fs::create_dir(path)).map(|()| HiddenFolder(owned))
        });
        let hidden = created.map(NamedTempFile::into_file).with_context(|| format!("cannot create {destination:?}"))?;
        let output = Self { destination, permissions, is_folder, hidden };
        if is_folder {
            output.create_folder(Path::new(""))?;
        }
        Ok(output)
    }

    /// Where the entry `name` of a folder is, given where the output is. A lone file is the output itself.
    fn entry(&self, output: &Path, name: &Path) -> PathBuf {
        if self.is_folder { output.join(name) } else { output.to_owned() }
    }

    fn unfinished(&self) -> PathBuf {
        self.hidden.0.join("output")
    }

    pub fn create_folder(&self, name: &Path) -> Result<()> {
        let path = self.entry(&self.unfinished(), name);
        if !path.exists() {
            name.parent().map_or(Ok(()), |parent| self.create_folder(parent))?;
            let created = note_unfinished(&path).and_then(|()| fs::create_dir(&path));
            created.with_context(|| format!("cannot create {:?}", self.entry(&self.destination, name)))?;
        }
        Ok(())
    }

    pub fn create_file(&self, name: &Path) -> Result<OutputFile> {
        if let Some(parent) = name.parent().filter(|_| self.is_folder) {
            self.create_folder(parent)?;
        }
        let (path, destination) = (self.entry(&self.unfinished(), name), self.entry(&self.destination, name));
        let created = note_unfinished(&path).and_then(|()| File::create_new(&path));
        Ok(OutputFile { file: created.with_context(|| format!("cannot create {destination:?}"))?, destination })
    }

    pub fn write_json(&self, name: &Path, value: &impl Serialize) -> Result<()> {
        let output = self.create_file(name)?;
        let write = || {
            let mut text = BufWriter::new(&output.file);
            serde_json::to_writer_pretty(&mut text, value)?;
            writeln!(text)?;
            text.flush()
        };
        output.named(write())?;
        output.finish()
    }

    /// The rename fails if a folder at the destination has gained files meanwhile.
    pub fn commit(self) -> Result<()> {
        let unfinished = self.unfinished();
        if let Some(permissions) = self.permissions {
            fs::set_permissions(&unfinished, permissions)?;
        }
        fs::rename(unfinished, &self.destination).with_context(|| format!("cannot create {:?}", self.destination))
    }
}

fn if_found<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot create {path:?}")),
    }
}

pub struct OutputFile {
    file: File,
    destination: PathBuf,
}

impl OutputFile {
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.named(self.file.write_all_at(bytes, offset))
    }

    /// Waits for the disk, so that a power cut cannot leave the name without the contents.
    pub fn finish(self) -> Result<()> {
        self.named(self.file.sync_data())
    }

    fn named(&self, result: io::Result<()>) -> Result<()> {
        result.with_context(|| format!("cannot write {:?}", self.destination))
    }
}
