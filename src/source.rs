//! A program's main file.

use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(Clone, Debug)]
pub struct Source {
    /// What errors call it.
    pub name: String,
    pub text: String,
    /// `use` loads files from beside this, or else from the current folder.
    pub path: Option<PathBuf>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), path: None }
    }

    pub fn read(path: &Path) -> io::Result<Self> {
        Ok(Self {
            name: path.display().to_string(),
            text: fs::read_to_string(path)?,
            path: Some(path.into()),
        })
    }
}
