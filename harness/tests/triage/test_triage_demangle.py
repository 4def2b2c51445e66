"""Demangling, against the names that GNU c++filt gives."""

import pytest

from harness.triage.demangle import bare_name, demangle


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        (
            "_ZN12CacheUtility5eraseEPN4llvm11InstructionE",
            "CacheUtility::erase(llvm::Instruction*)",
        ),
        ("__ZN3Foo3barEv.cold", "Foo::bar()"),
        ("_ZN14enzyme_sandbox8d_square17h9d5b8e883243df76E.1248", "enzyme_sandbox::d_square"),
        (
            "_ZN4core3fmt5float52_$LT$impl$u20$core..fmt..Display$u20$for$u20$f64$GT$3fmt"
            "17h07ca31a04ff0b175E",
            "core::fmt::float::<impl core::fmt::Display for f64>::fmt",
        ),
        ("_RNvCsbh3n5Wvsz9O_13const_scratch4fill", "const_scratch::fill"),
        (
            "_RNvXs1g_NtCsgEmfK2I1SDS_4core3fmtRAdj4_NtB6_5Debug3fmtCsjFxDYtp3GcJ_13enzyme_assert",
            "<&[f64; 4] as core::fmt::Debug>::fmt",
        ),
        (
            "_RNCINvNtCsjrHSEGnQ3l9_3std2rt10lang_startuE0CsjFxDYtp3GcJ_13enzyme_assert",
            "std::rt::lang_start::<()>::{closure#0}",
        ),
        ("_RNvCs1_1au8gdel_5qa", "a::gödel"),
    ],
)
def test_symbols(symbol, name):
    assert demangle(symbol) == name


@pytest.mark.parametrize("name", ["main", "", "_R", "_Z", "_RB_", "_RNvC99a", "_RI" + "T" * 2000])
def test_what_is_not_a_symbol_is_left_alone(name):
    assert demangle(name) == name


@pytest.mark.parametrize(
    ("name", "bare"),
    [
        ("(anonymous namespace)::EnzymeBase::run(llvm::Module&) const", "EnzymeBase::run"),
        ("llvm::Value* Utils::get<int, A<B>>(void (*)(int)) [with T = int]", "Utils::get"),
        ("bool TypeTree::operator<(TypeTree const&) const", "TypeTree::operator<"),
        ("operator new(unsigned long)", "operator new"),
        (
            "<a[0123456789abcdef]::B<fn() -> u8> as c::D>::run::<u8>::{closure#0}",
            "a::B::run::{closure#0}",
        ),
    ],
)
def test_bare_names(name, bare):
    assert bare_name(name) == bare
