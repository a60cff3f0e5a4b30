//! Splits coro IR coroutines into plain functions.
