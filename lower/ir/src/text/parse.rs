//! Parsing a module's tables and declarations.
//!
//! Whatever the text refers to must exist, so that indexing a table cannot fail. Every other rule
//! is left to the verifier, whose tests have to be able to break them.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::names::Keyword;
use super::parse_body::parse_body;
use super::tokens::{Kind, ParseError, Parsed, Token, Tokens};
use crate::{
    CoroutineKind, Decl, Descriptor, FrameState, FuncId, LiveField, Module, Name, Protocol,
    ProtocolId, Refs, Shape, ShapeKind, SigId, Signature, Site, Static, StaticId, Type, abi,
};

/// Reads the text form. The module is not verified.
pub fn parse(text: &str) -> Result<Module, ParseError> {
    let tokens = &mut Tokens::new(text)?;
    let mut parser = ModuleParser::default();
    parser.number_functions(tokens)?;
    while tokens.peek().kind != Kind::End {
        parser.item(tokens)?;
        tokens.end_line()?;
    }
    let shapes = parser.module.shapes.len();
    match parser.shape_uses.iter().find(|&&(index, _)| index as usize >= shapes) {
        Some(&(index, token)) => Err(tokens.error(token, format!("there is no shape {index}"))),
        None => Ok(parser.module),
    }
}

/// What the names of one kind of thing stand for.
pub(super) struct Scope<'a, T>(FxHashMap<&'a str, T>);

impl<T> Default for Scope<'_, T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<'a, T: Copy> Scope<'a, T> {
    pub fn define(&mut self, tokens: &Tokens, name: Token<'a>, meaning: T) -> Parsed<()> {
        match self.0.insert(name.text, meaning) {
            Some(_) => Err(tokens.repeated(name)),
            None => Ok(()),
        }
    }

    /// Reads a name, which is a token of this `kind`.
    pub fn read(&self, tokens: &mut Tokens, kind: Kind, what: &str) -> Parsed<T> {
        let name = tokens.take(kind, &format!("a {what}"))?;
        self.0.get(name.text).copied().ok_or_else(|| tokens.unknown(name, what))
    }
}

#[derive(Default)]
pub(super) struct ModuleParser<'a> {
    module: Module,
    functions: FxHashMap<String, FuncId>,
    protocols: Scope<'a, ProtocolId>,
    signatures: Scope<'a, SigId>,
    pub statics: Scope<'a, StaticId>,
    names: FxHashMap<String, Name>,
    /// Checked at the end, since one shape may refer to a later one.
    shape_uses: Vec<(u32, Token<'a>)>,
}

impl<'a> ModuleParser<'a> {
    fn number_functions(&mut self, tokens: &Tokens) -> Parsed<()> {
        for line in tokens.lines() {
            if let &[Token { text: "func", .. }, name, Token { text: "(", .. }, ..] = line {
                let func = FuncId::new(self.functions.len());
                if self.functions.insert(tokens.unquote(name, name.text)?, func).is_some() {
                    return Err(tokens.repeated(name));
                }
            }
        }
        Ok(())
    }

    fn item(&mut self, tokens: &mut Tokens<'a>) -> Parsed<()> {
        let start = tokens.peek();
        if tokens.eat("func") {
            self.function_item(tokens)
        } else if tokens.eat("protocol") {
            let name = tokens.take(Kind::Word, "a name")?;
            let id = self.module.protocols.push(definition(tokens, protocol)?);
            self.protocols.define(tokens, name, id)
        } else if tokens.eat("signature") {
            let name = tokens.take(Kind::Word, "a name")?;
            let id = self.module.signatures.push(definition(tokens, signature)?);
            self.signatures.define(tokens, name, id)
        } else if tokens.eat("static") {
            let name = tokens.label('&', "a name that starts with `&`")?;
            let data = definition(tokens, |tokens| self.static_data(tokens))?;
            self.statics.define(tokens, name, self.module.statics.push(data))
        } else if tokens.eat("shape") {
            tokens.expect(&self.module.shapes.len().to_string())?;
            let shape = definition(tokens, |tokens| self.shape(tokens))?;
            self.module.add_shape(shape);
            Ok(())
        } else if tokens.eat("state") {
            let (token, shape) = (tokens.peek(), tokens.integer()?);
            self.shape_uses.push((shape, token));
            let descriptor = definition(tokens, descriptor)?;
            self.module
                .descriptors
                .insert(shape, descriptor)
                .map_or(Ok(()), |_| Err(tokens.repeated(token)))
        } else if tokens.eat("code") {
            let (token, state) = (tokens.peek(), self.state_word(tokens)?);
            let func = definition(tokens, |tokens| self.function(tokens))?;
            self.module.code.insert(state, func).map_or(Ok(()), |_| Err(tokens.repeated(token)))
        } else if tokens.eat("entry") {
            let func = self.function(tokens)?;
            self.module.entry.replace(func).map_or(Ok(()), |_| Err(tokens.repeated(start)))
        } else {
            Err(tokens
                .expected("`func`, `protocol`, `signature`, `static`, `shape`, `code` or `entry`"))
        }
    }

