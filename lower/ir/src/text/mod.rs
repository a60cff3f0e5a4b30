//! The text form, which `docs/ir.md` describes. Printing, parsing and printing again gives the
//! same text.

mod names;
mod ops;
mod parse;
mod parse_body;
mod print;
mod tokens;

pub use parse::parse;
pub use print::display_body;
pub(crate) use print::{BodyPrinter, type_list};
pub use tokens::ParseError;
