//! The coro IR: SSA with block parameters, explicit reference counts, and suspends as terminators.
//!
//! # Control flow
//! Only a `jump` passes arguments. Every other terminator leads to blocks that have no other
//! predecessor, and whose parameters are what the terminator produces on that edge. So a fact about
//! an edge is a fact about a block, and errors, resumes and destruction are all ordinary edges.
//! The entry block has no predecessor.
//!
//! # Ownership
//! A value of type [`Type::Ref`] carries one count, which is consumed at most once on any path: by
//! a `release`, or by being passed where a `Ref` is declared (a parameter, a result, a `store`).
//! Anywhere else it is merely borrowed, even after it has been consumed, and whoever wrote the code
//! vouches that something keeps the object alive. Null may be consumed any number of times. A
//! value is *owned* wherever a consuming use still lies ahead.

#![forbid(unsafe_code)]

pub mod analysis;
mod body;
pub mod edit;
mod module;
mod op;
mod text;
mod verify;

pub use body::{Block, BlockData, Body, Inst, Slot, SlotData, Type, Value, ValueKind, Values, Var};
pub use coroj_runtime::{
    Builtin, Cleanup, Descriptor, Descriptors, FrameState, LiveField, Refs, Shape, ShapeKind, Word,
    abi,
};
pub use module::{
    CoroutineKind, Decl, FuncId, Module, Name, Protocol, ProtocolId, SigId, Signature, Site,
    SplitModule, Static, StaticId,
};
pub use op::{Access, Arith, Convert, Counted, FloatCmp, IntCmp, Limit, Op, Phase, Region, Staged};
pub use text::{ParseError, display_body, parse};
pub use verify::{Stage, VerifyError, verify, verify_function};
