//! Output that appears whole or not at all: it is written in a hidden folder beside its place, and then renamed.

use crate::cleanup::{self, note_unfinished};
use crate::input_file::{Access, InputFile};
use anyhow::{Context, Result, bail, ensure};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Loaders go by the extension, and would not read safetensors under these.
const OTHER_FORMATS: &str = "bin ckpt ggml gguf h5 keras mlmodel msgpack npy npz onnx ort pb pkl pt pth tflite";
const OWNER_ONLY: u32 = 0o700;

pub struct Output {
    destination: PathBuf,
    /// The mode of the file or empty folder that the output replaces.
    replaced: Option<u32>,
    is_folder: bool,
    hidden: HiddenFolder,
}

struct HiddenFolder(PathBuf);

impl Drop for HiddenFolder {
    fn drop(&mut self) {
        cleanup::finish();
    }
}

impl Output {
    pub fn file(destination: &Path, input: &InputFile, may_replace: bool) -> Result<Self> {
        let existing = if_found(fs::symlink_metadata(destination), destination)?;
        if let Some(existing) = &existing {
            let is_input = fs::metadata(destination).is_ok_and(|target| input.is(&target));
            ensure!(!is_input, "{destination:?} is the input, which is never replaced");
            ensure!(!existing.is_dir(), "{destination:?} is a folder, but a file is converted to a file");
            ensure!(existing.is_file(), "{destination:?} is a link or a special file, which is never replaced");
            ensure!(!existing.permissions().readonly(), "{destination:?} is read-only");
            ensure!(may_replace, "{destination:?} exists: --force replaces it");
        }
        let names_folder = destination.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(!names_folder, "{destination:?} names a folder, but a file is converted to a file");
        Self::begin(destination.to_owned(), existing.map(|existing| existing.mode()), false)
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
        Self::begin(resolved, Some(existing.mode()), true)
    }

    fn begin(destination: PathBuf, replaced: Option<u32>, is_folder: bool) -> Result<Self> {
        let extension = destination.extension().unwrap_or_default();
        if let Some(other) = OTHER_FORMATS.split(' ').find(|other| extension.eq_ignore_ascii_case(other)) {
            bail!("{destination:?} is named as a .{other} file, but the output is safetensors");
        }
        let parent = destination.parent().with_context(|| format!("{destination:?} cannot be the output"))?;
        let created = tempfile::Builder::new().prefix(".partial-").disable_cleanup(true).make_in(parent, |path| {
            let owned = path.to_owned();
            note_unfinished(path)?;
            DirBuilder::new().mode(OWNER_ONLY).create(path).map(|()| HiddenFolder(owned))
        });
        let hidden = created.map(NamedTempFile::into_file).with_context(|| format!("cannot create {destination:?}"))?;
        Ok(Self { destination, replaced, is_folder, hidden })
    }

    /// Where the entry `name` of a folder is, given where the output is. A lone file is the output itself.
    fn entry(&self, output: &Path, name: &Path) -> PathBuf {
        if self.is_folder { output.join(name) } else { output.to_owned() }
    }

    fn unfinished(&self) -> PathBuf {
        self.hidden.0.join("output")
    }

    /// Creates an entry that nobody can read who could not read its source.
    fn create<T>(&self, name: &Path, source: Access, create: impl Fn(&Path) -> io::Result<T>) -> Result<T> {
        if let Some(parent) = name.parent().filter(|_| self.is_folder) {
            self.create_folder(parent, Access { mode: OWNER_ONLY, ..source })?;
        }
        let path = self.entry(&self.unfinished(), name);
        let create = || {
            note_unfinished(&path)?;
            let created = create(&path)?;
            // Another group's members get only what everybody has, and the reverse.
            if fs::metadata(&path)?.gid() != source.group {
                let shared = source.mode & (source.mode >> 3) & 0o7;
                restrict(&path, OWNER_ONLY | (shared << 3) | shared)?;
            }
            io::Result::Ok(created)
        };
        create().with_context(|| format!("cannot create {:?}", self.entry(&self.destination, name)))
    }

    pub fn create_folder(&self, name: &Path, source: Access) -> Result<()> {
        if self.unfinished().join(name).exists() {
            return Ok(());
        }
        self.create(name, source, |path| DirBuilder::new().mode(source.mode | OWNER_ONLY).create(path))
    }

    pub fn create_file(&self, name: &Path, source: Access) -> Result<OutputFile> {
        let open = |path: &Path| File::options().write(true).create_new(true).mode(source.mode | 0o200).open(path);
        Ok(OutputFile { file: self.create(name, source, open)?, destination: self.entry(&self.destination, name) })
    }

    pub fn write_text(&self, name: &Path, source: Access, text: &str) -> Result<()> {
        let file = self.create_file(name, source)?;
        file.write(0, text.as_bytes())?;
        file.finish()
    }

    /// Fails if a file has appeared at the destination meanwhile, or a folder there has gained files.
    pub fn commit(self) -> Result<()> {
        let (unfinished, destination) = (self.unfinished(), &self.destination);
        if let Some(mode) = self.replaced {
            restrict(&unfinished, mode)?;
        } else if !self.is_folder {
            // Unlike a rename, a link replaces nothing. Some file systems have no links.
            if fs::hard_link(&unfinished, destination).is_ok() {
                return Ok(());
            }
            ensure!(fs::symlink_metadata(destination).is_err(), "{destination:?} appeared during the conversion");
        }
        fs::rename(unfinished, destination).with_context(|| format!("cannot create {destination:?}"))
    }
}

/// Takes away the permissions that `mode` lacks.
fn restrict(path: &Path, mode: u32) -> io::Result<()> {
    let (old, removed) = (fs::metadata(path)?.mode(), 0o777 & !mode);
    if old & removed == 0 { Ok(()) } else { fs::set_permissions(path, Permissions::from_mode(old & !removed)) }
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
        let synced = self.file.sync_data().or_else(|error| {
            // On macOS that was F_FULLFSYNC, which network file systems refuse.
            let is_refused = [libc::ENOTSUP, libc::EINVAL, libc::ENOTTY].map(Some).contains(&error.raw_os_error());
            // SAFETY: the file is open.
            if is_refused && unsafe { libc::fsync(self.file.as_raw_fd()) } == 0 { Ok(()) } else { Err(error) }
        });
        self.named(synced)
    }

    fn named(&self, result: io::Result<()>) -> Result<()> {
        result.with_context(|| format!("cannot write {:?}", self.destination))
    }
}
