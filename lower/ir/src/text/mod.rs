//! The text form, which `docs/ir.md` describes.

mod names;
mod ops;
mod print;

pub use print::display_body;
pub(crate) use print::{BodyPrinter, type_list};
