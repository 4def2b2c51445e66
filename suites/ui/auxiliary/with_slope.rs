//@ edition: 2021
use proc_macro::TokenStream;

/// Gives a function of one float a forward derivative named `slope`.
#[proc_macro_attribute]
pub fn with_slope(_: TokenStream, function: TokenStream) -> TokenStream {
    let attribute = "#[::std::autodiff::autodiff_forward(slope, Dual, Dual)]";
    attribute.parse::<TokenStream>().unwrap().into_iter().chain(function).collect()
}
