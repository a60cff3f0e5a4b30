//! Parsing the code of one function.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::ops::{has_comma, is_call, parse_op};
use super::parse::{ModuleParser, Scope, site, sites};
use super::tokens::{Kind, Parsed, Token, Tokens, integer_value};
use crate::{
    Block, BlockData, Body, Inst, Op, Slot, SlotData, Type, Value, ValueKind, Values, Var,
};

/// From after the opening brace to after the closing one.
pub(super) fn parse_body<'a>(
    module: &mut ModuleParser<'a>,
    tokens: &mut Tokens<'a>,
) -> Parsed<Body> {
    let (body, blocks, slots, vars, values, mentions, defined) = Default::default();
    let mut parser = BodyParser { module, body, blocks, slots, vars, values, mentions, defined };
    tokens.end_line()?;
    parser.number_blocks(tokens)?;
    while parser.local(tokens)? {
        tokens.end_line()?;
    }
    while parser.body.blocks.is_empty() || !tokens.eat("}") {
        parser.block(tokens)?;
    }
    match parser.mentions.iter().find(|&&(value, _)| !parser.defined[value]) {
        Some(&(_, token)) => Err(tokens.unknown(token, "value")),
        None => Ok(parser.body),
    }
}

pub(super) struct BodyParser<'a, 'm> {
    pub module: &'m mut ModuleParser<'a>,
    body: Body,
    blocks: Scope<'a, Block>,
    pub slots: Scope<'a, Slot>,
    pub vars: Scope<'a, Var>,
    /// A value is made at its first mention, and gets its type at its definition.
    values: FxHashMap<&'a str, Value>,
    mentions: Vec<(Value, Token<'a>)>,
    defined: SecondaryMap<Value, bool>,
}

fn starts_block(line: &[Token]) -> bool {
    matches!(line, [Token { kind: Kind::Word, .. }, .., Token { text: ":", .. }])
}

fn ends_body(line: &[Token]) -> bool {
    matches!(line, [Token { text: "}", .. } | Token { kind: Kind::End, .. }, ..])
}

impl<'a> BodyParser<'a, '_> {
    fn number_blocks(&mut self, tokens: &Tokens<'a>) -> Parsed<()> {
        let lines = tokens.lines().take_while(|line| !ends_body(line));
        for (line, index) in lines.filter(|line| starts_block(line)).zip(0..) {
            self.blocks.define(tokens, line[0], Block::from_u32(index))?;
        }
        Ok(())
    }

