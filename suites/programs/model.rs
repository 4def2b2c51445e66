// A struct that owns its weights has a shadow of the same shape. An enum chooses the loss.
//@ autodiff: Enable
//@ gradcheck
#![feature(autodiff)]

struct Model {
    weights: Vec<f64>,
    scale: Box<f64>,
}

enum Loss {
    Squared,
    Smooth { width: f64 },
}

#[std::autodiff::autodiff_reverse(d_loss, Duplicated, Const, Const, Active)]
fn loss(model: &Model, x: &[f64], kind: &Loss) -> f64 {
    let mut residual = 0.0;
    for (weight, value) in model.weights.iter().zip(x) {
        residual += weight * value;
    }
    residual *= *model.scale;
    match kind {
        Loss::Squared => residual * residual,
        Loss::Smooth { width } => (1.0 + width * width + residual * residual).sqrt(),
    }
}
