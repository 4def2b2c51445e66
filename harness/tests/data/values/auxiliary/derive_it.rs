extern crate proc_macro;
use proc_macro::TokenStream;
#[proc_macro_attribute]
pub fn gradient(_: TokenStream, i: TokenStream) -> TokenStream {
    let mut a: TokenStream =
        "#[::std::autodiff::autodiff_reverse(d_f, Active, Active)]".parse().unwrap();
    a.extend(i);
    a
}