    /// Reads the declaration of a slot or a variable, if one comes next.
    fn local(&mut self, tokens: &mut Tokens<'a>) -> Parsed<bool> {
        if tokens.eat("slot") {
            let label = tokens.label('$', "a name that starts with `$`")?;
            let slot = self.body.slots.push(SlotData {
                name: self.module.source_name(tokens, label)?,
                size: tokens.field("size")?,
                align: tokens.after("align", Tokens::integer)?.unwrap_or(8),
                holds_frame: tokens.eat("holds_frame"),
            });
            self.slots.define(tokens, label, slot)?;
        } else if tokens.eat("var") {
            let label = tokens.label('#', "a name that starts with `#`")?;
            tokens.expect(":")?;
            let var =
                self.body.vars.push((tokens.keyword()?, self.module.source_name(tokens, label)?));
            self.vars.define(tokens, label, var)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn block(&mut self, tokens: &mut Tokens<'a>) -> Parsed<()> {
        if !tokens.lines().next().is_some_and(starts_block) {
            let what = if self.body.blocks.is_empty() { "a block" } else { "a block or `}`" };
            return Err(tokens.expected(what));
        }
        let name = tokens.advance();
        let params = match tokens.at("(") {
            true => tokens.list("(", ")", |tokens| self.definition(tokens))?,
            false => Vec::new(),
        };
        let cold = tokens.eat("cold");
        tokens.expect(":")?;
        tokens.end_line()?;
        let mut insts = Vec::new();
        while tokens.lines().next().is_some_and(|line| !starts_block(line) && !ends_body(line)) {
            insts.push(self.inst(tokens)?);
            tokens.end_line()?;
        }
        let term = insts.pop().ok_or_else(|| tokens.error(name, "the block is empty"))?;
        self.body.blocks.push(BlockData { params: params.into(), insts, term, cold });
        Ok(())
    }

    fn inst(&mut self, tokens: &mut Tokens<'a>) -> Parsed<Inst> {
        let mut inst = Inst::default();
        if tokens.peek().kind == Kind::Label {
            inst.results = self.separated(tokens, Self::definition)?;
            tokens.expect("=")?;
        }
        let start = tokens.peek();
        inst.op = parse_op(self, tokens)?;
        if let Op::Alloc(state) = inst.op {
            self.module.note_state_word(state, start);
        }
        if inst.op == Op::Jump && tokens.peek().kind == Kind::Word {
            inst.targets.push(self.target(tokens)?);
        }
        if is_call(inst.op) || inst.op == Op::Jump && tokens.at("(") {
            inst.args = tokens.list("(", ")", |tokens| self.operand(tokens))?.into();
        } else if !(tokens.at("[") || tokens.at("@") || tokens.peek().kind == Kind::Newline) {
            if has_comma(inst.op) {
                tokens.expect(",")?;
            }
            inst.args = self.separated(tokens, Self::operand)?;
        }
        if tokens.at("[") {
            inst.targets.extend(tokens.list("[", "]", |tokens| self.target(tokens))?);
        }
        inst.site = site(tokens)?;
        inst.inlined_at = sites(tokens)?.into();
        Ok(inst)
    }

    /// One or more, with commas between them.
    fn separated(
        &mut self,
        tokens: &mut Tokens<'a>,
        item: fn(&mut Self, &mut Tokens<'a>) -> Parsed<Value>,
    ) -> Parsed<Values> {
        let mut values = Values::new();
        while values.is_empty() || tokens.eat(",") {
            values.push(item(self, tokens)?);
        }
        Ok(values)
    }

    fn target(&self, tokens: &mut Tokens) -> Parsed<Block> {
        self.blocks.read(tokens, Kind::Word, "block")
    }

    fn computed(&mut self, label: Token<'a>) -> Value {
        *self.values.entry(label.text).or_insert_with(|| {
            let value = self.body.add_value(Type::I64);
            self.mentions.push((value, label));
            value
        })
    }

    fn definition(&mut self, tokens: &mut Tokens<'a>) -> Parsed<Value> {
        let label = tokens.label('%', "a name that starts with `%`")?;
        tokens.expect(":")?;
        let (value, ty) = (self.computed(label), tokens.keyword()?);
        // A second definition is for the verifier to report, as long as a body can hold it.
        if std::mem::replace(&mut self.defined[value], true) && self.body.ty(value) != ty {
            return Err(tokens.repeated(label));
        }
        self.body.set_ty(value, ty);
        self.body.suggest_name(value, self.module.source_name(tokens, label)?);
        Ok(value)
    }

    fn operand(&mut self, tokens: &mut Tokens<'a>) -> Parsed<Value> {
        let token = tokens.peek();
        let (kind, usual_type) = match token.text.chars().next() {
            Some('%') => return Ok(self.computed(tokens.advance())),
            Some('$') => {
                (ValueKind::Slot(self.slots.read(tokens, Kind::Label, "slot")?), Type::Ptr)
            }
            Some('&') => (
                ValueKind::Static(self.module.statics.read(tokens, Kind::Label, "static")?),
                Type::Ptr,
            ),
            _ if tokens.eat("null") => (ValueKind::Const(0), Type::Ptr),
            _ if tokens.eat("context") => (ValueKind::Context, Type::Ptr),
            _ if tokens.eat("undef") => (ValueKind::Undef, Type::I64),
            _ if token.kind == Kind::Number || tokens.at("inf") => return self.number(tokens),
            _ => return Err(tokens.expected("a value")),
        };
        let ty = tokens.after(":", Tokens::keyword)?.unwrap_or(usual_type);
        Ok(self.body.intern(ty, kind))
    }

    fn number(&mut self, tokens: &mut Tokens) -> Parsed<Value> {
        let token @ Token { text, .. } = tokens.advance();
        let is_hex = text.contains("0x");
        let is_float = !is_hex && (text.contains(['.', 'e']) || text.ends_with("inf"));
        let usual_type = if is_float { Type::F64 } else { Type::I64 };
        let ty = tokens.after(":", Tokens::keyword)?.unwrap_or(usual_type);
        let bits = match ty {
            Type::F32 if !is_hex => text.parse().ok().map(|x: f32| x.to_bits().into()),
            Type::F64 if !is_hex => text.parse().ok().map(|x: f64| x.to_bits() as i64),
            _ => {
                let signed_or_unsigned = -(1 << (ty.bits() - 1))..1 << ty.bits();
                integer_value(text).filter(|n| signed_or_unsigned.contains(n)).map(|n| n as i64)
            }
        };
        let bits =
            bits.ok_or_else(|| tokens.error(token, format!("`{text}` is not of type {ty}")))?;
        Ok(self.body.constant(ty, bits))
    }
}
