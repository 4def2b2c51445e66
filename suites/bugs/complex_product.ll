; Enzyme's reverse rule for __muldc3 adds both parts of the adjoint to each part of an operand.
;@ gradcheck
;@ xfail: wrong-gradient "differeal_part"

declare { double, double } @__muldc3(double, double, double, double)
declare double @__enzyme_autodiff(...)

define double @real_part(double %x) {
  %product = call { double, double } @__muldc3(double %x, double 1.0, double 2.0, double 3.0)
  %real = extractvalue { double, double } %product, 0
  ret double %real
}

define double @slope(double %x) {
  %d = call double (...) @__enzyme_autodiff(ptr @real_part, double %x)
  ret double %d
}
