//! The functions on floats that have no machine instruction.

builtins! {
    fn round(_cx, x: f64) -> f64 { x.round() }
    fn trunc(_cx, x: f64) -> f64 { x.trunc() }
    fn signum(_cx, x: f64) -> f64 { x.signum() }
    fn sin(_cx, x: f64) -> f64 { x.sin() }
    fn cos(_cx, x: f64) -> f64 { x.cos() }
    fn tan(_cx, x: f64) -> f64 { x.tan() }
    fn asin(_cx, x: f64) -> f64 { x.asin() }
    fn acos(_cx, x: f64) -> f64 { x.acos() }
    fn atan(_cx, x: f64) -> f64 { x.atan() }
    fn exp(_cx, x: f64) -> f64 { x.exp() }
    fn ln(_cx, x: f64) -> f64 { x.ln() }
    fn log2(_cx, x: f64) -> f64 { x.log2() }
    fn log10(_cx, x: f64) -> f64 { x.log10() }
    fn atan2(_cx, y: f64, x: f64) -> f64 { y.atan2(x) }
    fn hypot(_cx, x: f64, y: f64) -> f64 { x.hypot(y) }
    fn float_remainder(_cx, x: f64, y: f64) -> f64 { x % y }
    fn powf(_cx, x: f64, y: f64) -> f64 { x.powf(y) }
}
