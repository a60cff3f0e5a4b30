//! Opening files, and reading and writing them whole.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::output::Stream;
use super::system::not_granted;
use crate::builtin::Owned;
use crate::context::Context;
use crate::error::Error;
use crate::interrupt::Interrupter;

/// How much is read between two checks of the limits.
pub(super) const BLOCK_SIZE: usize = 64 << 10;

/// What looks like a plain file under these is the kernel's, or stands for an open descriptor.
const SPECIAL_FOLDERS: [&str; 3] = ["/dev/fd", "/proc", "/sys"];

pub(super) fn read_error(name: &str, cause: impl Display) -> Error {
    Error::new(format!("cannot read {name}: {cause}"))
}

pub(super) fn encoding_error(name: &str, line: u64) -> Error {
    read_error(name, format!("line {line} is not valid UTF-8"))
}

impl Context {
    /// Whoever is to provide the input may be waiting for the output so far.
    pub(super) fn prepare_to_wait(&mut self) -> Result<(), Error> {
        self.check_halt()?;
        self.flush_output()
    }

    fn prepare_for_file(&mut self) -> Result<(), Error> {
        if self.library.allow_files { self.prepare_to_wait() } else { Err(not_granted("files")) }
    }

    /// The file's name as errors show it, and the file.
    pub(super) fn open_file(&mut self, path: &str) -> Result<(String, File), Error> {
        self.prepare_for_file()?;
        let name = format!("`{path}`");
        let file = self.interrupter.blocking(|| File::open(path));
        let file = file.map_err(|error| read_error(&name, error))?;
        // Opening a folder succeeds, and only reading it fails.
        if file.metadata().is_ok_and(|metadata| metadata.is_dir()) {
            return Err(read_error(&name, io::ErrorKind::IsADirectory));
        }
        Ok((name, file))
    }
}

/// Gives the file at `path` new contents, or fails and leaves it as it was.
fn save(path: &Path, contents: &[u8], interrupter: &Interrupter) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file())
        || SPECIAL_FOLDERS.iter().any(|folder| path.starts_with(folder))
    {
        return interrupter.blocking(|| fs::write(path, contents));
    }
    // Opening it follows links, and refuses a read-only file that a rename would replace.
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    let target = fs::canonicalize(path)?;
    let Some(metadata) = existing else {
        return file.write_all(contents).or_else(|error| fs::remove_file(target).and(Err(error)));
    };
    if let Some(mut replacement) = replacement_for(&target, &metadata) {
        replacement.as_file_mut().write_all(contents)?;
        // A file that is mounted by itself cannot be replaced.
        if replacement.persist(&target).is_ok() {
            return Ok(());
        }
    }
    overwrite(&mut file, metadata.len(), contents)
}

/// An empty file that can take the place of `target` unnoticed, if there can be one.
fn replacement_for(target: &Path, metadata: &Metadata) -> Option<NamedTempFile> {
    let replacement = NamedTempFile::new_in(target.parent()?).ok()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        if metadata.nlink() > 1 {
            return None;
        }
        fchown(&replacement, Some(metadata.uid()), Some(metadata.gid())).ok()?;
    }
    replacement.as_file().set_permissions(metadata.permissions()).ok()?;
    Some(replacement)
}

/// The part that makes the file longer goes first, so a full disk harms nothing that was there.
fn overwrite(file: &mut File, old_len: u64, contents: &[u8]) -> io::Result<()> {
    let (replacing, added) = contents.split_at(contents.len().min(old_len as usize));
    file.seek(SeekFrom::Start(old_len))?;
    file.write_all(added).or_else(|error| file.set_len(old_len).and(Err(error)))?;
    file.rewind()?;
    file.write_all(replacing)?;
    file.set_len(contents.len() as u64)
}

builtins! {
    fn read_file(cx, path: &str) -> Result<Owned, Error> {
        let (name, file) = cx.open_file(path)?;
        let mut bytes = Vec::new();
        // The size is not asked for, since a pipe or a device has none.
        loop {
            let mut block = (&file).take(BLOCK_SIZE as u64);
            let read = cx.interrupter.blocking(|| block.read_to_end(&mut bytes));
            if read.map_err(|error| read_error(&name, error))? < BLOCK_SIZE {
                break;
            }
            cx.check_halt()?;
            cx.check_room(bytes.len())?;
        }
        cx.new_text(str::from_utf8(&bytes).map_err(|error| {
            let line = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
            encoding_error(&name, line as u64)
        })?)
    }

    fn write_file(cx, path: &str, text: &str) -> Result<(), Error> {
        cx.prepare_for_file()?;
        // As in awk. Opening these afresh would write over output that was sent to a file.
        match path {
            "/dev/stdout" => cx.write_to(Stream::Output, text),
            "/dev/stderr" => cx.write_to(Stream::Errors, text),
            _ => save(path.as_ref(), text.as_bytes(), &cx.interrupter)
                .map_err(|error| Error::new(format!("cannot write `{path}`: {error}"))),
        }
    }
}
