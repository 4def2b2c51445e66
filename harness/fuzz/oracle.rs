//! Dual numbers that a program's own text compiles over, and the loop that calls each derivative.
use std::cmp::Ordering;
use std::io::Write;
use std::ops::*;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The inputs: x[0] to x[3], and a.
const INPUTS: usize = 5;
/// Closer than this to a kink, rounding could choose the other side.
const NEAR: f64 = 1e-4;
/// The operations that the point may still take.
static FUEL: AtomicU32 = AtomicU32::new(0);

fn unusable() -> ! {
    std::panic::resume_unwind(Box::new(()))
}

/// Stands in for `as`.
pub trait Cast: Sized {
    fn parts(self) -> F64;
    fn from_parts(parts: F64) -> Self;
    fn cast<T: Cast>(self) -> T {
        T::from_parts(self.parts())
    }
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        impl Cast for $int {
            fn parts(self) -> F64 { F64::of(self as f64) }
            fn from_parts(parts: F64) -> Self { parts.trunc().value as $int }
        }
    )*};
}
integers!(i32 u8 usize);

macro_rules! smooth {
    ($($name:ident |$x:pat_param, $y:pat_param| $slope:expr;)*) => {$(
        pub fn $name(self) -> Self {
            let value = self.value.$name();
            let ($x, $y) = (self.value as f64, value as f64);
            self.unary(value, $slope)
        }
    )*};
}

macro_rules! steps {
    ($($name:ident)*) => {$(
        pub fn $name(self) -> Self {
            let x = self.value as f64;
            if self.varies() && (x - NEAR).$name() != (x + NEAR).$name() { unusable() }
            Self::of(self.value.$name())
        }
    )*};
}

macro_rules! operator {
    ($dual:ident: $op:ident $name:ident, $assigning:ident $assign:ident, $slopes:expr) => {
        impl $op for $dual {
            type Output = Self;
            fn $name(self, other: Self) -> Self {
                let (p, q) = $slopes(self.value as f64, other.value as f64);
                self.binary(other, self.value.$name(other.value), p, q)
            }
        }
        impl $assigning for $dual {
            fn $assign(&mut self, other: Self) { *self = (*self).$name(other) }
        }
    };
}

macro_rules! fold {
    ($dual:ident: $trait:ident $name:ident, $start:expr, $step:expr) => {
        impl std::iter::$trait for $dual {
            fn $name<I: Iterator<Item = Self>>(all: I) -> Self { all.fold(Self::of($start), $step) }
        }
        impl<'a> std::iter::$trait<&'a $dual> for $dual {
            fn $name<I: Iterator<Item = &'a Self>>(all: I) -> Self { all.copied().$name() }
        }
    };
}

