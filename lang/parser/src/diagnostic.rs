//! The one record for compile-time and run-time errors, and its one renderer.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};

use crate::source::{Sources, Span};

/// How much of a line is shown on each side of a fault, in bytes. Cropping before the layout
/// keeps the cost of an error independent of the length of its line.
const CONTEXT: usize = 100;

/// Stands for the file of a cropped line until its position is corrected.
const CROPPED: &str = "<cropped>";

/// An error in a program.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Diagnostic {
    /// What is wrong, in lower case and without a full stop.
    pub message: String,
    pub span: Span,
    /// What to write instead.
    pub hint: Option<String>,
    /// Other places that explain the error, in any file, shown in this order.
    pub labels: Vec<Label>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Label {
    pub span: Span,
    pub message: String,
}

impl Diagnostic {
    pub fn new(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), span, hint: None, labels: Vec::new() }
    }

    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Diagnostic {
        self.hint = Some(hint.into());
        self
    }

    #[must_use]
    pub fn with_label(mut self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.labels.push(Label { span, message: message.into() });
        self
    }

    /// The error as a terminal shows it, ending in a newline. `colour` adds ANSI escapes.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let error = (Level::ERROR, &self.message, self.span, AnnotationKind::Primary);
        let notes = self.labels.iter();
        let notes =
            notes.map(|note| (Level::NOTE, &note.message, note.span, AnnotationKind::Context));
        let (mut groups, mut origins) = (Vec::new(), Vec::new());
        for (level, message, span, kind) in [error].into_iter().chain(notes) {
            let (snippet, origin) = excerpt(sources, span, kind);
            groups.push(level.primary_title(message).element(snippet));
            origins.extend(origin);
        }
        if let Some(hint) = &self.hint {
            groups.push(Group::with_title(Level::HELP.with_name("hint").primary_title(hint)));
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let text = renderer.term_width(4 * CONTEXT).render(&groups) + "\n";
        origins.iter().fold(text, |text, origin| text.replacen(&origin.shown, &origin.real, 1))
    }
}

/// The renderer counts a column from the start of the text it is given, and cannot be told of more
/// before it. So the position of a cropped line is corrected afterwards.
struct CroppedOrigin {
    shown: String,
    real: String,
}

/// The position of `span` and the nearby part of its first line, underlined.
fn excerpt(
    sources: &Sources,
    span: Span,
    kind: AnnotationKind,
) -> (Snippet<'_, Annotation<'_>>, Option<CroppedOrigin>) {
    let location = sources.location(span);
    let name = sources.name(span.file);
    let line = sources.line(span);
    let line_start = sources.line_at(span).1.start;
    let within = |offset: u32| (offset as usize).saturating_sub(line_start);
    let start = line.floor_char_boundary(within(span.start));
    let end = line.floor_char_boundary(within(span.end).clamp(start, start + CONTEXT));

    let from = line.floor_char_boundary(start.saturating_sub(CONTEXT));
    let to = line.floor_char_boundary(end + CONTEXT);
    let before = if from > 0 { "..." } else { "" };
    let after = if to < line.len() { "..." } else { "" };
    let shifted = |offset| offset - from + before.len();
    // The newline gives a span at the end of the line, or on an empty one, something to point at.
    let snippet = Snippet::source(format!("{before}{}{after}\n", &line[from..to]))
        .line_start(location.line as usize)
        .annotation(kind.span(shifted(start)..shifted(end)));
    if from == 0 {
        return (snippet.path(name), None);
    }
    let shown_column = before.len() + line[from..start].chars().count() + 1;
    let shown = format!("{CROPPED}:{}:{shown_column}", location.line);
    let real = format!("{name}:{}:{}", location.line, location.column);
    (snippet.path(CROPPED), Some(CroppedOrigin { shown, real }))
}
