// The gradient of a sum of squares, with Enzyme after clang and inside it.
// RUN: %clang -O1 %s -S -emit-llvm -o - | %opt - %OPloadEnzyme %enzyme -S | %lli - | FileCheck %s
// RUN: %clang -O2 %s %loadClangEnzyme -o %s.out && %s.out | FileCheck %s

int printf(const char *, ...);
void __enzyme_autodiff(void *, ...);

double squares(double *x, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += x[i] * x[i];
  return sum;
}

int main(void) {
  double x[] = {1, -2, 3.5}, dx[3] = {0};
  __enzyme_autodiff((void *)squares, x, dx, 3);
  printf("gradient: %g %g %g\n", dx[0], dx[1], dx[2]);
}

// CHECK: gradient: 2 -4 7
