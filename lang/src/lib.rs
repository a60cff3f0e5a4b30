//! Names, types and instances of a Coro program.