macro_rules! dual {
    ($dual:ident, $real:ty, $largest:expr) => {
        #[derive(Clone, Copy)]
        pub struct $dual {
            value: $real,
            slopes: [f64; INPUTS],
            /// For each slope, the sum of the sizes of its terms, which scales the tolerance.
            sizes: [f64; INPUTS],
        }

        impl $dual {
            pub const fn of(value: $real) -> Self {
                Self { value, slopes: [0.0; INPUTS], sizes: [0.0; INPUTS] }
            }
            fn varies(self) -> bool { self.sizes != [0.0; INPUTS] }
            fn unary(self, value: $real, p: f64) -> Self { self.binary(Self::of(0.0), value, p, 0.0) }
            fn binary(self, other: Self, value: $real, p: f64, q: f64) -> Self {
                let is_tame = [value as f64, p, q].iter().all(|v| v.abs() < $largest);
                if !is_tame || FUEL.fetch_sub(1, Relaxed) == 0 { unusable() }
                let mut result = Self::of(value);
                for at in 0..INPUTS {
                    result.slopes[at] = p * self.slopes[at] + q * other.slopes[at];
                    // A small slope may be the difference of two terms near 1, as tanh's is.
                    result.sizes[at] =
                        (p.abs() + 1e-3) * self.sizes[at] + (q.abs() + 1e-3) * other.sizes[at];
                }
                result
            }
            fn apart_from(self, other: Self) {
                let is_near = ((self.value - other.value).abs() as f64) < NEAR;
                if is_near && self.slopes != other.slopes { unusable() }
            }

            smooth! {
                sin |x, _| x.cos(); cos |x, _| -x.sin(); tan |_, y| 1.0 + y * y;
                asin |x, _| (1.0 - x * x).sqrt().recip(); acos |x, _| -(1.0 - x * x).sqrt().recip();
                atan |x, _| (1.0 + x * x).recip();
                sinh |x, _| x.cosh(); cosh |x, _| x.sinh(); tanh |x, _| x.cosh().powi(-2);
                asinh |x, _| x.hypot(1.0).recip(); acosh |x, _| (x * x - 1.0).sqrt().recip();
                atanh |x, _| (1.0 - x * x).recip();
                exp |_, y| y; exp2 |_, y| y * 2f64.ln(); exp_m1 |x, _| x.exp();
                ln |x, _| x.recip(); ln_1p |x, _| (1.0 + x).recip();
                log2 |x, _| (x * 2f64.ln()).recip(); log10 |x, _| (x * 10f64.ln()).recip();
                sqrt |_, y| 0.5 / y; cbrt |_, y| (3.0 * y * y).recip(); recip |_, y| -y * y;
                to_radians |_, _| 1f64.to_radians();
            }
            steps!(floor ceil round round_ties_even trunc signum);

            pub fn fract(self) -> Self { self - self.trunc() }
            pub fn abs(self) -> Self { self * self.signum() }
            pub fn copysign(self, sign: Self) -> Self { self.abs() * sign.signum() }
            pub fn max(self, other: Self) -> Self { if self > other { self } else { other } }
            pub fn min(self, other: Self) -> Self { if self < other { self } else { other } }
            pub fn clamp(self, low: Self, high: Self) -> Self { self.max(low).min(high) }
            pub fn log(self, base: Self) -> Self { self.ln() / base.ln() }
            pub fn midpoint(self, other: Self) -> Self { (self + other) * Self::of(0.5) }
            pub fn sin_cos(self) -> (Self, Self) { (self.sin(), self.cos()) }
            pub fn to_bits(self) -> Self { self }
            pub fn from_bits(bits: Self) -> Self { bits }
            pub fn powi(self, n: i32) -> Self {
                let slope = if n == 0 { 0.0 } else { n as f64 * (self.value as f64).powi(n - 1) };
                self.unary(self.value.powi(n), slope)
            }
            pub fn powf(self, power: Self) -> Self {
                let (x, e, y) = (self.value as f64, power.value as f64, self.value.powf(power.value));
                let by_power = if power.varies() { y as f64 * x.ln() } else { 0.0 };
                self.binary(power, y, e * x.powf(e - 1.0), by_power)
            }
            pub fn hypot(self, other: Self) -> Self {
                let y = self.value.hypot(other.value);
                self.binary(other, y, (self.value / y) as f64, (other.value / y) as f64)
            }
            pub fn atan2(self, other: Self) -> Self {
                self.signum(); // the cut along the negative axis
                let (y, x) = (self.value as f64, other.value as f64);
                let square = x * x + y * y;
                self.binary(other, self.value.atan2(other.value), x / square, -y / square)
            }
            pub fn mul_add(self, factor: Self, term: Self) -> Self {
                Self { value: self.value.mul_add(factor.value, term.value), ..self * factor + term }
            }
            pub fn rem_euclid(self, other: Self) -> Self {
                let rest = self % other;
                if rest.value < 0.0 { rest + other.abs() } else { rest }
            }
            pub fn total_cmp(&self, other: &Self) -> Ordering {
                self.apart_from(*other);
                self.value.total_cmp(&other.value)
            }
        }

        impl Cast for $dual {
            fn parts(self) -> F64 {
                F64 { value: self.value as f64, slopes: self.slopes, sizes: self.sizes }
            }
            fn from_parts(parts: F64) -> Self {
                Self { value: parts.value as $real, slopes: parts.slopes, sizes: parts.sizes }
            }
        }
        impl PartialEq for $dual {
            fn eq(&self, other: &Self) -> bool { self.partial_cmp(other) == Some(Ordering::Equal) }
        }
        impl PartialOrd for $dual {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.apart_from(*other);
                self.value.partial_cmp(&other.value)
            }
        }
        impl Neg for $dual {
            type Output = Self;
            fn neg(self) -> Self { self.unary(-self.value, -1.0) }
        }
        impl Rem for $dual {
            type Output = Self;
            fn rem(self, other: Self) -> Self {
                let ratio = self / other;
                ratio.floor(); // rem_euclid jumps at 0 too
                self.binary(other, self.value % other.value, 1.0, -ratio.trunc().value as f64)
            }
        }
        operator!($dual: Add add, AddAssign add_assign, |_, _| (1.0, 1.0));
        operator!($dual: Sub sub, SubAssign sub_assign, |_, _| (1.0, -1.0));
        operator!($dual: Mul mul, MulAssign mul_assign, |a, b| (b, a));
        operator!($dual: Div div, DivAssign div_assign, |a: f64, b: f64| (1.0 / b, -a / (b * b)));
        fold!($dual: Sum sum, -0.0, Add::add);
        fold!($dual: Product product, 1.0, Mul::mul);

        impl $dual {
            /// Calls `derivative` at each frame where `function` is smooth, in a process of its own.
            pub fn test(
                number: usize,
                function: fn(&mut [Self; 4], Self, &[Self], Self, usize) -> Self,
                derivative: unsafe extern "C-unwind" fn(*mut $real),
            ) {
                in_a_fork(number, &|frame| {
                    let input = |at: usize| {
                        let mut input = Self::of(frame[at] as $real);
                        if at < INPUTS { (input.slopes[at], input.sizes[at]) = (1.0, 1.0) }
                        input
                    };
                    let (mut x, w) = ([0, 1, 2, 3].map(input), [5, 6, 7, 8].map(input));
                    let y = function(&mut x, input(4), &w, input(9), frame[10] as usize);
                    x.iter().chain([&y]).map(|output| output.parts()).collect()
                }, &|frame| {
                    let mut own: Vec<$real> = frame.iter().map(|&v| v as $real).collect();
                    unsafe { derivative(own.as_mut_ptr()) };
                    own.iter().map(|&v| v as f64).collect()
                })
            }
        }
    };
}
dual!(F64, f64, 1e4);
dual!(F32, f32, 1e2);

