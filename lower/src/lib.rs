//! Lowers typed Coro to the coro IR and orders the passes.
