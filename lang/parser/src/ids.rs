//! Index types for the front end's tables.

/// Declares `u32` indexes that print with a prefix. The caller must depend on `cranelift_entity`.
#[macro_export]
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $prefix:literal,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        ::cranelift_entity::entity_impl!($name, $prefix);
    )*};
}
