//! Values. Rust's own counts decide when a last handle goes, and a `Vec` drops its contents as the
//! language says: first to last, depth first.

use std::cell::RefCell;
use std::rc::Rc;

use coroj_lang::tree::FuncId;

use super::coroutine::Coroutine;
use super::tasks::Task;

/// A variable, which closures may share.
pub type Variable<'p> = Rc<RefCell<Value<'p>>>;
pub type Shared<'p> = Rc<RefCell<Vec<Value<'p>>>>;

#[derive(Clone, Default)]
pub enum Value<'p> {
    /// In a variable before its assignment, or in a list after `__list_take`.
    #[default]
    Vacant,
    /// An integer of any type, a `bool` or a `char`.
    Int(i128),
    Float(f64),
    Str(Rc<str>),
    /// A tuple, array, plain struct or enum value, with its variant. It is copied when written.
    Record(u32, Rc<Vec<Value<'p>>>),
    /// A list or a shared struct.
    Shared(Shared<'p>),
    Function(FuncId, Rc<Vec<Variable<'p>>>),
    Coroutine(Rc<Coroutine<'p>>),
    Task(Rc<Task<'p>>),
}

macro_rules! accessors {
    ($($name:ident: $variant:ident -> $ty:ty;)*) => {$(
        pub fn $name(&self) -> &$ty {
            let Value::$variant(inner) = self else {
                panic!(concat!("expected a value of kind ", stringify!($variant)))
            };
            inner
        }
    )*};
}

impl<'p> Value<'p> {
    accessors! {
        int: Int -> i128;
        float: Float -> f64;
        text: Str -> str;
        shared: Shared -> Shared<'p>;
        coroutine: Coroutine -> Rc<Coroutine<'p>>;
        task: Task -> Rc<Task<'p>>;
    }

    pub fn unit() -> Self {
        Value::Record(0, Rc::default())
    }

    pub fn is_true(&self) -> bool {
        *self.int() != 0
    }

    /// For an index that the prelude has checked.
    pub fn index(&self) -> usize {
        usize::try_from(*self.int()).expect("an unchecked index is not negative")
    }

    pub fn variant(&self) -> u32 {
        if let Value::Record(variant, _) = self { *variant } else { 0 }
    }

    /// Its fields or items.
    pub fn with_parts<T>(&self, read: impl FnOnce(&[Value<'p>]) -> T) -> T {
        match self {
            Value::Record(_, parts) => read(parts),
            _ => read(&self.shared().borrow()),
        }
    }

    pub fn part(&self, position: u32) -> Value<'p> {
        self.with_parts(|parts| parts[position as usize].clone())
    }
}

impl From<bool> for Value<'_> {
    fn from(truth: bool) -> Self {
        Value::Int(truth.into())
    }
}

impl From<usize> for Value<'_> {
    fn from(number: usize) -> Self {
        Value::Int(number as i128)
    }
}

impl<'p> From<Option<Value<'p>>> for Value<'p> {
    fn from(option: Option<Value<'p>>) -> Self {
        Value::Record(option.is_some().into(), Rc::new(option.into_iter().collect()))
    }
}
