// The gradient of a loop over an array, whose length no directive gives.
//@ opt-level: 0 2
//@ gradcheck
#include "auxiliary/close.h"

void __enzyme_autodiff(void *, ...);

// O0: define internal void @diffenorm(ptr {{.*}}%x, ptr {{.*}}%"x'", i32 {{.*}}%n, double %differeturn)
double norm(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * x[i];
  return sqrt(sum);
}

// O2-LABEL: define {{.*}}@gradient(
// O2-NOT: @__enzyme_autodiff
// O2: fdiv fast
void gradient(const double *x, double *slopes, int n) { __enzyme_autodiff(norm, x, slopes, n); }

int main(void) {
  double x[] = {3, 4}, slopes[2] = {0};
  gradient(x, slopes, 2);
  return !(is_close(slopes[0], 0.6) && is_close(slopes[1], 0.8));
}
