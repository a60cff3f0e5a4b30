//! Passes run by name on IR text, for those who work on the compiler or write a front end.

use std::fmt;

use coroj_lower::PassError;

use crate::Source;

/// The IR does not parse or is not valid, or the passes cannot be run as they were named.
#[derive(Debug)]
pub struct IrError(String);

impl fmt::Display for IrError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for IrError {}

/// Runs some of [`PASSES`](crate::PASSES) on a module of the coro IR, and gives the result as text.
/// With no passes it only verifies the module. The IR itself is never run.
///
/// ```
/// let ir = "func six() -> i64 {\nb0:\n    %0: i64 = mul 2, 3\n    return %0\n}\n";
/// let folded = coroj::run_passes(&coroj::Source::new("six.ir", ir), &["constants"])?;
/// assert_eq!(folded, "func six() -> i64 {\nb0:\n    return 6\n}\n");
/// # Ok::<(), coroj::IrError>(())
/// ```
pub fn run_passes(ir: &Source, passes: &[impl AsRef<str>]) -> Result<String, IrError> {
    let mut module =
        coroj_ir::parse(&ir.text).map_err(|error| IrError(format!("{}:{error}", ir.name)))?;
    coroj_lower::run_passes(&mut module, passes).map_err(|error| match error {
        PassError::Unknown(_) | PassError::Misplaced(..) => IrError(error.to_string()),
        _ => IrError(format!("{}: {error}", ir.name)),
    })
}
