//! Optimisation passes over the coro IR.
