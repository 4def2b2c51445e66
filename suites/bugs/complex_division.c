// clang divides complex numbers with __divdc3, and Enzyme's rules for that are wrong in both modes.
//@ revisions: forward reverse
//@ opt-level: 2
//@ gradcheck
//@ xfail: wrong-gradient "diffequotient"
#include <complex.h>

double __enzyme_fwddiff(void *, ...);
double __enzyme_autodiff(void *, ...);

double quotient(double x) { return creal(__builtin_complex(2.0, 3.0) / __builtin_complex(1.0, x)); }

#ifdef forward
double slope(double x) { return __enzyme_fwddiff(quotient, x, 1.0); }
#else
double slope(double x) { return __enzyme_autodiff(quotient, x); }
#endif
