"""The interpreter against native runs of random programs: every bit of the value, and the slope."""

import re
import subprocess
from random import Random

import pytest

from harness.checks.gradients.exact.chain_rule import Gradient
from harness.checks.gradients.exact.program import Program
from harness.ir.interpreter.values import plain
from harness.pipelines import rustc
from harness.pipelines.build import Call
from harness.toolchains import conda

# `@` is a float. In scope are `x: &[f64]`, of five numbers, and `n: usize`, which is 3.
RUST = r"""
(@ + @ * @ - @ / (2.0 + @.cos()))
(@.tan().atan() + @.sin().asin() + (0.5 * @.sin()).acos() + @.tanh() + @.asinh())
(@.sin().exp() + @.cos().exp2() + @.sin().exp_m1() + @.sin().sinh() + @.cos().cosh())
{ let t = 2.5 + @.sin(); t.ln() + t.log2() + t.log10() + t.ln_1p() + t.sqrt() + t.cbrt() }
(@.hypot(@) + @.atan2(@) + (1.5 + @.sin()).powf(@.cos()) + @.mul_add(@, @))
(@.powi(n as i32) + (2.0 + @.sin()).powi(-(n as i32)) + @ % 0.7 + @.rem_euclid(1.3))
(@.max(@) + @.min(0.1) + @.abs() + @.clamp(-0.4, 0.6) + @.copysign(@) + @.signum())
(@.floor() + @.round() * @ + @.fract() + @.ceil() + (@ as i32) as f64)
{ let (s, c) = @.sin_cos(); s * c * @ }
f64::from_bits(@.to_bits() ^ (1 << 63))
f64::from_le_bytes(black_box(@.to_le_bytes()))
f64::from_be_bytes(black_box(@.to_be_bytes()))
(if @.is_sign_negative() && @.is_finite() { @ } else { @ * 2.0 })
match (n * 7 + x.len()) % 4 { 0 => @, 1 => -@, 2 => @ * @, _ => 1.0 }
(@ * ((n as i64 - 9) / 2 + (n as i64 - 11) % 3 + (-(n as i64) >> 1)) as f64)
(@ * (n.pow(3).count_ones() + n.leading_zeros() + n.trailing_zeros()) as f64)
(@ * (n.saturating_sub(9) + n.checked_mul(4).unwrap() + (n as u8).rotate_left(7) as usize) as f64)
(@ * ((n as u128 * u64::MAX as u128) >> 64) as f64)
x.iter().zip(x.iter().rev()).map(|(a, b)| a * b.sin()).sum::<f64>()
x.windows(2).fold(@, |s, w| s * 0.5 + w[0] * w[1])
x.iter().copied().max_by(f64::total_cmp).unwrap()
{ let mut v = x.to_vec(); v.push(@); v.sort_by(|a, b| a.partial_cmp(b).unwrap()); v[1] * v[n] }
{ let mut v = vec![0.0; 9 * n]; for i in 0..v.len() { v[i] += x[i % 5] * 0.5; } v[n] * v[11] }
{ let v: Vec<f64> = (0..8 * n).map(|i| x[i % 5]).collect(); doubled(v)[9] }
{ let mut m = vec![vec![@; n]; n]; m[1][2] = @; m.swap(0, 1); m[0].iter().product::<f64>() }
{ let b: Box<dyn Fn(f64) -> f64> = black_box(Box::new(|t| t * x[1])); b(@) }
{ let r = std::rc::Rc::new(std::cell::Cell::new(@)); r.clone().set(r.get() * @); r.get() }
{ let a = std::sync::Arc::new(@); *black_box(a.clone()) * *a }
{ let mut q = std::collections::VecDeque::from([@, @]); q.push_front(@); q[0] * q[2] }
{ let m = std::collections::BTreeMap::from([(n, @), (7, @)]); m[&3] * m[&7] }
match black_box(if @ > 0.0 { Ok(@) } else { Err((1u8, @)) }) { Ok(t) => t, Err((_, t)) => t * t }
{ fn f(t: f64, k: usize) -> f64 { if k == 0 { t } else { f(t.sin(), k - 1) * t } } f(@, n) }
{ static T: [f64; 4] = [0.5, -1.5, 2.0, 0.25]; T[n] * @ }
{ let mut a = [@, @, @, 1.0]; a.rotate_left(n); a.copy_within(0..2, 1); a[1] * a[3] }
"""
RUST_F32 = r"""
(((@ as f32).sin() * (@ as f32) / 3.0).exp() as f64)
(swapped([@ as f32, @ as f32])[0] as f64)
{ let t = @ as f32; swapped([t, t])[1] as f64 }
((@ as f32).powi(n as i32).max(0.1).sqrt() as f64)
"""
RUST_SUPPORT = """
#![allow(warnings)]
use std::hint::black_box;
#[inline(never)] fn swapped(p: [f32; 2]) -> [f32; 2] { [p[1] * p[0], p[0]] }
#[inline(never)] fn doubled(mut v: Vec<f64>) -> Vec<f64> { for t in &mut v { *t *= *t; } v }
static mut NUMBERS: Vec<f64> = Vec::new();
#[no_mangle] #[inline(never)] fn gradcheck_take() -> f64 { unsafe { NUMBERS.pop().unwrap() } }
#[no_mangle] #[inline(never)] fn gradcheck_give(y: f64) { println!("{y:e}") }
fn main() {
    for line in std::io::stdin().lines() {
        unsafe { NUMBERS = line.unwrap().split(' ').rev().map(|w| w.parse().unwrap()).collect(); }
        ENTRIES[gradcheck_take() as usize]();
    }
}
"""
RUST_ENTRY = """#[no_mangle] fn gradcheck_entry_%d() {
    let x = &[(); 5].map(|_| gradcheck_take())[..]; let n = gradcheck_take() as usize;
    gradcheck_give(%s)
}"""


