//! What a case file cannot show: the parser on bad text, and bodies that no text spells.

use std::fs;

use coroj_filetests::{case_files, input, reprinted};
use coroj_ir::{
    Block, Body, FuncId, Inst, Op, Slot, Stage, Type, Value, ValueKind, display_body, parse,
    verify, verify_function,
};

#[track_caller]
fn rejects(text: &str, error: &str) {
    assert_eq!(parse(text).expect_err("it should not parse").to_string(), error);
}

#[track_caller]
fn rejects_inst(inst: &str, error: &str) {
    rejects(&format!("func f() {{\nstart:\n{inst}\n}}"), error);
}

#[test]
fn references_must_exist() {
    rejects_inst("return %x", "3:8: there is no value `%x`");
    rejects_inst("jump away", "3:6: there is no block `away`");
    rejects_inst("call g()", "3:6: there is no function `g`");
    rejects_inst("builtin g()", "3:9: there is no builtin `g`");
    rejects_inst("dispatch g(0)", "3:10: there is no signature `g`");
    rejects_inst("delegate g, null", "3:10: there is no protocol `g`");
    rejects_inst("return $s", "3:8: there is no slot `$s`");
    rejects_inst("return &s", "3:8: there is no static `&s`");
    rejects_inst("set #v, 0", "3:5: there is no variable `#v`");
    rejects_inst("alloc 24", "3:1: there is no shape 3");
    rejects_inst("frobnicate", "3:1: there is no operation `frobnicate`");
    rejects("static &s = object 32", "1:20: there is no shape 4");
    rejects("func f()\ncode 24 = f", "2:6: there is no shape 3");
    rejects("shape 3 = suspended returned 4 cleanup code size 8", "1:21: there is no shape 4");
    rejects("entry main", "1:7: there is no function `main`");
}

#[test]
fn names_are_defined_once() {
    rejects("func f()\nfunc \"f\"()", "2:6: `\"f\"` is already defined");
    rejects("protocol p = future\nprotocol p = stream", "2:10: `p` is already defined");
    rejects("func f()\nentry f\nentry f", "3:1: `entry` is already defined");
    rejects("func f()\ncode 0 = f\ncode 0 = f", "3:6: `0` is already defined");
    rejects_inst("return\nstart:\nreturn", "4:1: `start` is already defined");
    rejects_inst("%x: i8, %x: i64 = return", "3:9: `%x` is already defined");
}

#[test]
fn bad_syntax_is_located() {
    rejects("static &s = text \"é\" é", "1:22: unexpected character");
    rejects("static &s = text \"open\nentry \"f\"", "1:18: the string is not closed");
    rejects("static &s = text \"\\q\"", "1:18: unknown escape");
    rejects("static &s = zeroed -1", "1:20: `-1` is not a number that fits here");
    rejects("shape 4 = record size 8", "1:7: expected `3`, found `4`");
    rejects("func f(i64 i64)", "1:12: expected `,` or `)`, found `i64`");
    rejects("func f() {\n}", "2:1: expected a block, found `}`");
    rejects("func f() {\na:\nreturn", "3:7: expected a block or `}`, found the end of the text");
    rejects_inst("", "2:1: the block is empty");
    rejects_inst("return 256:i8", "3:8: `256` is not of type i8");
    rejects_inst("return 1.5:i64", "3:8: `1.5` is not of type i64");
    rejects_inst("return 1,", "3:10: expected a value, found the end of the line");
}

#[test]
fn long_and_deep_text_needs_little_stack() {
    let long = "é\\n".repeat(200_000);
    let module = parse(&format!("; {long}\nstatic &s = text \"{long}\"")).unwrap();
    assert_eq!(module.statics.len(), 1);
    let deep = format!("shape 3 = record size 8 refs {}", "[0 repeat 1 stride 8 ".repeat(100_000));
    assert_eq!(parse(&deep).unwrap_err().message, "arrays are nested too deeply");
}

/// Each case, with each line left out in turn and each word replaced by another from the case.
#[test]
fn damaged_text_is_rejected_or_survives_verifying_and_printing() {
    let mut accepted = 0;
    for (_, path) in case_files().iter().filter(|(name, _)| name.starts_with("text")) {
        let case = fs::read_to_string(path).unwrap();
        for separator in ['\n', ' '] {
            let parts: Vec<&str> = input(&case).split_inclusive(separator).collect();
            for index in 0..parts.len() {
                let other =
                    if separator == ' ' { parts[(index * 7 + 3) % parts.len()] } else { "" };
                let text = parts[..index].concat() + other + &parts[index + 1..].concat();
                let Ok(module) = parse(&text) else { continue };
                let again = parse(&reprinted(&module).unwrap()).unwrap();
                for stage in [Stage::Coroutines, Stage::Split] {
                    assert_eq!(
                        verify(&module, stage).is_ok(),
                        verify(&again, stage).is_ok(),
                        "{text}"
                    );
                }
                accepted += 1;
            }
        }
    }
    assert!(accepted > 100, "only {accepted} got past the parser");
}

