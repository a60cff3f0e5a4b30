//! The prelude's functions that have no body, as far as generated programs reach them.

use std::mem;

use coroj_lang::tree::TyKind;

use super::coroutine::Step;
use super::frame::Frame;
use super::value::Value;
use super::{Exit, Flow, numbers, place};

impl<'p> Frame<'p> {
    /// `ty` is the type of the result.
    pub async fn intrinsic(&mut self, name: &str, args: &[Value<'p>], ty: &TyKind) -> Flow<'p> {
        if let Some(name) = name.strip_prefix("list_") {
            return Ok(on_list(name, args));
        }
        if let Some(name) = name.strip_prefix("fmt_") {
            return self.format(name, args);
        }
        let int = |position: usize| *args[position].int();
        let wrapped = |number| Value::Int(numbers::wrap(number, ty));
        Ok(match name {
            "panic" => return Err(Exit::error(args[0].text())),
            "fail_index" => place::check_index(int(0), args[1].index())?.into(),
            "check_range" => {
                assert!(0 <= int(0) && int(0) <= int(1) && int(1) <= int(2), "only `clone` slices");
                Value::unit()
            }
            "print_text" => {
                *self.machine.output.borrow_mut() += &(self.machine.text.take() + "\n");
                Value::unit()
            }

            "wrapping_add" => wrapped(int(0) + int(1)),
            "wrapping_sub" => wrapped(int(0) - int(1)),
            "wrapping_mul" => wrapped(int(0).wrapping_mul(int(1))),
            "rarely" => Value::unit(),
            "select" => args[if args[0].is_true() { 1 } else { 2 }].clone(),
            "min_value" => Value::Int(*numbers::range(ty).start()),
            "max_value" => Value::Int(*numbers::range(ty).end()),

            "str_len" => args[0].text().len().into(),
            "str_same_bytes" => (args[0].text() == args[1].text()).into(),
            "str_compare" => Value::Int(args[0].text().cmp(args[1].text()) as i128),

            "next" | "send" => match args[0].coroutine().resume(args.get(1).cloned())? {
                Step::Yielded(item) => Some(item).into(),
                _ => None.into(),
            },
            "done" => args[0].coroutine().is_done().into(),
            "result" => args[0].coroutine().result().into(),
            "close" => args[0].coroutine().close().map(|()| Value::unit())?,
            _ => return self.task_intrinsic(name, args).await,
        })
    }

    fn format(&self, name: &str, args: &[Value<'p>]) -> Flow<'p> {
        let text = &self.machine.text;
        let piece = match name {
            "begin" => {
                text.take();
                String::new()
            }
            "finish" => return Ok(Value::Str(text.take().into())),
            "str" => args[0].text().to_owned(),
            "quoted_str" => format!("{:?}", args[0].text()),
            "char" => char::from_u32(*args[0].int() as u32).expect("it is a `char`").to_string(),
            "int" | "uint" => args[0].int().to_string(),
            "float" => format!("{:?}", args[0].float()),
            _ => panic!("the reference evaluator has no intrinsic `__fmt_{name}`"),
        };
        self.machine.spend(piece.len())?;
        *text.borrow_mut() += &piece;
        Ok(Value::unit())
    }
}

/// A list has no spare capacity here: it grows when the prelude writes past its end.
fn on_list<'p>(name: &str, args: &[Value<'p>]) -> Value<'p> {
    let items = || args[0].shared().borrow_mut();
    let index = |position: usize| args[position].index();
    let put = |position: usize, item: Value<'p>| {
        let mut items = items();
        let length = items.len().max(position + 1);
        items.resize(length, Value::Vacant);
        items[position] = item;
    };
    match name {
        "len" | "capacity" => return items().len().into(),
        "holds_references" => return true.into(),
        "get" => return items()[index(1)].clone(),
        "take" => return mem::take(&mut items()[index(1)]),
        "put" => put(index(1), args[2].clone()),
        "set_len" => items().resize(index(1), Value::Vacant),
        "swap" => items().swap(index(1), index(2)),
        "reserve" => {}
        "move" => {
            let moved: Vec<_> = items()[index(1)..][..index(3)].iter_mut().map(mem::take).collect();
            (index(2)..).zip(moved).for_each(|(position, item)| put(position, item));
        }
        "append_copies" => {
            let copies = args[1].with_parts(|source| source[index(2)..][..index(3)].to_vec());
            items().extend(copies);
        }
        "move_tail" => *args[2].shared().borrow_mut() = items().split_off(index(1)),
        _ => panic!("the reference evaluator has no intrinsic `__list_{name}`"),
    }
    Value::unit()
}
