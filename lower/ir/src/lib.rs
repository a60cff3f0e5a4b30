//! The coro IR: data, text form, verifier and analyses.