def programs(forms, count, seed):
    """Each form alone, and then mixtures."""
    random = Random(seed)

    def filled(form, depth):
        def hole(_):
            if depth and random.random() < 0.3:
                return f"({filled(random.choice(forms), depth - 1)})"
            return f"(x[{random.randrange(5)}] * {random.uniform(0.5, 1.5):.3f})"

        return re.sub("@", hole, form)

    return [filled(f, 0) for f in forms] + [filled(random.choice(forms), 1) for _ in range(count)]


def hold_against_native(executable, ir, steps):
    """`steps` has the step of the differences for each entry."""
    random, program = Random(1), Program(lambda: ir)
    calls = [[*(random.uniform(-1.5, 1.5) for _ in range(5)), 3.0] for _ in steps]
    directions = [{at: random.uniform(-1, 1) for at in range(5)} for _ in steps]
    lines = [
        [entry, *(x + side * step * directions[entry].get(at, 0) for at, x in enumerate(call))]
        for entry, (call, step) in enumerate(zip(calls, steps, strict=True))
        for side in (0, -1, 1)
    ]
    text = "".join(" ".join(map(repr, line)) + "\n" for line in lines)
    ran = subprocess.run([executable], input=text, capture_output=True, text=True, check=True)
    answers = list(map(float, ran.stdout.split()))
    for entry, step in enumerate(steps):
        centre, below, above = answers[3 * entry : 3 * entry + 3]
        run = program.run(entry, calls[entry], 100_000)
        assert run.stop is None, entry
        assert plain(run.outputs[0]) == centre, entry
        slope, size = Gradient(run, {0: 1.0}).along(directions[entry])
        allowed = 10 * step * (size + abs(centre) + 1e-6)
        assert slope == pytest.approx((above - below) / (2 * step), abs=allowed), entry


@pytest.mark.parametrize("level", "0123")
def test_rust(bundled, tmp_path, level):
    wide = programs(RUST.strip().split("\n"), 25, seed=int(level))
    bodies = wide + programs(RUST_F32.strip().split("\n"), 0, seed=0)
    listed = ", ".join(f"gradcheck_entry_{at}" for at in range(len(bodies)))
    source = [RUST_SUPPORT, f"static ENTRIES: &[fn()] = &[{listed}];"]
    (tmp_path / "p.rs").write_text("\n".join(source + [RUST_ENTRY % e for e in enumerate(bodies)]))
    flags = "p.rs --edition=2021 --emit=llvm-ir,link -Ccodegen-units=1 -Zshare-generics=no"
    call = Call((*flags.split(), f"-Copt-level={level}"), tmp_path)
    outcome = rustc.run_rustc(bundled, call, 600).outcome
    assert outcome.ok, outcome.stderr
    steps = [1e-6 if at < len(wide) else 1e-3 for at in range(len(bodies))]
    hold_against_native(tmp_path / "p", tmp_path / "p.ll", steps)