    fn function_item(&mut self, tokens: &mut Tokens<'a>) -> Parsed<()> {
        let decl = Decl {
            name: function_name(tokens)?,
            signature: signature(tokens)?,
            coroutine: tokens.after("coroutine", |tokens| self.protocol(tokens))?,
            site: site(tokens)?,
        };
        let func = self.module.decls.push(decl);
        if let Some(body) = tokens.after("{", |tokens| parse_body(self, tokens))? {
            self.module.bodies[func] = body;
        }
        Ok(())
    }

    pub fn function(&self, tokens: &mut Tokens) -> Parsed<FuncId> {
        let token = tokens.peek();
        let func = self.functions.get(&function_name(tokens)?);
        func.copied().ok_or_else(|| tokens.unknown(token, "function"))
    }

    /// By name, or written in place.
    pub fn protocol(&mut self, tokens: &mut Tokens) -> Parsed<ProtocolId> {
        if CoroutineKind::from_word(tokens.peek().text).is_none() {
            return self.protocols.read(tokens, Kind::Word, "protocol");
        }
        let (protocol, table) = (protocol(tokens)?, &mut self.module.protocols);
        let known = table.iter().find(|(_, known)| **known == protocol).map(|(id, _)| id);
        Ok(known.unwrap_or_else(|| table.push(protocol)))
    }

    /// By name, or written in place.
    pub fn signature(&mut self, tokens: &mut Tokens) -> Parsed<SigId> {
        if !tokens.at("(") {
            return self.signatures.read(tokens, Kind::Word, "signature");
        }
        Ok(self.module.intern_signature(signature(tokens)?))
    }

    /// The source name in a label, which is what comes before its number.
    pub fn source_name(&mut self, tokens: &Tokens, label: Token) -> Parsed<Option<Name>> {
        let text = &label.text[1..];
        let unnumbered = text.trim_end_matches(|c: char| c.is_ascii_digit());
        if unnumbered.is_empty() {
            return Ok(None);
        }
        let name = tokens.unquote(label, unnumbered.strip_suffix('.').unwrap_or(text))?;
        Ok(Some(
            *self.names.entry(name).or_insert_with_key(|name| self.module.names.push(name.clone())),
        ))
    }

    pub fn note_state_word(&mut self, state: u32, token: Token<'a>) {
        self.shape_uses.push((state >> abi::phase::BITS, token));
    }

    fn state_word(&mut self, tokens: &mut Tokens<'a>) -> Parsed<u32> {
        let (token, state) = (tokens.peek(), tokens.integer()?);
        self.note_state_word(state, token);
        Ok(state)
    }

    fn static_data(&mut self, tokens: &mut Tokens<'a>) -> Parsed<Static> {
        if tokens.eat("text") {
            let token = tokens.take(Kind::String, "a string")?;
            tokens.unquote(token, token.text).map(Static::Text)
        } else if tokens.eat("bytes") {
            tokens.list("[", "]", Tokens::integer).map(Static::Bytes)
        } else if tokens.eat("object") {
            self.state_word(tokens).map(Static::Object)
        } else if tokens.eat("zeroed") {
            tokens.integer().map(Static::Zeroed)
        } else {
            Err(tokens.expected("`text`, `bytes`, `object` or `zeroed`"))
        }
    }

