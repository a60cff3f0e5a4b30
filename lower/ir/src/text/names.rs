//! How types, keywords and source names are spelt.

use std::borrow::Cow;
use std::fmt;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashSet;

use crate::{Cleanup, CoroutineKind, FuncId, Module, Region, Type};

/// An enum whose variants are each one word.
pub(super) trait Keyword: Copy {
    const DESCRIPTION: &str;

    fn word(self) -> &'static str;
    fn from_word(word: &str) -> Option<Self>;
}

macro_rules! keywords {
    ($($ty:ident $what:literal { $($variant:ident $word:literal),* })*) => {$(
        impl Keyword for $ty {
            const DESCRIPTION: &str = $what;

            fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }

            fn from_word(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    )*};
}

keywords! {
    Type "a type" {
        I8 "i8", I16 "i16", I32 "i32", I64 "i64", F32 "f32", F64 "f64", Ptr "ptr", Ref "ref"
    }
    Region "a region" { Fixed "fixed", Field "field", List "list", Item "item", Any "any" }
    CoroutineKind "a kind of coroutine" { Generator "generator", Future "future", Stream "stream" }
    Cleanup "`release`, `nested` or `code`" { Release "release", Nested "nested", Code "code" }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.word())
    }
}

/// `name`, in quotes unless it lexes as one word.
pub(super) fn quoted_if_needed(name: &str) -> Cow<'_, str> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
    if is_word { name.into() } else { format!("{name:?}").into() }
}

/// A value, slot or variable: its sigil, any source name, and a number that makes it unique.
pub(super) fn label(sigil: char, name: Option<&str>, number: usize) -> String {
    match name {
        Some(name) => format!("{sigil}{}.{number}", quoted_if_needed(name)),
        None => format!("{sigil}{number}"),
    }
}

/// A different name for each function. The first to have a name keeps it, and the others add
/// their index, so a function reads the same whichever part of the module is shown.
pub(super) fn function_names(module: &Module) -> PrimaryMap<FuncId, String> {
    let mut taken: FxHashSet<String> = module.decls.values().map(|d| d.name.clone()).collect();
    let mut seen = FxHashSet::default();
    let unique = module.decls.iter().map(|(func, decl)| {
        let mut name = decl.name.clone();
        if !seen.insert(&decl.name) {
            while !taken.insert(name.clone()) {
                name = format!("{name}.{}", func.as_u32());
            }
        }
        quoted_if_needed(&name).into_owned()
    });
    unique.collect()
}
