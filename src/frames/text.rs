//! Draws frames as text, and words the captions that the picture shares.
//!
//! Columns are not to scale: there is one for each run of bytes that no field begins or ends in.

use std::collections::BTreeSet;
use std::fmt;

use super::{Fate, Field, FieldKind, Frame, Location, Origin, Report, StateKind, lowering_name};

pub(super) const NO_COROUTINES: &str = "This program has no coroutines.";

/// One line of a map: neighbouring states that look alike.
pub(super) struct Row<'a> {
    pub label: String,
    pub fields: Vec<&'a Field>,
    pub note: String,
}

/// A frame's map, measured in characters.
pub(super) struct Map<'a> {
    pub rows: Vec<Row<'a>>,
    /// Each offset at which something begins or ends, with its distance from the left edge.
    pub edges: Vec<(u32, usize)>,
}

impl<'a> Map<'a> {
    pub fn new(frame: &'a Frame) -> Self {
        let bounds = frame.fields.iter().flat_map(|field| [field.offset, field.end()]);
        let offsets: BTreeSet<u32> = bounds.chain([0, frame.size]).collect();
        let mut map = Self { rows: rows(frame), edges: Vec::new() };
        let mut by_end = Vec::from_iter(frame.fields.iter().filter(|field| field.size > 0));
        by_end.sort_by_key(|field| field.end());
        let mut by_end = by_end.into_iter().peekable();
        for offset in offsets {
            // Room for the number above the previous edge, and for each label that ends here.
            let last = map.edges.last();
            let mut column = last.map_or(0, |(last, column)| column + last.to_string().len() + 2);
            while let Some(field) = by_end.next_if(|field| field.end() == offset) {
                column = column.max(map.column(field.offset) + width(&field.label()) + 3);
            }
            map.edges.push((offset, column));
        }
        map
    }

    pub fn column(&self, offset: u32) -> usize {
        self.edges[self.edges.partition_point(|&(edge, _)| edge < offset)].1
    }

    pub fn label_width(&self) -> usize {
        self.rows.iter().map(|row| width(&row.label)).max().unwrap_or(0)
    }
}

fn rows(frame: &Frame) -> Vec<Row<'_>> {
    let states = frame.states.iter().zip(frame.fields_by_state());
    let rows = states.map(|(state, mut fields)| {
        let kind = match state.kind {
            StateKind::Start => "start",
            StateKind::Yield => "yield",
            StateKind::Await => "await",
            StateKind::Delegate => "delegate",
            StateKind::Cleanup => "cleanup",
            StateKind::Returned => "returned",
        };
        let label = match &state.location {
            Some(location) if state.kind != StateKind::Start => {
                format!("{kind}, {}", frame.place(location))
            }
            _ => kind.to_owned(),
        };
        let note = match &state.recomputed[..] {
            [] => String::new(),
            names => format!("recomputes {}", names.join(", ")),
        };
        fields.retain(|field| field.size > 0);
        Row { label, fields, note }
    });
    let rows = Vec::from_iter(rows);
    let looks_alike = |a: &Row, b: &Row| {
        let same_fields = a.fields.iter().map(|&field| std::ptr::from_ref(field));
        (&a.label, &a.note) == (&b.label, &b.note)
            && same_fields.eq(b.fields.iter().map(|&field| std::ptr::from_ref(field)))
    };
    let merge = |alike: &[Row<'_>]| match alike.len() {
        1 => alike[0].label.clone(),
        count => format!("{} (x{count})", alike[0].label),
    };
    let merged = rows.chunk_by(looks_alike).map(|alike| Row {
        label: merge(alike),
        fields: alike[0].fields.clone(),
        note: alike[0].note.clone(),
    });
    merged.collect()
}

pub(super) fn width(text: &str) -> usize {
    text.chars().count()
}

impl Field {
    pub(super) fn end(&self) -> u32 {
        self.offset + self.size
    }

    pub(super) fn label(&self) -> String {
        match self.kind {
            FieldKind::Array => format!("{} [{} bytes]", self.name, self.size),
            FieldKind::Frame => format!("{} [frame, {} bytes]", self.name, self.size),
            _ => self.name.clone(),
        }
    }
}

impl Frame {
    fn place(&self, location: &Location) -> String {
        match location.file == self.location.file {
            true => format!("line {}", location.line),
            false => format!("{}:{}", location.file, location.line),
        }
    }

    pub(super) fn summary(&self) -> String {
        let (Self { size, lower_bound, .. }, Location { file, line, .. }) = (self, &self.location);
        let lowering = lowering_name(self.lowering);
        format!("({file}:{line}): {size} bytes, lower bound {lower_bound}, {lowering} lowering")
    }

    /// A line for each place that makes it.
    pub(super) fn origin_lines(&self) -> Vec<String> {
        let line = |Origin { location, fate, reason }: &Origin| {
            let place = location.as_ref().map_or("through a function value".into(), |location| {
                format!("at {}:{}", self.place(location), location.column)
            });
            let fate = match fate {
                Fate::Fused => "fused",
                Fate::Elided => "elided",
                Fate::HeapIfSuspended => "on the heap only if it suspends",
                Fate::Heap => "on the heap",
                Fate::Removed => "removed",
            };
            format!("created {place}: {fate} ({reason})")
        };
        match &self.created[..] {
            [] => vec!["never created".to_owned()],
            origins => origins.iter().map(line).collect(),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} {}", self.name, self.summary())?;
        let map = Map::new(self);
        let margin = map.label_width();
        let pad = |line: &mut String, fill: char, column: usize| {
            line.extend(std::iter::repeat_n(fill, column.saturating_sub(width(line))));
        };

        let mut ruler = String::new();
        for &(offset, column) in &map.edges {
            pad(&mut ruler, ' ', column);
            ruler += &offset.to_string();
        }
        writeln!(f, "  {}  {ruler}", " ".repeat(margin))?;
        for row in &map.rows {
            let mut line = String::from("|");
            let unused_until = |line: &mut String, offset| {
                if width(line) <= map.column(offset) {
                    pad(line, '.', map.column(offset));
                    line.push('|');
                }
            };
            for field in &row.fields {
                unused_until(&mut line, field.offset);
                line += &format!(" {}", field.label());
                pad(&mut line, ' ', map.column(field.end()));
                line.push('|');
            }
            unused_until(&mut line, self.size);
            let mut label = row.label.clone();
            pad(&mut label, ' ', margin);
            writeln!(f, "{}", format!("  {label}  {line}  {}", row.note).trim_end())?;
        }
        self.origin_lines().iter().try_for_each(|line| writeln!(f, "  {line}"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some((first, rest)) = self.frames.split_first() else {
            return writeln!(f, "{NO_COROUTINES}");
        };
        write!(f, "{first}")?;
        rest.iter().try_for_each(|frame| write!(f, "\n{frame}"))
    }
}
