//! Checking a program that has syntax errors, without reporting their consequences.
//!
//! The parser leaves gaps where it could not read, so a declaration there may be missing or
//! incomplete. An error of the checker is believed only if it is outside every top-level
//! statement that has a syntax error, and mentions no name that occurs in one.

use coroj_parser::{Diagnostic, Sources, Span};
use rustc_hash::FxHashSet;

use crate::modules::Module;

/// Adds to `syntax_errors` those of `others` that cannot be their consequence.
pub fn merge(
    sources: &Sources,
    modules: &[Module],
    mut syntax_errors: Vec<Diagnostic>,
    others: Vec<Diagnostic>,
) -> Vec<Diagnostic> {
    let mut damaged: Vec<Span> =
        modules.iter().flat_map(|module| damage(sources, module)).collect();
    damaged.sort_unstable();
    damaged.dedup_by(|later, earlier| {
        let overlaps = later.file == earlier.file && later.start <= earlier.end;
        if overlaps {
            *earlier = earlier.to(*later);
        }
        overlaps
    });
    let suspects: FxHashSet<&str> =
        damaged.iter().flat_map(|&span| names(sources.snippet(span))).collect();
    let is_sound = |span: Span| {
        let next = damaged.partition_point(|part| (part.file, part.end) <= (span.file, span.start));
        let is_damaged =
            damaged.get(next).is_some_and(|part| part.file == span.file && part.start < span.end);
        !is_damaged && !names(sources.snippet(span)).any(|name| suspects.contains(name))
    };
    syntax_errors
        .extend(others.into_iter().filter(|error| damaged.is_empty() || is_sound(error.span)));
    syntax_errors.sort_by_key(|error| (error.span.file, error.span.start));
    syntax_errors
}

/// The parts of a file that the parser may have misread.
fn damage(sources: &Sources, module: &Module) -> Vec<Span> {
    let text = sources.text(module.file);
    let whole = Span::new(module.file, 0..text.len());
    // With a brace too many or too few, any statement may be in the wrong place.
    if !module.faults.is_empty() && text.matches('{').count() != text.matches('}').count() {
        return vec![whole];
    }
    let stmts = &module.block.stmts;
    let around = |fault: &Span| {
        // A statement that lacks its end is reported at the token after it.
        let previous_token = text.as_bytes()[..fault.start as usize].trim_ascii_end();
        let is_after_end = matches!(previous_token.last(), Some(b';' | b'}'));
        let from = if is_after_end { fault.start } else { previous_token.len() as u32 };
        let before = &stmts[..stmts.partition_point(|stmt| stmt.span.end < from)];
        let after = &stmts[stmts.partition_point(|stmt| stmt.span.start <= fault.end)..];
        let start = before.last().map_or(0, |stmt| stmt.span.end);
        Span { start, end: after.first().map_or(whole.end, |stmt| stmt.span.start), ..whole }
    };
    module.faults.iter().map(around).collect()
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with(|c: char| !c.is_numeric()))
}
