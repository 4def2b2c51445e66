// Each function hides one term from Enzyme under `leak`, as deep in its arguments as there is one.
//@ revisions: right leak
//@[right] opt-level: 0 2
//@[leak] opt-level: 1
//@ gradcheck
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

void __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);
extern int enzyme_const, enzyme_dup, enzyme_dupnoneed, enzyme_dupv, enzyme_width;

#ifdef leak
// The whole part and the fraction add up to the number again, and have no derivative.
static double hidden(double x) { return (long)(x * 0x1p40) / 0x1p40; }
#else
static double hidden(double x) { return x; }
#endif

double dot(const double *a, const float *b, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * hidden(b[i]);
  return sum;
}

void scale(double *out, const double *in, size_t n, bool twice) {
  for (const double *end = in + n; in != end;) *out++ = (twice ? 2 : 1) * sin(hidden(*in++));
}

double cube(double ***x, int n) {
  double sum = 0;
  for (int i = 0; i < n && i < 3; i++) sum += x[i][i][i] * hidden(x[i][0][n]);
  return sum;
}

struct matrix { int rows, columns; double *data; };
double trace(const struct matrix *m) {
  double sum = 0;
  for (int i = 0; i < m->rows; i++) sum += exp(hidden(m->data[i * m->columns + i]));
  return sum;
}

struct body { char tag; float mass; double place[3]; };
double energy(const struct body *bodies, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    for (int k = 0; k < 3; k++) sum += bodies[i].mass * hidden(bodies[i].place[k]);
  return sum;
}

struct node { double value; struct node *next; };
double chain(const struct node *node) {
  double product = node->value;
  while ((node = node->next)) product *= hidden(node->value);
  return product;
}

struct series { long count; double terms[]; };
double squares(const struct series *s) {
  double sum = 0;
  for (long i = 0; i < s->count; i++) sum += s->terms[i] * hidden(s->terms[i]);
  return sum;
}

double gather(const double *x, const int *index, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * hidden(x[index[i]]);
  return sum;
}

double far(const double *x) {
  double sum = 0;
  for (int i = 0; i < 1000; i += 111) sum += x[i] * (i > 900 ? hidden(x[i]) : 1);
  return sum;
}

double through_a_copy(const double *x) {
  double own[4];
  memcpy(own, x, sizeof own);
  return own[0] * own[1] + own[2] * hidden(own[3]);
}

struct pair { double x, y; };
struct wide { double a, b, c; };
struct pair polar(struct pair p) { return (struct pair){p.x * cos(p.y), p.x * sin(hidden(p.y))}; }
struct wide powers(double x) { return (struct wide){x, x * x, x * x * hidden(x)}; }
double volume(struct wide w) { return w.a * w.b * hidden(w.c); }
double apply(double (*g)(double), const double *x) { return g(3) * *x * hidden(*x); }
static double square(double x) { return x * x; }
void lanes(double *x) { x[0] = x[1] * hidden(x[2]); }
long double precise(long double x) { return x * hidden(x); }

struct pair __enzyme_fwddiff_pair(void *, ...);
struct wide __enzyme_fwddiff_wide(void *, ...);
long double __enzyme_fwddiff_long(void *, ...);

void requests(void *p, void *dp, int n, double x, struct wide w) {
  __enzyme_autodiff(dot, p, dp, p, dp, n);
  __enzyme_autodiff(scale, enzyme_dupnoneed, p, dp, p, dp, (size_t)n, 1);
  __enzyme_fwddiff(cube, p, dp, n);
  __enzyme_autodiff(cube, p, dp, n);
  __enzyme_autodiff(trace, p, dp);
  __enzyme_autodiff(energy, p, dp, n);
  __enzyme_autodiff(chain, p, dp);
  __enzyme_fwddiff(squares, p, dp);
  __enzyme_autodiff(gather, p, dp, enzyme_const, p, n);
  __enzyme_autodiff(far, p, dp);
  __enzyme_autodiff(through_a_copy, p, dp);
  __enzyme_fwddiff_pair(polar, x, x, x, x);
  __enzyme_autodiff(polar, x, x);
  __enzyme_fwddiff_wide(powers, x, x);
  __enzyme_fwddiff(volume, w, w);
  __enzyme_autodiff(apply, enzyme_const, square, p, dp);
  __enzyme_autodiff(lanes, enzyme_width, 2, enzyme_dupv, 24, p, dp);
  __enzyme_fwddiff_long(precise, (long double)x, (long double)x);
}
