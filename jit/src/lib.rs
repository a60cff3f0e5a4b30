//! Compiles split coro IR to machine code with Cranelift.
