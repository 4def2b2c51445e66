// A rule that is registered for a function stands in for its derivative, even once optimised.
//@ opt-level: 0 2
//@ gradcheck: shifted(x=0.5..4)
#include "auxiliary/close.h"

double __enzyme_fwddiff(void *, ...);

// Its own derivative is zero, since it goes through an integer.
double rounded_square(double x) { return (long)(x * x * 0x1p44) / 0x1p44; }

struct dual { double value, tangent; };
__attribute__((noinline)) struct dual rule(double x, double dx) {
  return (struct dual){rounded_square(x), 2 * x * dx};
}
void *__enzyme_register_derivative_square[] = {rounded_square, rule};

double shifted(double x) { return rounded_square(x) + x; }

// CHECK: call {{.*}}@rule(
double slope(double x) { return __enzyme_fwddiff(shifted, x, 1.0); }

int main(void) { return !is_close(slope(3), 7); }
