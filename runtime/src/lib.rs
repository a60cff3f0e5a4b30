//! What compiled Coro programs call: heap, scheduler, strings and collections.
