//@ autodiff: Enable
//@ edition: 2021
//@ gradcheck
#![feature(autodiff)]
#![forbid(unsafe_code)]
use std::autodiff::{autodiff_forward as forward, autodiff_reverse};
use std::marker::PhantomData;
use std::rc::Rc;

mod shapes {
    mod hidden {
        pub struct Layer<T = f64> {
            weights: Vec<T>,
            bias: Box<T>,
            label: String,
        }
        impl Layer {
            pub fn apply(&self) -> f64 {
                self.weights.iter().map(|w| w * w).sum::<f64>() * *self.bias
            }
        }
    }
    pub use self::hidden::Layer as Dense;
    pub struct Pair(f64, pub(self) f64);
    impl Pair {
        pub fn product(&self) -> f64 {
            self.0 * self.1
        }
    }
}
mod other {
    pub struct Pair {
        pub decoy: i32,
    }
}
use shapes::{Dense as Stage, *};

enum Shape {
    Circle(f64),
    Box { w: f64, h: f64 },
    Nothing,
}
enum Tree {
    Leaf(f64),
    Fork(Box<Tree>, Box<Tree>),
}
struct Out<'a> {
    into: &'a mut [f64],
    unit: PhantomData<u8>,
}
struct Grid<const N: usize> {
    cells: [[f64; N]; Grid::<1>::ROWS],
}
impl Grid<1> {
    const ROWS: usize = 1 << 1;
}
type Rows<'a> = [&'a [f64]];

#[autodiff_reverse(d_net, Duplicated, Duplicated, Active)]
fn net(layers: &[Stage], p: &Pair) -> f64 {
    layers.iter().map(|l| l.apply()).sum::<f64>() * p.product()
}

#[autodiff_reverse(d_area, Const, Active, Active)]
fn area(s: &Shape, x: f64) -> f64 {
    match s {
        Shape::Circle(r) => r * x * x,
        Shape::Box { w, h } => w * h * x,
        Shape::Nothing => x.sin(),
    }
}

fn total(t: &Tree) -> f64 {
    match t {
        Tree::Leaf(v) => *v,
        Tree::Fork(a, b) => total(a) + total(b),
    }
}
#[autodiff_reverse(d_tree, Const, Active, Active)]
fn tree(t: &Tree, x: f64) -> f64 {
    total(t) * x * x
}

#[autodiff_reverse(d_fill, Duplicated, Duplicated)]
fn fill(x: &[f64], out: &mut Out) {
    for (o, v) in out.into.iter_mut().zip(x) {
        *o = v * v;
    }
}

#[forward(d_rows, Dual, Const, Dual)]
fn rows(r: &Rows, k: &Rc<f64>) -> f64 {
    let mut s = 0.0;
    for a in r {
        for v in *a {
            s += v * v * **k;
        }
    }
    s
}

#[autodiff_reverse(r#in, Duplicated, Active)]
fn r#type(r#ref: &Grid<2>) -> f64 {
    r#ref.cells[0][1] * r#ref.cells[1][0]
}

#[autodiff_reverse(d_boxed, Duplicated, Active)]
fn boxed(x: &Box<[f64]>) -> f64 {
    x.iter().map(|v| v.sin()).sum()
}

macro_rules! square {
    ($f:ident, $d:ident, $t:ty) => {
        #[std::autodiff::autodiff_reverse($d, Active, Active)]
        fn $f(x: $t) -> $t {
            x * x
        }
    };
}
square!(square32, d_square32, f32);
mod deep {
    square!(square64, d_square64, f64);
}
macro_rules! record {
    ($n:ident) => {
        struct $n {
            a: f64,
        }
    };
}
record!(Made);
#[autodiff_reverse(d_made, Duplicated, Active)]
fn made(m: &Made) -> f64 {
    m.a * m.a
}

trait Energy {
    type Real;
    fn of(&self, x: f64) -> f64;
}
struct Soft(f64);
struct Hard;
impl Energy for Soft {
    type Real = f64;
    fn of(&self, x: f64) -> f64 {
        self.0 * x * x
    }
}
impl Energy for Hard {
    type Real = f32;
    fn of(&self, x: f64) -> f64 {
        x.exp()
    }
}
#[autodiff_reverse(d_energy, Const, Const, Active, Active)]
fn energy<E>(e: &E, _unused: &E::Real, x: f64) -> f64
where
    E: Energy,
{
    e.of(x)
}
