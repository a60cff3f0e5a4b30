//! Frame layout for coro IR coroutines.
