//! Whether some patterns cover every value of their type, and a value that they miss.
//!
//! This is the algorithm of Maranget, "Warnings for pattern matching" (2007). Each row holds the
//! patterns still to be matched, the next one last. A column is split by constructor only when
//! every constructor appears in it; otherwise only the rows with a wildcard can matter.

use rustc_hash::FxHashMap;

use super::Body;
use super::draft::Draft;
use crate::checker::Checker;
use crate::limits::{MAX_MATCH_STEPS, with_stack};
use crate::signatures::Shape;
use crate::tree::{PatId, PatKind};
use crate::types::{Head, Type};

/// Where patterns must be exhaustive.
#[derive(Clone, Copy)]
pub enum Site {
    Match,
    Let,
    Other,
}

/// `None` is a wildcard.
type Row = Vec<Option<PatId>>;

/// A value that no row matches: the text for each column, the next one last.
type Witness = Vec<String>;

struct TooComplex;

type Outcome = Result<Option<Witness>, TooComplex>;

struct Search<'a> {
    cx: &'a mut Checker,
    draft: &'a Draft,
    steps: usize,
}

impl Body<'_> {
    pub(super) fn check_exhaustive(&mut self, site: Site, ty: Type, pats: &[PatId]) {
        let ty = self.cx.types.settle(ty);
        if self.cx.types.has_error(ty) {
            return;
        }
        let rows = pats.iter().map(|&pat| vec![Some(pat)]).collect();
        let missed =
            match (Search { cx: self.cx, draft: &self.draft, steps: 0 }).missed(rows, vec![ty]) {
                Ok(None) => return,
                Ok(Some(witness)) => witness.concat(),
                Err(TooComplex) => {
                    return self.cx.error(
                        self.at,
                        "these patterns are too complex to prove exhaustive",
                        "add a last arm `_ => ...`",
                    );
                }
            };
        let cases = if missed == "_" { "every value".into() } else { format!("`{missed}`") };
        let (subject, hint) = match site {
            Site::Match => ("`match`", format!("add an arm `{missed} => ...`")),
            Site::Let => ("pattern", "use `let ... else { ... }` or `if let`".into()),
            Site::Other => ("pattern", "bind a name here, and `match` it in the body".into()),
        };
        self.cx.error(self.at, format!("this {subject} does not cover {cases}"), hint);
    }
}

impl<'a> Search<'a> {
    fn spend(&mut self, steps: usize) -> Result<(), TooComplex> {
        self.steps += steps;
        if self.steps > MAX_MATCH_STEPS { Err(TooComplex) } else { Ok(()) }
    }

