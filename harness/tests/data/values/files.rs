//@ autodiff: Enable
//@ edition: 2021
//@ gradcheck
#![feature(autodiff)]
#![no_std]
#![crate_type = "rlib"]
extern crate alloc;
#[path = "parts/outer.rs"] mod outer;
const TEXT: &str = include_str!("parts/included.rs");
include!(concat!("parts/", "included.rs"));
