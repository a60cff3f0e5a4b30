//! The outline, and parsing its items one at a time.

use coroj_parser::ast::{Block, Stmt, StmtKind};
use coroj_parser::{Ast, Sources, dump, outline, parse_item};

const LIBRARY: &str = r#"
// A brace in a comment: {
fn print<T>(value: T);
async fn tricky(a: [u8; 2]) -> str { 'a: loop { break 'a '}'; } f"{"}"}{{" /* } */ }
const ORIGIN: Point = Point { x: 0 };
struct Pair(int, int);
enum Option<T> { None, Some(T) }
impl<K, V> Map<K, List<V>> {
    const LIMIT: int = 1;
    fn len(self) -> int;
    fn keys(self) yields K { for (k, _) in self { yield k; } }
}
impl<T> [T; 2] {}
"#;

#[test]
fn each_outlined_item_parses_alone() {
    let (mut ast, mut sources) = (Ast::new(), Sources::new());
    let file = sources.add("library.coro", LIBRARY);
    let items = outline(file, LIBRARY);
    let mut report = String::new();
    for entry in items.iter().flat_map(|item| [item].into_iter().chain(&item.members)) {
        let kind = StmtKind::Item(parse_item(&mut ast, &sources, entry.span).unwrap());
        let block = Block { stmts: [Stmt { kind, span: entry.span }].into(), tail: None };
        report += &format!("# {:?} {}\n{}", entry.kind, entry.name, dump(&ast, &block));
    }
    insta::assert_snapshot!(report);
}

#[test]
fn a_faulty_item_gives_errors_at_their_place_in_the_file() {
    let text = "fn good() {}\nfn bad() { 1 + }";
    let mut sources = Sources::new();
    let file = sources.add("library.coro", text);
    let errors = parse_item(&mut Ast::new(), &sources, outline(file, text)[1].span).unwrap_err();
    let location = sources.location(errors[0].span);
    assert_eq!((location.line, location.column), (2, 16));
}
