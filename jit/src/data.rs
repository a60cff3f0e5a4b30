//! The first content of each instance's literals and globals.

use coroj_ir::{Module, Static, StaticId, abi};
use cranelift_entity::PrimaryMap;

use crate::Error;

pub struct Data {
    pub bytes: Vec<u8>,
    /// From the context pointer.
    pub offsets: PrimaryMap<StaticId, i32>,
}

/// Keeps every address within a 32-bit offset of the context.
const MAX_SIZE: usize = 1 << 30;

impl Data {
    pub fn lay_out(module: &Module) -> Result<Self, Error> {
        let mut data = Self { bytes: Vec::new(), offsets: PrimaryMap::new() };
        for item in module.statics.values() {
            data.offsets.push(abi::context::DATA + data.bytes.len() as i32);
            match item {
                Static::Text(text) => data.bytes.extend(coroj_runtime::literal_bytes(text)),
                Static::Bytes(bytes) => data.bytes.extend(bytes),
                Static::Object(state) => data.bytes.extend(abi::new_header(*state).to_ne_bytes()),
                Static::Zeroed(size) => data.bytes.resize(data.bytes.len() + *size as usize, 0),
            }
            data.bytes.resize(data.bytes.len().next_multiple_of(8), 0);
            if data.bytes.len() > MAX_SIZE {
                return Err(Error::from(
                    "the program's literals and top-level variables take more than 1 GiB",
                ));
            }
        }
        Ok(data)
    }
}
