#include "nn/export/onnx/formulas.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "absl/functional/function_ref.h"
#include "tensor/core/op_call.h"

namespace tandem::internal::onnx {
namespace {

using enum Formula::Kind;
using Values = Formulas::Values;
constexpr int kOne = Formula::kOne;

// Of a size that is rounded down. A larger divisor could pass for a threshold.
constexpr int64_t kMaxDivisor = 64;
constexpr int64_t kMaxFactor = 4;

bool is_whole(double x) { return x == std::floor(x) && std::abs(x) < 0x1p53; }
int64_t whole(double x) { return convert<int64_t>(std::round(x)); }

// `earlier` gives the value of a formula.
double compute(const Formula& f, const Integers& point,
               absl::FunctionRef<double(int)> earlier) {
  const double x = f.x == kOne ? 1 : earlier(f.x);
  const double y = f.y == kOne ? 1 : earlier(f.y);
  switch (f.kind) {
    case kFree:
      return static_cast<double>(point[f.a]);
    case kSum:
      return f.a * x + f.b * y + f.c;
    case kProduct:
      return x * y;
    case kFloor:  // As ONNX's Div does.
      return std::trunc((f.a * x + f.c) / f.b);
    case kRatio:
      return f.a * x / (f.b * y);
  }
  __builtin_unreachable();
}

// A place at which `values` is not as at the first, or else 0.
size_t first_change(const Values& values) {
  const auto other =
      std::ranges::find_if(values, [&](double x) { return x != values[0]; });
  return other != values.end() ? other - values.begin() : 0;
}

}  // namespace

Formulas::Formulas(const std::vector<Integers>& points) : points_(points) {
  const auto count = static_cast<int>(points[0].size());
  for (int x = 0; x < count; ++x) {
    add({.kind = kFree, .a = x});
  }
  for (int x = 0; x < count; ++x) {
    for (int y = x; y < count; ++y) {
      add({kProduct, x, y});
    }
  }
}

int Formulas::add(const Formula& formula) {
  Values values;
  for (size_t i = 0; i < points_.size(); ++i) {
    values.push_back(
        compute(formula, points_[i], [&](int n) { return values_[n][i]; }));
  }
  const auto [found, is_new] = known_.emplace(values, formulas_.size());
  if (is_new) {
    formulas_.push_back(formula);
    values_.push_back(values);
  }
  return found->second;
}

bool Formulas::gives(const Formula& formula, const Values& values,
                     DType dtype) const {
  for (size_t i = 0; i < points_.size(); ++i) {
    const double value =
        compute(formula, points_[i], [&](int n) { return values_[n][i]; });
    if (formula.kind == kRatio
            ? scalar_word(value, dtype) != scalar_word(values[i], dtype)
            : value != values[i]) {
      return false;
    }
  }
  return true;
}

std::vector<int> Formulas::newest_first() const {
  std::vector<int> numbers;
  for (auto n = static_cast<int>(formulas_.size()); n-- > 0;) {
    if (formulas_[n].kind != kRatio) {
      numbers.push_back(n);
    }
  }
  return numbers;
}

std::optional<int> Formulas::find(const Values& values, DType dtype) {
  if (const auto found = known_.find(values); found != known_.end()) {
    return found->second;
  }
  if (std::ranges::all_of(values, is_whole)) {
    for (const auto as : {&Formulas::as_line, &Formulas::as_product,
                          &Formulas::as_floor, &Formulas::as_plane}) {
      if (const std::optional<int> number = (this->*as)(values)) {
        return number;
      }
    }
  }
  return is_floating(dtype) ? as_ratio(values, dtype) : std::nullopt;
}

// The oldest formula comes first, since it is the shortest.
std::optional<int> Formulas::as_line(const Values& values) {
  const size_t other = first_change(values);
  const std::vector<int> candidates = newest_first();
  for (const int x : std::views::reverse(candidates)) {
    const Values& xs = values_[x];
    const int64_t a = whole((values[other] - values[0]) / (xs[other] - xs[0]));
    const Formula line{kSum, x, kOne, a, 0, whole(values[0] - a * xs[0])};
    if (gives(line, values, DType::kInt64)) {
      return add(line);
    }
  }
  return std::nullopt;
}

// Divides by known sizes until a line is left. One that is itself a multiple
// has factors that are known too.
std::optional<int> Formulas::as_product(const Values& values) {
  Values rest = values;
  std::vector<int> factors;
  std::optional<int> number;
  for (const int x : newest_first()) {
    const Formula f = formulas_[x];
    const bool is_multiple =
        f.kind == kProduct || (f.kind == kSum && f.b == 0 && f.c == 0);
    while (!is_multiple && !number) {
      Values quotients = rest;
      std::ranges::transform(rest, values_[x], quotients.begin(),
                             std::divides());
      if (first_change(quotients) == 0 ||
          !std::ranges::all_of(quotients, is_whole)) {
        break;
      }
      rest = quotients;
      factors.push_back(x);
      number = as_line(rest);
    }
  }
  for (const int x : number ? factors : std::vector<int>()) {
    number = add({kProduct, *number, x});
  }
  return number;
}

// Each point allows `b` values of c. Of those that all allow, it takes the one
// nearest to 0.
std::optional<int> Formulas::as_floor(const Values& values) {
  for (int64_t b = 2; b <= kMaxDivisor; ++b) {
    for (const int x : newest_first()) {
      for (int64_t a = 1; a <= kMaxFactor; ++a) {
        double low = -INFINITY, high = INFINITY;
        for (size_t i = 0; i < values.size(); ++i) {
          const double least = b * values[i] - a * values_[x][i];
          low = std::max(low, least);
          high = std::min(high, least + b - 1);
        }
        const Formula floor{
            kFloor, x, kOne, a, b, whole(std::min(std::max(low, 0.0), high))};
        if (low <= high && gives(floor, values, DType::kInt64)) {
          return add(floor);
        }
      }
    }
  }
  return std::nullopt;
}

// Solves for a and b by Cramer's rule, on the first points that settle them.
std::optional<int> Formulas::as_plane(const Values& values) {
  const size_t p = first_change(values);
  const std::vector<int> candidates = newest_first();
  for (const int x : candidates) {
    for (const int y : candidates) {
      const Values &xs = values_[x], &ys = values_[y];
      for (size_t q = 1; y < x && q < values.size(); ++q) {
        const auto area = [&](const Values& u, const Values& v) {
          return (u[p] - u[0]) * (v[q] - v[0]) - (u[q] - u[0]) * (v[p] - v[0]);
        };
        if (area(xs, ys) == 0) {
          continue;
        }
        const int64_t a = whole(area(values, ys) / area(xs, ys));
        const int64_t b = whole(area(xs, values) / area(xs, ys));
        const Formula plane{kSum, x, y,
                            a,    b, whole(values[0] - a * xs[0] - b * ys[0])};
        if (gives(plane, values, DType::kInt64)) {
          return add(plane);
        }
        break;
      }
    }
  }
  return std::nullopt;
}

// As the scale of a picture that is resized: of two sizes, or of a size and a
// whole number.
std::optional<int> Formulas::as_ratio(const Values& values, DType dtype) {
  const std::vector<int> candidates = newest_first();
  std::vector<Formula> ratios;
  for (const int x : candidates) {
    ratios.push_back({kRatio, x, kOne, 1, whole(values_[x][0] / values[0])});
    ratios.push_back({kRatio, kOne, x, whole(values_[x][0] * values[0]), 1});
    for (const int y : candidates) {
      ratios.push_back({kRatio, x, y, 1, 1});
    }
  }
  const auto found = std::ranges::find_if(
      ratios, [&](const Formula& f) { return gives(f, values, dtype); });
  return found != ratios.end() ? std::optional(add(*found)) : std::nullopt;
}

std::vector<double> Formulas::evaluate(const Integers& point) const {
  std::vector<double> all;
  all.reserve(formulas_.size());
  for (const Formula& formula : formulas_) {
    all.push_back(compute(formula, point, [&](int n) { return all[n]; }));
  }
  return all;
}

std::string Formulas::text(int number,
                           const std::vector<std::string>& names) const {
  const Formula& f = formulas_[number];
  const auto factor = [&](int n) {
    const Formula::Kind kind = formulas_[n].kind;
    return kind == kFree || kind == kProduct ? text(n, names)
                                             : concat('(', text(n, names), ')');
  };
  std::string sum;
  const auto add_term = [&](int64_t times, int n) {
    if (times != 0) {
      sum += times < 0 ? "-" : sum.empty() ? "" : "+";
      sum += n == kOne              ? concat(std::abs(times))
             : std::abs(times) == 1 ? factor(n)
                                    : concat(std::abs(times), '*', factor(n));
    }
  };
  if (f.kind == kFree || f.kind == kProduct) {
    return f.kind == kFree ? names[f.a] : factor(f.x) + '*' + factor(f.y);
  }
  add_term(f.a, f.x);
  add_term(f.kind == kSum ? f.b : 0, f.y);
  add_term(f.c, kOne);
  return f.kind == kSum ? sum
         : f.c == 0     ? concat(sum, "//", f.b)
                        : concat('(', sum, ")//", f.b);
}

}  // namespace tandem::internal::onnx
