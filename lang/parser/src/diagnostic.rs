//! The one record for compile-time and run-time errors, and its one renderer.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::source::{Sources, Span};

/// How much of a line is shown on each side of a fault, in bytes. Cropping before the layout
/// keeps the cost of an error independent of the length of its line.
const CONTEXT: usize = 100;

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
        let title = Group::with_title(Level::ERROR.primary_title(&self.message));
        let mut groups = vec![excerpt(title, sources, self.span, AnnotationKind::Primary)];
        groups.extend(self.labels.iter().map(|label| {
            let title = Group::with_title(Level::NOTE.primary_title(&label.message));
            excerpt(title, sources, label.span, AnnotationKind::Context)
        }));
        if let Some(hint) = &self.hint {
            groups.push(Group::with_title(Level::HELP.with_name("hint").primary_title(hint)));
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.term_width(4 * CONTEXT).render(&groups) + "\n"
    }
}

/// Adds the position of `span` and the nearby part of its first line, underlined, to `group`.
fn excerpt<'a>(
    group: Group<'a>,
    sources: &'a Sources,
    span: Span,
    kind: AnnotationKind,
) -> Group<'a> {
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
        return group.element(snippet.path(name));
    }
    // The library would count the column from the start of the cropped text.
    let origin =
        Origin::path(name).line(location.line as usize).char_column(location.column as usize);
    group.element(origin).element(snippet)
}
