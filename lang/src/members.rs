//! Methods, associated functions and associated constants: what `impl` adds to a type.
//!
//! Several `impl`s may fit a type. The user's come before the prelude's, and then the one with
//! the fewest generic parameters wins, so `impl List<int>` refines `impl<T> List<T>`.

use coroj_parser::ast::{self, Ident, Name, TypeKind};

use crate::checker::Checker;
use crate::items::{DefId, Impl, ImplId, ScopeId};
use crate::prelude::{Family, is_hidden};
use crate::report::foreign_name_hint;
use crate::signatures::Env;
use crate::tree::CoroutineKind::{Future, Gen};
use crate::types::{Head, Type};

/// The head under which the members of `impl<T> T` are filed.
const EVERY_TYPE: Head = Head::Param(0);

/// A member, with the type arguments of its `impl`.
pub type Member = (DefId, Vec<Type>);

impl Checker {
    pub fn new_impl(&mut self, scope: ScopeId, block: &ast::Impl) -> ImplId {
        self.positions(block.generics.iter().copied());
        let params = self.types.params(block.generics.len());
        let is_family = matches!(&self.ast[block.target].kind, TypeKind::Path(path)
            if Family::named(&self.ast[path.segments[0].ident.name]).is_some());
        let target = if is_family && scope == ScopeId::PRELUDE {
            params[0]
        } else {
            self.written_type(
                &Env::new(scope).with_generics(&block.generics, &params),
                block.target,
            )
        };
        self.items.impls.push(Impl { generics: block.generics.clone(), target })
    }

    pub fn declare_members(&mut self, scope: ScopeId, block: &ast::Impl) {
        let owner = self.new_impl(scope, block);
        let target = self.items.impls[owner].target;
        let head = match self.types.head(target) {
            // What an `impl` of an unknown type adds is found on any type, which spares each use
            // a second error.
            Head::Param(_) | Head::Error => EVERY_TYPE,
            head => head,
        };
        for &item in block.items.iter() {
            let Some(def) = self.new_def(scope, item, Some(owner)) else { continue };
            let name = self.items.defs[def].name;
            let key = (head, name.name);
            let mut rivals = self.items.members.get(&key).into_iter().flatten();
            match rivals
                .find(|&&rival| self.impl_of(rival).target == target && target != Type::ERROR)
            {
                Some(&first) => self.defined_twice(name, self.items.defs[first].name.span),
                None => self.items.members.entry(key).or_default().push(def),
            }
        }
    }

    fn impl_of(&self, member: DefId) -> &Impl {
        &self.items.impls[self.items.defs[member].owner.expect("a member is in an impl")]
    }

    /// The member of `ty` that code in `scope` means by `name`. The head of `ty` must be known.
    pub fn find_member(&mut self, scope: ScopeId, ty: Type, name: Name) -> Option<Member> {
        let head = self.types.head(ty);
        if !self.items.in_prelude(scope) {
            for head in [head, EVERY_TYPE] {
                let candidates = self.items.members.get(&(head, name)).cloned().unwrap_or_default();
                if let Some(member) = self.choose_member(candidates, ty) {
                    return Some(member);
                }
            }
        }
        if !self.may_name(scope, name) {
            return None;
        }
        let candidates = self.prelude_members(head, name);
        self.choose_member(candidates, ty)
    }

    fn choose_member(&mut self, mut candidates: Vec<DefId>, ty: Type) -> Option<Member> {
        if candidates.len() > 1 {
            candidates.retain(|&def| {
                let (target, _) = self.fresh_target(def);
                self.types.could_unify(target, ty)
            });
            candidates.sort_by_key(|&def| self.impl_of(def).generics.len());
            if candidates.len() > 1 {
                // Otherwise the order of the `impl`s would decide the type of a literal.
                self.types.settle_numbers(ty);
            }
        }
        candidates.into_iter().find_map(|def| {
            let (target, arguments) = self.fresh_target(def);
            self.types.unify(target, ty).then_some((def, arguments))
        })
    }

    /// The type of the `impl` that holds `member`, with new variables for its parameters.
    fn fresh_target(&mut self, member: DefId) -> (Type, Vec<Type>) {
        let Impl { generics, target } = self.impl_of(member);
        let target = *target;
        let arguments = self.types.fresh_list(generics.len());
        (self.types.substitute(target, &arguments), arguments)
    }

    /// Reports that `ty` has no `what` called `name`; `others` are further names it does have.
    pub fn no_such_member(&mut self, ty: Type, name: Ident, what: &str, others: &[Name]) {
        let head = self.types.head(ty);
        let shown = self.show(ty);
        let text = self.ast[name.name].to_owned();
        let mut namesakes = self.items.members.get(&(head, name.name)).cloned().unwrap_or_default();
        if !is_hidden(&text) {
            namesakes.extend(self.prelude_members(head, name.name));
        }
        let hint = if let Some(&def) = namesakes.first() {
            format!("`{text}` is defined for `{}`", self.show(self.impl_of(def).target))
        } else {
            self.outline_prelude();
            let own = self.items.members.keys().filter(|key| key.0 == head).map(|key| key.1);
            let names = own.chain(others.iter().copied()).map(|name| &self.ast[name]);
            self.did_you_mean(&text, names.chain(self.prelude_member_names(head)))
                .or_else(|| self.conversion_hint(ty, name.name))
                .or_else(|| foreign_name_hint(&text))
                .unwrap_or_else(|| format!("define it in `impl {shown} {{ ... }}`"))
        };
        self.error(name.span, format!("`{shown}` has no {what} `{text}`"), hint);
    }

    /// How to get from `ty` to a type that does have the member `name`.
    fn conversion_hint(&mut self, ty: Type, name: Name) -> Option<String> {
        let head = self.types.head(ty);
        let library_name = self.prelude_name(head);
        let hint = match head {
            Head::Coroutine(Future) => "`await` it first, as in `(await f()).method()`",
            _ if matches!(library_name, Some("Option" | "Result")) => {
                "take the value out first, with `match`, `?` or `unwrap()`"
            }
            Head::List | Head::Array(_)
                if !self.prelude_members(Head::Coroutine(Gen), name).is_empty() =>
            {
                "call `iter()` first, to get a generator"
            }
            _ => return None,
        };
        Some(hint.into())
    }
}
