//! Coro source text to a syntax tree.
