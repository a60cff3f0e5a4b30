//! Makes a failing program small, by edits that keep the type of whatever they replace.
//!
//! An edit may still remove a declaration that is in use. The checker refuses such a program, so
//! it does not fail in the same way and the edit is dropped.

use crate::generate::{self, Node, Role};

/// A program that `still_fails`, and that no single edit makes shorter.
pub fn shrink(mut program: Node, mut still_fails: impl FnMut(&str) -> bool) -> Node {
    loop {
        let before = program.to_string().len();
        shrink_children(&mut program, &mut Vec::new(), &mut still_fails);
        if program.to_string().len() == before {
            return program;
        }
    }
}

/// Goes from last to first, so that uses are removed before their declarations.
fn shrink_children(
    program: &mut Node,
    path: &mut Vec<usize>,
    still_fails: &mut impl FnMut(&str) -> bool,
) {
    for index in (0..node_at(program, path).children.len()).rev() {
        for replacement in replacements(&node_at(program, path).children[index]) {
            let mut candidate = program.clone();
            node_at(&mut candidate, path).children.splice(index..=index, replacement);
            if still_fails(&candidate.to_string()) {
                *program = candidate;
                break;
            }
        }
        if index < node_at(program, path).children.len() {
            path.push(index);
            shrink_children(program, path, still_fails);
            path.pop();
        }
    }
}

fn node_at<'a>(root: &'a mut Node, path: &[usize]) -> &'a mut Node {
    path.iter().fold(root, |node, &index| &mut node.children[index])
}

/// What might stand in the place of `node`, shortest first.
fn replacements(node: &Node) -> Vec<Vec<Node>> {
    let mut found = Vec::new();
    match &node.role {
        Role::Statement => {
            found.push(Vec::new());
            for block in outermost(node, &Role::Block) {
                let statements = block.children.iter().filter(|line| line.role == Role::Statement);
                found.push(statements.cloned().collect());
            }
        }
        Role::Expression(ty) => {
            found.push(vec![generate::simplest(ty)]);
            found.extend(outermost(node, &node.role).into_iter().map(|inner| vec![inner.clone()]));
        }
        _ => return found,
    }
    let length = |nodes: &Vec<Node>| nodes.iter().map(|node| node.to_string().len()).sum::<usize>();
    found.retain(|nodes| length(nodes) < node.to_string().len());
    found.sort_by_cached_key(length);
    found
}

/// The descendants with this role that are not inside another.
fn outermost<'a>(node: &'a Node, role: &Role) -> Vec<&'a Node> {
    let search =
        |child: &'a Node| if child.role == *role { vec![child] } else { outermost(child, role) };
    node.children.iter().flat_map(search).collect()
}

#[test]
fn only_what_the_failure_needs_is_left() {
    let has_yield = |program: &str| program.contains("fn f_") && program.contains("    yield ");
    let program = (0..).map(generate::program).find(|program| has_yield(&program.to_string()));
    let shrunk = shrink(program.expect("some program has a generator"), has_yield).to_string();
    assert!(has_yield(&shrunk) && shrunk.lines().count() <= 4, "{shrunk}");
}