    fn kind(&self, mut pat: Option<PatId>) -> Option<&'a PatKind> {
        loop {
            match &self.draft.pats[pat?].kind {
                PatKind::Wildcard => return None,
                PatKind::Bind(_, inner) => pat = *inner,
                kind => return Some(kind),
            }
        }
    }

    fn missed(&mut self, mut rows: Vec<Row>, mut types: Vec<Type>) -> Outcome {
        self.spend((rows.len() + 1) * (types.len() + 1))?;
        if rows.iter().any(|row| row.iter().all(|&pat| self.kind(pat).is_none())) {
            return Ok(None);
        }
        let Some(ty) = types.pop() else {
            return Ok(Some(Vec::new()));
        };
        let mut wildcards = Vec::new();
        let mut specific = Vec::new();
        while let Some(mut row) = rows.pop() {
            match self.kind(row.pop().flatten()) {
                None => wildcards.push(row),
                Some(PatKind::Or(alternatives)) => {
                    self.spend(alternatives.len() * (row.len() + 1))?;
                    rows.extend(alternatives.iter().map(|&pat| [&row[..], &[Some(pat)]].concat()));
                }
                Some(kind) => specific.push((kind, row)),
            }
        }
        let head = self.cx.types.head(ty);
        let is_empty_enum =
            matches!(head, Head::Adt(adt) if self.cx.items.adts[adt].declared.is_empty());
        with_stack(|| match head {
            Head::Error => Ok(None),
            _ if is_empty_enum => Ok(None),
            Head::Tuple | Head::Adt(_) if !specific.is_empty() => {
                self.by_variant(ty, specific, wildcards, types)
            }
            _ if head.bounds().is_some() && !specific.is_empty() => {
                self.by_range(head, specific, wildcards, types)
            }
            _ => self.missed_after("_".into(), wildcards, types),
        })
    }

    /// A missed value whose first column is `first`, given the rows that match that.
    fn missed_after(&mut self, first: String, rows: Vec<Row>, types: Vec<Type>) -> Outcome {
        Ok(self.missed(rows, types)?.map(|mut witness| {
            witness.push(first);
            witness
        }))
    }

    fn by_variant(
        &mut self,
        ty: Type,
        specific: Vec<(&'a PatKind, Row)>,
        wildcards: Vec<Row>,
        types: Vec<Type>,
    ) -> Outcome {
        let mut groups: FxHashMap<u32, Vec<_>> = FxHashMap::default();
        for (kind, row) in specific {
            if let PatKind::Construct { variant, fields } = kind {
                groups.entry(*variant).or_default().push((fields, row));
            }
        }
        let variants = match self.cx.types.head(ty) {
            Head::Adt(adt) => self.cx.items.adts[adt].declared.len() as u32,
            _ => 1,
        };
        if let Some(absent) = (0..variants).find(|variant| !groups.contains_key(variant)) {
            let fields = vec!["_".to_owned(); self.cx.field_types(ty, absent).len()];
            let text = self.describe(ty, absent, &fields);
            return self.missed_after(text, wildcards, types);
        }
        for variant in 0..variants {
            let field_types = self.cx.field_types(ty, variant);
            let width = types.len() + field_types.len();
            let group = groups.remove(&variant).unwrap_or_default();
            self.spend((group.len() + wildcards.len()) * width)?;
            let widen = |fields: &[(u32, PatId)], mut row: Row| {
                row.resize(width, None);
                fields
                    .iter()
                    .for_each(|&(position, pat)| row[width - 1 - position as usize] = Some(pat));
                row
            };
            let rows = group.into_iter().map(|(fields, row)| widen(fields, row));
            let rows = rows.chain(wildcards.iter().map(|row| widen(&[], row.clone()))).collect();
            if let Some(mut witness) =
                self.missed(rows, types.iter().chain(field_types.iter().rev()).copied().collect())?
            {
                let fields: Vec<String> = witness.drain(types.len()..).rev().collect();
                witness.push(self.describe(ty, variant, &fields));
                return Ok(Some(witness));
            }
        }
        Ok(None)
    }

    fn by_range(
        &mut self,
        head: Head,
        specific: Vec<(&'a PatKind, Row)>,
        wildcards: Vec<Row>,
        types: Vec<Type>,
    ) -> Outcome {
        let decode = |value: i64| {
            if let Head::Int(int) = head { int.wrap(value.into()) } else { value.into() }
        };
        let mut ranges: Vec<(i128, i128, Row)> = specific
            .into_iter()
            .filter_map(|(kind, row)| match *kind {
                PatKind::Range(start, end) => Some((decode(start), decode(end), row)),
                _ => None,
            })
            .collect();
        ranges.sort_by_key(|range| range.0);
        // A value can only be worse covered than the one before it if a range ends between them.
        let (min, max) = head.bounds().unwrap_or_default();
        let is_surrogate = |value| head == Head::Char && (0xd800..0xe000).contains(&value);
        let after_ends =
            ranges.iter().map(|range| if is_surrogate(range.1 + 1) { 0xe000 } else { range.1 + 1 });
        let mut candidates: Vec<i128> =
            after_ends.chain([min]).filter(|&value| value <= max).collect();
        candidates.sort_unstable();
        candidates.dedup();
        let mut unopened = ranges.iter().peekable();
        let mut open = Vec::new();
        let mut cases = Vec::new();
        for value in candidates {
            open.extend(std::iter::from_fn(|| unopened.next_if(|range| range.0 <= value)));
            open.retain(|range| range.1 >= value);
            self.spend(open.len())?;
            if open.is_empty() {
                cases = vec![(value, Vec::new())];
                break;
            }
            cases.push((value, open.clone()));
        }
        for (value, matching) in cases {
            let rows = matching.iter().map(|range| &range.2).chain(&wildcards).cloned().collect();
            let text = match head {
                Head::Bool => (value == 1).to_string(),
                Head::Char => format!("{:?}", char::from_u32(value as u32).unwrap_or_default()),
                _ if value < 0 && value == min => "_".into(),
                _ => value.to_string(),
            };
            if let Some(witness) = self.missed_after(text, rows, types.clone())? {
                return Ok(Some(witness));
            }
        }
        Ok(None)
    }

    /// A pattern for a tuple, a struct or a variant.
    fn describe(&mut self, ty: Type, variant: u32, fields: &[String]) -> String {
        let Head::Adt(adt) = self.cx.types.head(ty) else {
            return format!("({}{})", fields.join(", "), if fields.len() == 1 { "," } else { "" });
        };
        let name = self.cx.variant_name(adt, variant);
        let variants = self.cx.variants(adt);
        let definition = &variants[variant as usize];
        match definition.shape {
            Shape::Unit => name,
            Shape::Tuple => format!("{name}({})", fields.join(", ")),
            Shape::Named => {
                let named = definition.fields.iter().zip(fields).filter(|(_, text)| *text != "_");
                let named: String = named
                    .map(|(field, text)| format!("{}: {text}, ", &self.cx.ast[field.name.name]))
                    .collect();
                format!("{name} {{ {named}.. }}")
            }
        }
    }
}
