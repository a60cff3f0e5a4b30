//! Draws frames as one SVG picture, on the same grid as the text and in a monospaced font.

use std::fmt::{self, Write};

use super::text::{Map, NO_COROUTINES, width};
use super::{FieldKind, Frame, Report};

const FONT_SIZE: usize = 13;
/// No common monospaced font is wider at that size.
const CHAR_WIDTH: usize = 8;
const LINE_HEIGHT: usize = 22;
/// From the top of a line.
const BASELINE: usize = 15;
const MARGIN: usize = 16;

const INK: &str = "#1f2328";
const FAINT_INK: &str = "#59636e";
const UNUSED: &str = "#ffffff";

/// The colour of each kind of field, and what the key calls it.
const KEY: [(FieldKind, &str, &str); 6] = [
    (FieldKind::Header, "#dfe3e8", "header"),
    (FieldKind::Value, "#c5e0fb", "value"),
    (FieldKind::Reference, "#fbdcb0", "counted reference"),
    (FieldKind::Array, "#c6ebc9", "array"),
    (FieldKind::Frame, "#e2d2f7", "elided frame"),
    (FieldKind::Result, "#f8f0a8", "result"),
];

impl Report {
    pub fn to_svg(&self) -> String {
        let mut canvas = Canvas::default();
        canvas.draw(self).expect("writing to a string cannot fail");
        let (width, height) = (x(canvas.columns) + MARGIN, canvas.top() + MARGIN);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" font-size=\"{FONT_SIZE}\" \
             font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\">\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"{UNUSED}\"/>\n{}</svg>\n",
            canvas.elements
        )
    }
}

/// Filled a line at a time, from the top.
#[derive(Default)]
struct Canvas {
    elements: String,
    line: usize,
    columns: usize,
}

fn x(column: usize) -> usize {
    MARGIN + column * CHAR_WIDTH
}

impl Canvas {
    fn draw(&mut self, report: &Report) -> fmt::Result {
        if report.frames.is_empty() {
            self.text(0, INK, NO_COROUTINES)?;
        } else {
            self.key()?;
        }
        self.line += 1;
        report.frames.iter().try_for_each(|frame| self.frame(frame))
    }

    fn key(&mut self) -> fmt::Result {
        let entries = KEY.iter().map(|&(_, color, name)| (color, name));
        let mut column = 0;
        for (color, name) in entries.chain([(UNUSED, "unused")]) {
            let end = column + width(name) + 2;
            self.cell(column, end, color, name)?;
            column = end + 1;
        }
        Ok(())
    }

    fn frame(&mut self, frame: &Frame) -> fmt::Result {
        self.line += 1;
        writeln!(self.elements, "<g font-weight=\"bold\">")?;
        self.text(0, INK, &frame.name)?;
        writeln!(self.elements, "</g>")?;
        self.text(width(&frame.name) + 1, INK, &frame.summary())?;
        self.line += 1;

        let map = Map::new(frame);
        let left = map.label_width() + 4;
        let column = |offset| left + map.column(offset);
        for &(offset, _) in &map.edges {
            self.text(column(offset), FAINT_INK, &offset.to_string())?;
        }
        self.line += 1;
        for row in &map.rows {
            self.text(2, INK, &row.label)?;
            self.cell(left, column(frame.size), UNUSED, "")?;
            for field in &row.fields {
                let (_, color, _) = KEY[field.kind as usize];
                self.cell(column(field.offset), column(field.end()), color, &field.label())?;
            }
            self.text(column(frame.size) + 2, FAINT_INK, &row.note)?;
            self.line += 1;
        }
        for line in frame.origin_lines() {
            self.text(2, FAINT_INK, &line)?;
            self.line += 1;
        }
        Ok(())
    }

    fn top(&self) -> usize {
        MARGIN + self.line * LINE_HEIGHT
    }

    fn cell(&mut self, start: usize, end: usize, color: &str, label: &str) -> fmt::Result {
        self.columns = self.columns.max(end);
        let (left, top, width) = (x(start), self.top(), x(end) - x(start));
        writeln!(
            self.elements,
            "<rect x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{LINE_HEIGHT}\" \
             fill=\"{color}\" stroke=\"#8c959f\"/>"
        )?;
        self.text(start + 1, INK, label)
    }

    fn text(&mut self, column: usize, color: &str, text: &str) -> fmt::Result {
        if text.is_empty() {
            return Ok(());
        }
        self.columns = self.columns.max(column + width(text));
        let (left, base, text) = (x(column), self.top() + BASELINE, escape(text));
        writeln!(self.elements, "<text x=\"{left}\" y=\"{base}\" fill=\"{color}\">{text}</text>")
    }
}

/// A file's name may hold control characters, which XML cannot.
fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace(char::is_control, "\u{fffd}")
}
