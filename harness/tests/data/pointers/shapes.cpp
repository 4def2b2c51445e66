//@ revisions: right leak
//@[right] opt-level: 0 2
//@[leak] opt-level: 1
//@ gradcheck
#include <array>
#include <vector>

template <class Result, class... Arguments> Result __enzyme_autodiff(void *, Arguments...);
template <class Result, class... Arguments> Result __enzyme_fwddiff(void *, Arguments...);

#ifdef leak
static double hidden(double x) { return static_cast<long>(x * 0x1p40) / 0x1p40; }
#else
static double hidden(double x) { return x; }
#endif

namespace model {
struct Layer { std::vector<double> weights; double bias; std::vector<float> gains; };

double norm(const std::vector<double> &x) {
  double sum = 0;
  for (double each : x) sum += each * hidden(each);
  return sum;
}

double output(const Layer &layer) {
  double sum = layer.bias * layer.bias;
  for (std::size_t i = 0; i < layer.weights.size(); i++) sum += layer.weights[i] * layer.bias;
  for (float gain : layer.gains) sum += gain * hidden(gain);
  return sum;
}
}  // namespace model

double between(const double *first, const double *last) {
  double sum = 0;
  for (; first != last; ++first) sum += *first * hidden(*first);
  return sum;
}

template <std::size_t N> void rotate(std::array<double, N> &a) { a[0] = a[1] * hidden(a[N - 1]); }

void requests(double *p, double *dp) {
  __enzyme_autodiff<void>((void *)model::norm, p, dp);
  __enzyme_autodiff<void>((void *)model::output, p, dp);
  __enzyme_fwddiff<double>((void *)between, p, dp, p, dp);
  __enzyme_fwddiff<void>((void *)rotate<3>, p, dp);
}
