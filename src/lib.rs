//! Coro.
