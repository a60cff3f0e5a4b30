//! The coroj command.
