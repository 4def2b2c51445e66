// A reference to a standard container, and a template that takes the markers as integers.
//@ opt-level: 2
//@ gradcheck
#include <vector>

#include "auxiliary/close.h"

extern int enzyme_const, enzyme_dup;
template <class... Arguments> void __enzyme_autodiff(void *, Arguments...);

double horner(const std::vector<double> &coefficients, double x) {
  double value = 0;
  for (double coefficient : coefficients) value = value * x + coefficient;
  return value;
}

// CHECK-LABEL: define {{.*}}@_Z8gradient
// CHECK-NOT: __enzyme_autodiff
// CHECK: fmul fast
void gradient(const std::vector<double> &c, std::vector<double> &slopes, double x) {
  __enzyme_autodiff((void *)horner, enzyme_dup, &c, &slopes, enzyme_const, x);
}

int main() {
  std::vector<double> coefficients{1, 2, 3}, slopes(3);
  gradient(coefficients, slopes, 2);
  return !(is_close(slopes[0], 4) && is_close(slopes[1], 2) && is_close(slopes[2], 1));
}
