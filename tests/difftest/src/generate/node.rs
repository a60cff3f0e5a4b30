//! A generated program: its text, with just enough structure to shrink it.

use std::fmt;

use super::types::Ty;

#[derive(Clone, Debug)]
pub struct Node {
    pub role: Role,
    pub children: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Text(String),
    /// Its children, one after another.
    Group,
    /// A statement or an item, which its parent can do without.
    Statement,
    Expression(Ty),
    /// Its children in braces, each on a line.
    Block,
}

impl Node {
    pub fn new(role: Role, children: Vec<Node>) -> Node {
        Node { role, children }
    }

    pub fn text(text: impl ToString) -> Node {
        Node::new(Role::Text(text.to_string()), Vec::new())
    }

    fn write(&self, f: &mut fmt::Formatter, indent: usize) -> fmt::Result {
        match &self.role {
            Role::Text(text) => f.write_str(text),
            Role::Block if self.children.iter().any(|child| child.role == Role::Statement) => {
                f.write_str("{")?;
                for child in &self.children {
                    write!(f, "\n{:1$}", "", indent + 4)?;
                    child.write(f, indent + 4)?;
                }
                write!(f, "\n{:indent$}}}", "")
            }
            Role::Block => {
                f.write_str("{ ")?;
                self.children.iter().try_for_each(|child| child.write(f, indent))?;
                f.write_str(" }")
            }
            _ => self.children.iter().try_for_each(|child| child.write(f, indent)),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.write(f, 0)
    }
}
