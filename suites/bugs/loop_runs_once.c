// The loop runs once where n is 0, and Enzyme's reverse pass counts down from n - 1.
//@ xfail: run-failure
//@ gradcheck: powers(n=0)
double __enzyme_autodiff(void *, ...);

double powers(double x, unsigned long n) {
  unsigned long i = 0;
  do x *= x;
  while (++i < n);
  return x;
}

double slope(double x, unsigned long n) { return __enzyme_autodiff(powers, x, n); }