unsafe extern "C" {
    fn fork() -> i32;
    fn waitpid(pid: i32, status: *mut i32, options: i32) -> i32;
    fn setitimer(which: i32, new: *const [i64; 4], old: *mut [i64; 4]) -> i32;
    fn alarm(seconds: u32) -> u32;
    fn _exit(status: i32) -> !;
}
/// It counts the kernel's time too, and so bounds the memory that a call can touch.
const ITIMER_PROF: i32 = 2;
/// For a call that waits for ever, and so uses no CPU time.
const ALARM_SECONDS: u32 = 20;

/// The arguments are `FRAMES FRAME_SIZE MICROSECONDS ANSWERS`, and the files hold native doubles.
/// The file named ANSWERS and `number` gets, before each call, the frame's position and the exact
/// outputs, and after it the frame. Where the process dies, `number` and the status are printed.
fn in_a_fork(number: usize, exact: &dyn Fn(&[f64]) -> Vec<F64>, call: &dyn Fn(&[f64]) -> Vec<f64>) {
    let pid = unsafe { fork() };
    assert!(pid >= 0, "cannot fork: {}", std::io::Error::last_os_error());
    if pid > 0 {
        let mut status = 0;
        unsafe { waitpid(pid, &mut status, 0) };
        if status != 0 { println!("{number} {status}") }
        return;
    }
    unsafe { alarm(ALARM_SECONDS) };
    let arguments: Vec<String> = std::env::args().collect();
    let bytes = std::fs::read(&arguments[1]).unwrap();
    let frames: Vec<f64> = bytes.chunks(8).map(|b| f64::from_ne_bytes(b.try_into().unwrap())).collect();
    let mut answers = std::fs::File::create(format!("{}{number}", arguments[4])).unwrap();
    let mut write = |numbers: &[f64]| {
        answers.write_all(&numbers.iter().flat_map(|v| v.to_ne_bytes()).collect::<Vec<_>>()).unwrap()
    };
    for (at, frame) in frames.chunks(arguments[2].parse().unwrap()).enumerate() {
        FUEL.store(20_000, Relaxed);
        let outputs = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| exact(frame)));
        let Ok(outputs) = outputs else { continue };
        let mut record = vec![at as f64];
        for output in outputs {
            record.extend([output.value].iter().chain(&output.slopes).chain(&output.sizes));
        }
        write(&record);
        let patience = [0, 0, 0, arguments[3].parse().unwrap()];
        unsafe { setitimer(ITIMER_PROF, &patience, std::ptr::null_mut()) };
        write(&call(frame));
    }
    unsafe { _exit(0) }
}
