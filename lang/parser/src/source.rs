//! Source files and positions in them.
//!
//! Text is stored as it was read, so offsets match the file on disk. The lexer skips a byte order
//! mark and reads CRLF as LF; here, neither takes up a column.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use cranelift_entity::{PrimaryMap, entity_impl};

pub(crate) const BYTE_ORDER_MARK: char = '\u{feff}';

/// A file in [`Sources`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

/// A range of bytes in a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Offsets saturate: the parser refuses a file too long for them.
    pub fn new(file: FileId, bytes: Range<usize>) -> Span {
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        Span { file, start: narrow(bytes.start), end: narrow(bytes.end) }
    }

    /// The smallest span that covers both, which must be in the same file.
    pub fn to(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end), ..self }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A position as an editor shows it: both numbers start at 1, and a column is a character.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Location {
    pub line: u32,
    pub column: u32,
}

/// Every file of a program. Files are only ever added, so a span stays valid.
#[derive(Clone, Default, Debug)]
pub struct Sources {
    files: PrimaryMap<FileId, File>,
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    text: Cow<'static, str>,
    /// Computed on first use, since a run without errors never asks for a line.
    line_starts: OnceLock<Vec<usize>>,
}

impl Sources {
    pub fn new() -> Sources {
        Sources::default()
    }

    /// Adds a file under the name that diagnostics will show.
    pub fn add(&mut self, name: impl Into<String>, text: impl Into<Cow<'static, str>>) -> FileId {
        self.files.push(File { name: name.into(), text: text.into(), line_starts: OnceLock::new() })
    }

    pub fn name(&self, file: FileId) -> &str {
        &self.files[file].name
    }

    pub fn text(&self, file: FileId) -> &str {
        &self.files[file].text
    }

    /// The text that `span` covers.
    pub fn snippet(&self, span: Span) -> &str {
        &self.text(span.file)[span.range()]
    }

    /// Where `span` starts.
    pub fn location(&self, span: Span) -> Location {
        let text = self.text(span.file);
        let (line, bytes) = self.line_at(span);
        let start = text.floor_char_boundary(span.start as usize).max(bytes.start);
        let column = text[bytes.start..start].chars().count() as u32 + 1;
        Location { line, column }
    }

    /// The line on which `span` starts, without its line ending.
    pub fn line(&self, span: Span) -> &str {
        &self.text(span.file)[self.line_at(span).1]
    }

    /// The number and the bytes of the line on which `span` starts.
    pub(crate) fn line_at(&self, span: Span) -> (u32, Range<usize>) {
        let File { text, line_starts, .. } = &self.files[span.file];
        let starts = line_starts.get_or_init(|| {
            let first = text.len() - text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).len();
            let rest = text.match_indices('\n').map(|(newline, _)| newline + 1);
            std::iter::once(first).chain(rest).collect()
        });
        let number = starts.partition_point(|&start| start <= span.start as usize).max(1);
        let start = starts[number - 1];
        let end = starts.get(number).copied().unwrap_or(text.len());
        let length = text[start..end].trim_end_matches(['\r', '\n']).len();
        (number as u32, start..start + length)
    }
}