    fn shape(&mut self, tokens: &mut Tokens<'a>) -> Parsed<Shape> {
        Ok(Shape {
            kind: self.shape_kind(tokens)?,
            size: tokens.field("size")?,
            refs: tokens.after("refs", |tokens| refs(tokens, 0))?.unwrap_or_default(),
            may_cycle: tokens.eat("may_cycle"),
        })
    }

    fn shape_kind(&mut self, tokens: &mut Tokens<'a>) -> Parsed<ShapeKind> {
        let word = tokens.take(Kind::Word, "a kind of shape")?;
        Ok(match word.text {
            "record" => ShapeKind::Record,
            "text" => ShapeKind::Text,
            "buffer" => ShapeKind::Buffer,
            "list" => ShapeKind::List { stride: tokens.field("stride")? },
            "task" => ShapeKind::Task,
            "returned" => ShapeKind::Returned,
            "ended" => ShapeKind::Ended,
            "suspended" => {
                let (token, returned) = (tokens.peek(), tokens.field("returned")?);
                self.shape_uses.push((returned, token));
                tokens.expect("cleanup")?;
                ShapeKind::Suspended(FrameState { returned, cleanup: tokens.keyword()? })
            }
            _ => return Err(tokens.unknown(word, "kind of shape")),
        })
    }
}

fn definition<'a, T>(
    tokens: &mut Tokens<'a>,
    parse: impl FnOnce(&mut Tokens<'a>) -> Parsed<T>,
) -> Parsed<T> {
    tokens.expect("=")?;
    parse(tokens)
}

fn descriptor(tokens: &mut Tokens) -> Parsed<Descriptor> {
    let field = |tokens: &mut Tokens| {
        let name = name(tokens, "the name of a variable")?;
        tokens.expect(":")?;
        Ok(LiveField { name, ty: self::name(tokens, "a type")?, offset: tokens.field("at")? })
    };
    let live = tokens.list("[", "]", field)?;
    Ok(Descriptor { live, sites: sites(tokens)?.into_iter().map(|site| site.0).collect() })
}

pub(super) fn sites(tokens: &mut Tokens) -> Parsed<Vec<Site>> {
    std::iter::from_fn(|| tokens.at("@").then(|| site(tokens))).collect()
}

fn function_name(tokens: &mut Tokens) -> Parsed<String> {
    name(tokens, "the name of a function")
}

fn name(tokens: &mut Tokens, what: &str) -> Parsed<String> {
    let kind = if tokens.peek().kind == Kind::String { Kind::String } else { Kind::Word };
    let token = tokens.take(kind, what)?;
    tokens.unquote(token, token.text)
}

pub(super) fn site(tokens: &mut Tokens) -> Parsed<Site> {
    Ok(Site(tokens.after("@", Tokens::integer)?.unwrap_or(0)))
}

fn types(tokens: &mut Tokens) -> Parsed<Vec<Type>> {
    tokens.list("(", ")", Tokens::keyword)
}

fn signature(tokens: &mut Tokens) -> Parsed<Signature> {
    let results = |tokens: &mut Tokens| match tokens.at("(") {
        true => types(tokens),
        false => Ok(vec![tokens.keyword()?]),
    };
    Ok(Signature {
        params: types(tokens)?,
        results: tokens.after("->", results)?.unwrap_or_default(),
        can_fail: tokens.eat("fails"),
    })
}

fn protocol(tokens: &mut Tokens) -> Parsed<Protocol> {
    let kind = tokens.keyword()?;
    let mut part = |word| tokens.after(word, types).map(Option::unwrap_or_default);
    Ok(Protocol { kind, sent: part("sent")?, yielded: part("yields")?, result: part("returns")? })
}

/// Bounds the recursion here, and in everything else that walks a shape.
const MAX_ARRAY_DEPTH: usize = 128;

fn refs(tokens: &mut Tokens, depth: usize) -> Parsed<Vec<Refs>> {
    if depth > MAX_ARRAY_DEPTH {
        return Err(tokens.error(tokens.peek(), "arrays are nested too deeply"));
    }
    tokens.list("[", "]", |tokens| {
        let offset = tokens.integer()?;
        let Some(count) = tokens.after("repeat", Tokens::integer)? else {
            return Ok(Refs::At(offset));
        };
        let stride = tokens.field("stride")?;
        Ok(Refs::Repeat { offset, count, stride, item: refs(tokens, depth + 1)? })
    })
}
