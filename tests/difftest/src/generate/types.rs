//! The generator's types, and the patterns over them that rules are written with.

use std::collections::BTreeMap;
use std::fmt;

const SIGNED: [&str; 4] = ["int", "i8", "i16", "i32"];
const UNSIGNED: [&str; 4] = ["u8", "u16", "u32", "u64"];
const OPAQUE: [&str; 3] = ["Res", "Fn", "Gen"];
const ASYNC: [&str; 4] = ["Future", "Stream", "Task", "Channel"];

/// Written `Name<A,B>`. A name of one letter is a variable: see [`Ty::admits`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ty {
    pub name: &'static str,
    pub args: Vec<Ty>,
}

/// What each type variable stands for.
pub type Bindings = BTreeMap<&'static str, Ty>;

impl Ty {
    pub fn parse(mut text: &'static str) -> Ty {
        Self::parse_prefix(&mut text)
    }

    fn parse_prefix(text: &mut &'static str) -> Ty {
        let (name, rest) = text.split_at(text.find(['<', ',', '>']).unwrap_or(text.len()));
        *text = rest;
        let mut args = Vec::new();
        if text.starts_with('<') {
            while !text.starts_with('>') {
                *text = &text[1..];
                args.push(Self::parse_prefix(text));
            }
            *text = &text[1..];
        }
        Ty { name, args }
    }

    pub fn integers() -> impl Iterator<Item = Ty> {
        SIGNED.into_iter().chain(UNSIGNED).map(Ty::parse)
    }

    pub fn is_variable(&self) -> bool {
        self.name.len() == 1
    }

    /// Whether it can be printed and compared.
    pub fn is_data(&self) -> bool {
        !self.mentions(&OPAQUE) && !self.is_async()
    }

    pub fn is_async(&self) -> bool {
        self.mentions(&ASYNC)
    }

    pub fn mentions(&self, names: &[&str]) -> bool {
        names.contains(&self.name) || self.args.iter().any(|arg| arg.mentions(names))
    }

    pub fn depth(&self) -> usize {
        1 + self.args.iter().map(Ty::depth).max().unwrap_or(0)
    }

    /// Whether this variable may stand for `ty`.
    fn admits(&self, ty: &Ty) -> bool {
        match self.name {
            "N" | "M" => SIGNED.contains(&ty.name) || UNSIGNED.contains(&ty.name),
            "S" => SIGNED.contains(&ty.name),
            "D" => ty.is_data(),
            "Q" => ["Unit", "int", "Res"].contains(&ty.name),
            // The enclosing function binds these, or else the rule does not apply.
            "Y" | "Z" | "I" | "R" => false,
            _ => true,
        }
    }

    /// `bindings`, extended so that this pattern stands for `ty`.
    pub fn matching(&self, ty: &Ty, bindings: &Bindings) -> Option<Bindings> {
        if !self.is_variable() && self.name != ty.name {
            return None;
        }
        let mut extended = bindings.clone();
        self.bind(ty, &mut extended).then_some(extended)
    }

    fn bind(&self, ty: &Ty, bindings: &mut Bindings) -> bool {
        if !self.is_variable() {
            let mut args = self.args.iter().zip(&ty.args);
            return self.name == ty.name && args.all(|(pattern, arg)| pattern.bind(arg, bindings));
        }
        match bindings.get(self.name) {
            Some(bound) => bound == ty,
            None => self.admits(ty) && bindings.insert(self.name, ty.clone()).is_none(),
        }
    }

    /// The type that this pattern stands for, or else its first unbound variable.
    pub fn substitute(&self, bindings: &Bindings) -> Result<Ty, Ty> {
        if self.is_variable() {
            return bindings.get(self.name).cloned().ok_or_else(|| self.clone());
        }
        let args = self.args.iter().map(|arg| arg.substitute(bindings));
        Ok(Ty { name: self.name, args: args.collect::<Result<_, _>>()? })
    }
}

/// As Coro spells it.
impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let args = self.args.iter().map(Ty::to_string).collect::<Vec<_>>();
        match self.name {
            "Unit" | "Pair" => write!(f, "({})", args.join(", ")),
            "Array" => write!(f, "[{}; 3]", args[0]),
            "Fn" => write!(f, "fn({}) -> {}", args[0], args[1]),
            name if args.is_empty() => f.write_str(name),
            name => write!(f, "{name}<{}>", args.join(", ")),
        }
    }
}
