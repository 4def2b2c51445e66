// f(x) is *x. Where a pointer to a copy is returned through two calls, the inner one gets `undef`
// for its shadow, and the gradient stays 0.
//@ opt-level: 2
//@ gradcheck
//@ xfail: wrong-gradient "diffef, d(return)/d(x)" if enzyme-ad>=0.0.14
//@ xfail: run-failure "SIGILL" if llvm<=15
#include <stdlib.h>

void __enzyme_autodiff(void *, ...);

__attribute__((noinline)) double *copy(double *x) {
  double *own = malloc(sizeof *own);
  *own = *x;
  return own;
}
__attribute__((noinline)) double *wrap(double *x) { return copy(x); }
double f(double *x) { return *wrap(x); }

void gradient(double *x, double *slope) { __enzyme_autodiff(f, x, slope); }