CXX = r"""
(@ + @ * @ - @ / (2.0 + cos(@)))
(erf(@) + erfc(@) + tgamma(2.5 + sin(@)) + lgamma(2.5 + sin(@)) + j0(@) + atanh(0.5 * sin(@)))
(fmax(@, @) + fmin(@, 0.1) + fabs(@) + fdim(@, @) + copysign(@, @) + std::max(@, @))
(pow(@, n) + ldexp(@, n) + fmod(@, 0.7) + remainder(@, 0.9) + fma(@, @, @) + acosh(2.5 + sin(@)))
(floor(@) + rint(@) * @ + lround(@) + (int)@ + abs(n - 7) * @)
[&] { int e; double whole, m = frexp(@, &e); return m * e + modf(@, &whole) + whole; }()
(std::isnan(@) || std::isinf(@) || std::signbit(@) ? @ : 2 * @)
[&] { switch (n * 5 % 4) { case 0: return @; case 3: return @ * @; default: return -@; } }()
[&] { double a[n + 2]; for (int i = 0; i < n + 2; i++) a[i] = x[i] * x[0]; return a[n] * @; }()
[&] { auto *p = (double *)calloc(n, 8); p[1] = @; p = (double *)realloc(p, 99); return p[1]; }()
[&] { union { double d; long l; } u = {@}; u.l &= 0x7fffffffffffffff; return u.d; }()
[&] { std::vector<double> v(x, x + 5); v.push_back(@); sort(begin(v), end(v)); return v[n]; }()
[&] { std::vector<double> v(9 * n, @); return std::inner_product(x, x + 5, v.begin(), 0.0); }()
[&] { std::function<double(double)> f = [&](double t) { return t * x[1]; }; return f(@); }()
[&] { auto p = std::make_shared<double>(@); auto q = p; return *q * *p; }()
[&] { std::unique_ptr<Shape> s(new Square(@)); return s->area(); }()
[&] { static std::vector<double> table(4, 0.5); return table[n] * @; }()
(made_before_main[2] * @)
(by_value({{@, @, @}, 'c'}).v[0])
std::real(std::complex<double>(@, @) * std::complex<double>(@, @) / std::complex<double>(2, @))
std::abs(std::exp(std::complex<double>(sin(@), @)) + 3.0)
"""
CXX_SUPPORT = """
struct Shape { virtual double area() = 0; virtual ~Shape() {} };
struct Square : Shape { double s; Square(double s) : s(s) {} double area() { return s * s; } };
std::vector<double> made_before_main{0.5, 1.5, 2.5};
struct Big { double v[3]; char c; };
[[gnu::noinline]] Big by_value(Big b) { b.v[0] *= b.v[1] + b.v[2]; return b; }
extern "C" [[gnu::noinline]] double gradcheck_take() {
  double x; if (scanf("%lf", &x) < 1) exit(0); return x;
}
extern "C" [[gnu::noinline]] void gradcheck_give(double y) { printf("%.17g\\n", y); }
"""
CXX_ENTRY = """extern "C" void gradcheck_entry_%d() {
  double x[5]; for (double &t : x) t = gradcheck_take();
  int n = gradcheck_take(); gradcheck_give(%s);
}"""


@pytest.mark.tools
@pytest.mark.parametrize("level", "02")
def test_cxx(tmp_path, level):
    clang = conda.clang(22).with_name("clang++")
    bodies = programs(CXX.strip().split("\n"), 10, seed=int(level))
    headers = [
        "algorithm",
        "cmath",
        "complex",
        "cstdio",
        "functional",
        "iostream",
        "memory",
        "numeric",
        "vector",
    ]
    source = [*(f"#include <{name}>" for name in headers), CXX_SUPPORT]
    source += [CXX_ENTRY % each for each in enumerate(bodies)]
    listed = ", ".join(f"gradcheck_entry_{at}" for at in range(len(bodies)))
    source += [f"void (*entries[])() = {{{listed}}};"]
    source += ["int main() { for (;;) entries[(int)gradcheck_take()](); }"]
    (tmp_path / "p.cpp").write_text("\n".join(source))
    for flags in (f"p.cpp -O{level} -w -S -emit-llvm", "p.ll -o p"):
        subprocess.run([clang, *flags.split()], cwd=tmp_path, check=True)
    hold_against_native(tmp_path / "p", tmp_path / "p.ll", [1e-6] * len(bodies))
