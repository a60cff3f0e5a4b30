//! The tree as indented text, for `coroj emit --stage ast` and for tests.
//!
//! Each expression and statement takes a line, with its operands indented below it. Types and
//! patterns are small, and are written on one line as they are in source.

use crate::ast::*;
use crate::grow_stack;

/// Deeper lines are not indented further, or the dump of a long chain would be quadratic.
const MAX_INDENT: usize = 100;

/// The tree under `block` as indented text, one node a line.
pub fn dump(ast: &Ast, block: &Block) -> String {
    let mut dumper = Dumper { ast, text: String::new(), depth: 0 };
    dumper.block(block);
    dumper.text
}

struct Dumper<'a> {
    ast: &'a Ast,
    text: String,
    depth: usize,
}

impl Dumper<'_> {
    fn node(&mut self, title: &str, children: impl FnOnce(&mut Self)) {
        self.text.extend(std::iter::repeat_n("  ", self.depth.min(MAX_INDENT)));
        self.text.extend([title, "\n"]);
        self.depth += 1;
        grow_stack(|| children(self));
        self.depth -= 1;
    }

    fn operands(&mut self, title: &str, operands: impl IntoIterator<Item = ExprId>) {
        self.node(title, |this| operands.into_iter().for_each(|operand| this.expr(operand)));
    }

    fn block(&mut self, block: &Block) {
        for stmt in block.stmts.iter() {
            match stmt.kind {
                StmtKind::Let { pattern, ty, value, otherwise } => {
                    self.node(&format!("let {}", self.typed(pattern, ty)), |this| {
                        value.into_iter().for_each(|value| this.expr(value));
                        this.clause("else", otherwise);
                    });
                }
                StmtKind::Expr { expr, .. } => self.expr(expr),
                StmtKind::Defer(body) => self.operands("defer", [body]),
                StmtKind::Item(item) => self.item(item),
            }
        }
        self.clause("tail", block.tail);
    }

    fn clause(&mut self, title: &str, expr: Option<ExprId>) {
        if expr.is_some() {
            self.operands(title, expr);
        }
    }

    fn item(&mut self, item: ItemId) {
        let ast = self.ast;
        let generics = |names: &[Ident]| angled(names, |name| self.name(*name));
        match &ast[item].kind {
            ItemKind::Function(function) => {
                let title = format!(
                    "{}fn {}{}({}){}{}{}",
                    if function.is_async { "async " } else { "" },
                    self.name(function.name),
                    generics(&function.generics),
                    commas(&function.params, |param| self.typed(param.pattern, Some(param.ty))),
                    self.type_after(" yields ", function.yields),
                    self.type_after(" takes ", function.takes),
                    self.type_after(" -> ", function.returns),
                );
                self.operands(&title, function.body);
            }
            ItemKind::Struct(Struct { name, generics: names, fields }) => {
                let title = format!(
                    "struct {}{}{}",
                    self.name(*name),
                    generics(names),
                    self.fields(fields)
                );
                self.operands(&title, []);
            }
            ItemKind::Enum(Enum { name, generics: names, variants }) => {
                self.node(&format!("enum {}{}", self.name(*name), generics(names)), |this| {
                    for variant in variants.iter() {
                        this.operands(
                            &(this.name(variant.name) + &this.fields(&variant.fields)),
                            [],
                        );
                    }
                });
            }
            ItemKind::Impl(Impl { generics: names, target, items }) => {
                let title = format!("impl{} {}", generics(names), self.ty(*target));
                self.node(&title, |this| items.iter().for_each(|&item| this.item(item)));
            }
            ItemKind::Const(Const { name, ty, value }) => {
                self.operands(&format!("const {}: {}", self.name(*name), self.ty(*ty)), [*value]);
            }
            ItemKind::Use(name) => self.operands(&format!("use {}", self.name(*name)), []),
        }
    }

    fn expr(&mut self, expr: ExprId) {
        use ExprKind::*;
        let title = self.title(expr);
        let ast = self.ast;
        match ast[expr].kind {
            Error | Literal(_) | Path(_) | Wildcard | Continue { .. } => self.operands(&title, []),
            Unary { operand: only, .. }
            | Cast { value: only, .. }
            | Field { base: only, .. }
            | TupleField { base: only, .. }
            | Propagate(only)
            | Closure { body: only, .. }
            | Async(only)
            | Let { value: only, .. }
            | Loop { body: only, .. }
            | YieldFrom(only)
            | Await(only) => self.operands(&title, [only]),
            Repeat { value: first, count: second }
            | Binary { left: first, right: second, .. }
            | Assign { target: first, value: second, .. }
            | Index { base: first, index: second }
            | While { condition: first, body: second, .. }
            | For { source: first, body: second, .. }
            | With { generator: first, body: second, .. }
            | Try { body: first, handler: second, .. } => {
                self.operands(&title, [first, second]);
            }
            Break { value, .. } | Return(value) | Yield(value) => self.operands(&title, value),
            Range { start, end, .. } => self.operands(&title, [start].into_iter().chain(end)),
            Tuple(ref parts) | List(ref parts) => self.operands(&title, parts.iter().copied()),
            Call { callee: first, ref args } | MethodCall { receiver: first, ref args, .. } => {
                self.operands(&title, [first].iter().chain(args.iter()).copied());
            }
            Block { ref block, .. } => self.node(&title, |this| this.block(block)),
            Format(ref parts) => self.node(&title, |this| {
                for part in parts.iter() {
                    match part {
                        FormatPart::Text(text) => this.operands(&format!("{text:?}"), []),
                        FormatPart::Hole { value, spec } => {
                            this.operands(&hole(this.ast, spec), [*value])
                        }
                    }
                }
            }),
            Struct { ref fields, base, .. } => self.node(&title, |this| {
                for field in fields.iter() {
                    this.operands(&(this.name(field.name) + ":"), [field.value]);
                }
                this.clause("..", base);
            }),
            If { ref branches, otherwise } => self.node(&title, |this| {
                for branch in branches.iter() {
                    this.operands("when", [branch.condition, branch.body]);
                }
                this.clause("else", otherwise);
            }),
            Match { value, ref arms } => self.node(&title, |this| {
                this.expr(value);
                for arm in arms.iter() {
                    this.node(&(this.pattern(arm.pattern) + " =>"), |this| {
                        this.clause("if", arm.guard);
                        this.expr(arm.body);
                    });
                }
            }),
        }
    }

    /// An expression without its operands.
    fn title(&self, expr: ExprId) -> String {
        use ExprKind::*;
        let labelled = |word: &str, label: Option<Ident>| match label {
            Some(label) => format!("{word} {}", self.name(label)),
            None => word.to_owned(),
        };
        match self.ast[expr].kind {
            Error => "<error>".into(),
            Literal(ref value) => literal(value),
            Format(_) => "f-string".into(),
            Path(ref path) => self.path(path),
            Wildcard => "_".into(),
            Tuple(_) => "tuple".into(),
            List(_) => "list".into(),
            Repeat { .. } => "repeat".into(),
            Struct { ref path, .. } => format!("struct {}", self.path(path)),
            Unary { op, .. } => op.as_str().into(),
            Binary { op, .. } => op.as_str().into(),
            Assign { op, .. } => format!("{}=", op.map_or("", BinaryOp::as_str)),
            Range { inclusive, .. } => dots(inclusive).into(),
            Cast { ty, .. } => format!("as {}", self.ty(ty)),
            Call { .. } => "call".into(),
            MethodCall { method, ref generics, .. } => {
                format!(".{}{}()", self.name(method), angled(generics, |&ty| self.ty(ty)))
            }
            Field { name, .. } => format!(".{}", self.name(name)),
            TupleField { index, .. } => format!(".{index}"),
            Index { .. } => "index".into(),
            Propagate(_) => "?".into(),
            Closure { ref params, returns, .. } => {
                let params = commas(params, |param| self.typed(param.pattern, param.ty));
                format!("closure |{params}|{}", self.type_after(" -> ", returns))
            }
            Block { label, .. } => labelled("block", label),
            Async(_) => "async".into(),
            If { .. } => "if".into(),
            Let { pattern, .. } => format!("let {}", self.pattern(pattern)),
            Match { .. } => "match".into(),
            Loop { label, .. } => labelled("loop", label),
            While { label, .. } => labelled("while", label),
            For { label, is_await, pattern, .. } => {
                let word = if is_await { "for await" } else { "for" };
                format!("{} {}", labelled(word, label), self.pattern(pattern))
            }
            With { pattern, .. } => format!("with {}", self.pattern(pattern)),
            Try { pattern, .. } => format!("try, catch {}", self.pattern(pattern)),
            Break { label, .. } => labelled("break", label),
            Continue { label } => labelled("continue", label),
            Return(_) => "return".into(),
            Yield(_) => "yield".into(),
            YieldFrom(_) => "yield from".into(),
            Await(_) => "await".into(),
        }
    }

    /// An expression within a type or a pattern, where only arithmetic is spelled out.
    fn inline(&self, expr: ExprId) -> String {
        grow_stack(|| match self.ast[expr].kind {
            ExprKind::Binary { left, right, .. } => {
                format!("({} {} {})", self.inline(left), self.title(expr), self.inline(right))
            }
            ExprKind::Literal(_) | ExprKind::Path(_) | ExprKind::Error => self.title(expr),
            _ => format!("<{}>", self.title(expr)),
        })
    }

    fn pattern(&self, pattern: PatternId) -> String {
        grow_stack(|| match &self.ast[pattern].kind {
            PatternKind::Error => "<error>".into(),
            PatternKind::Wildcard => "_".into(),
            PatternKind::Binding { name, mutable, subpattern } => {
                let subpattern = subpattern.map(|inner| format!(" @ {}", self.pattern(inner)));
                format!(
                    "{}{}{}",
                    mut_prefix(*mutable),
                    self.name(*name),
                    subpattern.unwrap_or_default()
                )
            }
            PatternKind::Literal(value) => literal(value),
            PatternKind::Range { start, end, inclusive } => {
                let bound =
                    |bound: &Option<_>| bound.map(|expr| self.inline(expr)).unwrap_or_default();
                bound(start) + dots(*inclusive) + &bound(end)
            }
            PatternKind::Path(path) => self.path(path),
            PatternKind::Tuple(Elements { patterns, rest: None }) if patterns.len() == 1 => {
                format!("({},)", self.pattern(patterns[0]))
            }
            PatternKind::Tuple(elements) => self.elements(elements),
            PatternKind::Variant { path, elements } => self.path(path) + &self.elements(elements),
            PatternKind::Struct { path, fields, has_rest } => {
                let mut parts: Vec<_> = fields
                    .iter()
                    .map(|field| {
                        format!("{}: {}", self.name(field.name), self.pattern(field.pattern))
                    })
                    .collect();
                parts.extend(has_rest.then(|| "..".into()));
                format!("{} {{ {} }}", self.path(path), parts.join(", "))
            }
            PatternKind::Or(options) => {
                format!("or({})", commas(options, |&option| self.pattern(option)))
            }
        })
    }

    fn elements(&self, elements: &Elements) -> String {
        let mut parts: Vec<_> = elements.patterns.iter().map(|&part| self.pattern(part)).collect();
        if let Some(rest) = elements.rest {
            parts.insert(rest, "..".into());
        }
        format!("({})", parts.join(", "))
    }

    fn ty(&self, ty: TypeId) -> String {
        grow_stack(|| match &self.ast[ty].kind {
            TypeKind::Error => "<error>".into(),
            TypeKind::Infer => "_".into(),
            TypeKind::Never => "!".into(),
            TypeKind::Path(path) => self.path(path),
            TypeKind::Tuple(parts) => self.type_list(parts),
            TypeKind::Array { element, length } => {
                format!("[{}; {}]", self.ty(*element), self.inline(*length))
            }
            TypeKind::Function { params, returns } => {
                format!("fn{}{}", self.type_list(params), self.type_after(" -> ", *returns))
            }
        })
    }

    fn type_list(&self, types: &[TypeId]) -> String {
        format!("({})", commas(types, |&ty| self.ty(ty)))
    }

    fn type_after(&self, prefix: &str, ty: Option<TypeId>) -> String {
        ty.map(|ty| format!("{prefix}{}", self.ty(ty))).unwrap_or_default()
    }

    fn typed(&self, pattern: PatternId, ty: Option<TypeId>) -> String {
        self.pattern(pattern) + &self.type_after(": ", ty)
    }

    fn fields(&self, fields: &Fields) -> String {
        let named = |field: &Field| {
            format!("{}{}: {}", mut_prefix(field.mutable), self.name(field.name), self.ty(field.ty))
        };
        match fields {
            Fields::Unit => String::new(),
            Fields::Tuple(types) => self.type_list(types),
            Fields::Named(fields) => format!(" {{ {} }}", commas(fields, named)),
        }
    }

    fn path(&self, path: &Path) -> String {
        let segment = |segment: &Segment| {
            self.name(segment.ident) + &angled(&segment.generics, |&ty| self.ty(ty))
        };
        path.segments.iter().map(segment).collect::<Vec<_>>().join("::")
    }

    fn name(&self, ident: Ident) -> String {
        self.ast[ident.name].to_owned()
    }
}

