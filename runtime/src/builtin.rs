//! Rust functions that generated code can call, each declared once with its signature.

use crate::context::Context;
use crate::error::Error;
use crate::object::Object;

/// How a value travels between generated code and a builtin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// Any integer or address, zero-extended to 64 bits.
    Int,
    F32,
    F64,
    /// A counted reference whose count travels with it.
    Owned,
}

/// A C function that takes the context and then `params`.
#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    pub address: *const (),
    pub params: &'static [Word],
    pub result: Option<Word>,
    /// Whether it sets the context's `RAISED` word, to an error or to zero.
    pub can_fail: bool,
    /// Whether it may release objects or run script code.
    pub reenters: bool,
}

// SAFETY: `address` is that of a function, which any thread may read.
unsafe impl Sync for Builtin {}

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Builtin {}

impl std::hash::Hash for Builtin {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl Builtin {
    pub fn find(name: &str) -> Option<&'static Builtin> {
        use crate::{cycles, destroy, error, heap, library, list, tasks, text};
        let core = [
            error::BUILTINS,
            destroy::BUILTINS,
            heap::BUILTINS,
            text::BUILTINS,
            list::BUILTINS,
            cycles::BUILTINS,
        ];
        let tables = core.iter().chain(tasks::TABLES).chain(library::TABLES);
        tables.copied().flatten().find(|builtin| builtin.name == name)
    }

    /// A builtin that the compiler itself relies on.
    pub fn named(name: &str) -> &'static Builtin {
        Self::find(name).unwrap_or_else(|| panic!("the runtime has no builtin `{name}`"))
    }
}

/// Defines a module's builtins, and its table `BUILTINS`.
///
/// Each is an ordinary function whose parameters are [`Param`]s and whose result is a [`Return`].
/// Write `@reentrant fn` for one that may release objects or run script code. None may panic.
macro_rules! builtins {
    ($(
        $(#[$doc:meta])*
        $(@$mark:ident)? fn $name:ident($cx:ident $(, $arg:ident: $ty:ty)* $(,)?) $(-> $ret:ty)? $body:block
    )*) => {
        $(
            $(#[$doc])*
            #[inline(always)]
            fn $name($cx: &mut $crate::context::Context $(, $arg: $ty)*) $(-> $ret)? $body
        )*

        pub(crate) static BUILTINS: &[$crate::Builtin] = &[$({
            use $crate::builtin::Return;
            type Output = builtins!(@result $($ret)?);
            unsafe extern "C" fn entry(
                context: *mut $crate::context::Context
                $(, $arg: <$ty as $crate::builtin::Param>::Raw)*
            ) -> <Output as Return>::Raw {
                // SAFETY: generated code passes its own context, which nothing else is using, and
                // arguments of the declared types, which it keeps alive during the call.
                let (context, $($arg,)*) = unsafe { (&mut *context, $(<$ty as $crate::builtin::Param>::from_raw($arg),)*) };
                let output: Output = $name(context $(, $arg)*);
                output.into_raw(context)
            }
            $crate::Builtin {
                name: stringify!($name),
                address: entry as *const (),
                params: &[$(<$ty as $crate::builtin::Param>::WORD),*],
                result: <Output as Return>::WORD,
                can_fail: <Output as Return>::CAN_FAIL,
                reenters: builtins!(@reenters $($mark)?),
            }
        }),*];
    };
    (@result) => { () };
    (@result $ret:ty) => { $ret };
    (@reenters) => { false };
    (@reenters reentrant) => { true };
}

pub(crate) trait Param: Sized {
    type Raw;
    const WORD: Word;

    /// # Safety
    /// `raw` is a valid value of this type, which stays alive while the result is used.
    unsafe fn from_raw(raw: Self::Raw) -> Self;
}

pub(crate) trait Return {
    type Raw: Default;
    const WORD: Option<Word>;
    const CAN_FAIL: bool = false;

    fn into_raw(self, cx: &mut Context) -> Self::Raw;
}

/// A reference together with one count.
pub(crate) struct Owned(pub Object);

macro_rules! scalar {
    ($($ty:ty: $raw:ty, $word:ident, $from:expr;)*) => {$(
        impl Param for $ty {
            type Raw = $raw;
            const WORD: Word = Word::$word;

            unsafe fn from_raw(raw: $raw) -> Self {
                $from(raw)
            }
        }

        impl Return for $ty {
            type Raw = $raw;
            const WORD: Option<Word> = Some(Word::$word);

            fn into_raw(self, _: &mut Context) -> $raw {
                self as $raw
            }
        }
    )*};
}

scalar! {
    i64: i64, Int, std::convert::identity;
    u64: u64, Int, std::convert::identity;
    f32: f32, F32, std::convert::identity;
    f64: f64, F64, std::convert::identity;
    bool: u64, Int, |raw| raw != 0;
    char: u64, Int, |raw| char::from_u32(raw as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
}

impl Param for *mut u8 {
    type Raw = *mut u8;
    const WORD: Word = Word::Int;

    unsafe fn from_raw(raw: *mut u8) -> Self {
        raw
    }
}

impl Return for *mut u8 {
    type Raw = *mut u8;
    const WORD: Option<Word> = Some(Word::Int);

    fn into_raw(self, _: &mut Context) -> *mut u8 {
        self
    }
}

impl Param for Object {
    type Raw = Object;
    const WORD: Word = Word::Int;

    unsafe fn from_raw(raw: Object) -> Self {
        raw
    }
}

impl Param for Owned {
    type Raw = Object;
    const WORD: Word = Word::Owned;

    unsafe fn from_raw(raw: Object) -> Self {
        Owned(raw)
    }
}

impl Return for Owned {
    type Raw = *mut u8;
    const WORD: Option<Word> = Some(Word::Owned);

    fn into_raw(self, _: &mut Context) -> *mut u8 {
        self.0.address()
    }
}

impl Return for () {
    type Raw = ();
    const WORD: Option<Word> = None;

    fn into_raw(self, _: &mut Context) {}
}

impl<T: Return> Return for Result<T, Error> {
    type Raw = T::Raw;
    const WORD: Option<Word> = T::WORD;
    const CAN_FAIL: bool = true;

    #[inline(always)]
    fn into_raw(self, cx: &mut Context) -> T::Raw {
        let (raw, raised) = match self {
            Ok(value) => (value.into_raw(cx), 0),
            Err(error) => (T::Raw::default(), error.into_word()),
        };
        cx.raised = raised;
        raw
    }
}