#[test]
fn functions_that_share_a_name_are_told_apart() {
    let mut module =
        parse("func f()\nfunc g()\nfunc f.1()\ncode 0 = f\ncode 1 = g\ncode 2 = f.1").unwrap();
    module.decls[FuncId::from_u32(1)].name = "f".into();
    assert!(reprinted(&module).unwrap().starts_with("code 0 = f\ncode 1 = f.1.1\ncode 2 = f.1\n"));
}

#[test]
fn one_function_has_its_protocol_in_place() {
    let module = parse("protocol p = future returns(i8)\nfunc f() -> ref coroutine p").unwrap();
    let text = module.display_function(FuncId::from_u32(0)).to_string();
    assert_eq!(text, "func f() -> ref coroutine future returns(i8)\n");
}

/// Damages the body of a valid function, which is taken out of its module. `damage` also gets the
/// parameter.
#[track_caller]
fn broken(damage: impl FnOnce(&mut Body, Value), line: &str, message: &str) {
    let mut module = parse("func f(i64) -> i64 {\nstart(%x: i64):\nreturn %x\n}").unwrap();
    let func = FuncId::from_u32(0);
    let mut body = std::mem::take(&mut module.bodies[func]);
    let param = body.blocks[body.entry()].params[0];
    damage(&mut body, param);
    let error = verify_function(&module, func, &body, Stage::Coroutines).unwrap_err();
    assert_eq!(error.message, message);
    let text = display_body(&module, func, &body).to_string();
    assert!(text.lines().any(|printed| printed.trim() == line), "{text}");
}

fn term(body: &mut Body) -> &mut Inst {
    &mut body.blocks[Block::from_u32(0)].term
}

#[test]
fn an_alias_is_shown_and_rejected() {
    let alias = |body: &mut Body, param| {
        let one = body.constant(Type::I64, 1);
        body.replace(param, one);
    };
    broken(alias, "return alias(1)", "an argument is an unresolved alias");
}

#[test]
fn dangling_references_are_shown_and_rejected() {
    broken(|body, _| *body = Body::default(), "func f(i64) -> i64", "the body has no blocks");
    broken(
        |body, _| term(body).targets.push(Block::from_u32(9)),
        "return %x.0 [?b9]",
        "a target does not exist",
    );
    broken(
        |body, _| term(body).args[0] = Value::from_u32(9),
        "return ?v9",
        "an argument does not exist",
    );
    broken(
        |body, _| term(body).args[0] = body.add_value(Type::I64),
        "return ?v1",
        "?v1 is not defined in any reachable block",
    );
    broken(
        |body, _| term(body).args[0] = body.intern(Type::Ptr, ValueKind::Slot(Slot::from_u32(9))),
        "return ?slot9",
        "a slot does not exist",
    );
    broken(
        |body, _| term(body).op = Op::TailCall(FuncId::from_u32(9)),
        "tail_call ?fn9(%x.0)",
        "it refers to something that does not exist",
    );
}

#[test]
fn misused_constants_are_shown_and_rejected() {
    let counted = |body: &mut Body, _| {
        let null = body.constant(Type::Ptr, 0);
        body.set_ty(null, Type::Ref);
        term(body).args[0] = null;
    };
    broken(counted, "return null:ref", "a constant is a `ptr`, never a `ref`");
    let defined = |body: &mut Body, _| {
        let (entry, one) = (body.entry(), body.constant(Type::I64, 1));
        body.blocks[entry].params[0] = one;
    };
    broken(defined, "b0(1: i64):", "1 has a definition but is not computed");
}

#[test]
fn the_example_in_the_reference_is_valid_and_as_printed() {
    let page = include_str!("../../../docs/ir.md");
    let example = page.split("```").nth(1).unwrap().strip_prefix("text\n").unwrap();
    let module = parse(example).unwrap();
    assert_eq!(verify(&module, Stage::Coroutines), Ok(()));
    assert_eq!(module.to_string(), example);
}