fn commas<T>(parts: &[T], show: impl Fn(&T) -> String) -> String {
    parts.iter().map(show).collect::<Vec<_>>().join(", ")
}

fn angled<T>(parts: &[T], show: impl Fn(&T) -> String) -> String {
    if parts.is_empty() { String::new() } else { format!("<{}>", commas(parts, show)) }
}

fn dots(inclusive: bool) -> &'static str {
    if inclusive { "..=" } else { ".." }
}

fn mut_prefix(mutable: bool) -> &'static str {
    if mutable { "mut " } else { "" }
}

fn literal(literal: &Literal) -> String {
    match literal {
        Literal::Int { value, suffix } => format!("{value}{}", suffix.map_or("", Suffix::as_str)),
        Literal::Float { value, suffix } => {
            format!("{value:?}{}", suffix.map_or("", Suffix::as_str))
        }
        Literal::Bool(value) => value.to_string(),
        Literal::Char(value) => format!("{value:?}"),
        Literal::Str(text) => format!("{text:?}"),
    }
}

fn hole(ast: &Ast, spec: &FormatSpec) -> String {
    let count = |count| match count {
        Count::Fixed(number) => number.to_string(),
        Count::Named(ident) => format!("{}$", &ast[ident.name]),
    };
    let flag = |set, text| if set { text } else { "" };
    let parts = [
        spec.align.map(|align| format!("{:?}{}", spec.fill, align.as_str())).unwrap_or_default(),
        [flag(spec.plus_sign, "+"), flag(spec.alternate, "#"), flag(spec.zero_pad, "0")].concat(),
        spec.width.map(count).unwrap_or_default(),
        spec.precision.map(|precision| format!(".{}", count(precision))).unwrap_or_default(),
        spec.style.as_str().to_owned(),
    ];
    format!("hole {}", parts.concat()).trim_end().to_owned()
}
