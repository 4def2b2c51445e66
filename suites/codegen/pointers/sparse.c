// A struct of pointers, of which one leads to indices.
//@ opt-level: 2
//@ gradcheck: product(m.count=1..9, m.column=[0..len(x); 8], x=[_; 5])

void __enzyme_autodiff(void *, ...);

struct row { int count; const int *column; const double *value; };

void product(const struct row *m, const double *x, double *y) {
  *y = 0;
  for (int i = 0; i < m->count; i++) *y += m->value[i] * x[m->column[i]];
}

void pull_back(struct row *m, struct row *dm, double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff(product, m, dm, x, dx, y, dy);
}
