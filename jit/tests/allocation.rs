//! Small objects, frames among them, come from free lists that the code itself pops and pushes.

use coroj_ir::{SplitModule, abi};
use coroj_jit::{Listing, Options};

/// Whether making and freeing an object of this size calls the runtime outside cold blocks.
fn calls_the_runtime(size: u32) -> bool {
    let ir = format!(
        "shape 3 = record size {size}
        func make() -> ref {{
        start:
            %object: ref = alloc 24
            return %object
        }}
        func discard(ptr) {{
        start(%object: ptr):
            free {size}, %object
            return
        }}"
    );
    let module = SplitModule::new(coroj_ir::parse(&ir).unwrap());
    let options = Options { optimize: true, verify: true, check_heap: false };
    let clif = coroj_jit::listing(&module, &Default::default(), options, Listing::Clif).unwrap();
    let is_hot = |block: &&str| block.lines().next().is_some_and(|header| !header.contains("cold"));
    let (function, _stubs) = clif.split_once("; <trampoline>").unwrap();
    function.split("\nblock").skip(1).filter(is_hot).any(|block| block.contains("call"))
}

#[test]
fn only_large_objects_need_a_call() {
    assert!(!calls_the_runtime(16));
    assert!(!calls_the_runtime(abi::MAX_SMALL_SIZE));
    assert!(calls_the_runtime(abi::MAX_SMALL_SIZE + 8));
}
