// Running sums and products, as one linear recurrence.
#include <algorithm>
#include <array>
#include <type_traits>

#include "tensor/cpu/parallel.h"
#include "tensor/cpu/routines.h"

namespace tandem::internal::cpu {
namespace {

// Neighbouring lines advance together, so that memory is read in order.
constexpr int64_t kLinesAtOnce = 64;

template <class T>
class Scan final : public Executable {
 public:
  explicit Scan(const OpSpec& spec)
      : shape_(spec.output().layout.shape),
        has_factors_(spec.inputs.size() == 2),
        reversed_(spec.attributes.as<ScanAttributes>().reversed != 0) {}

  void run(std::span<void* const> operands) const override {
    const int64_t size = shape_[1], inner = shape_[2];
    const int64_t across = divide_up(inner, kLinesAtOnce);
    const int64_t bundles = shape_[0] * across;
    const int parts = count_parts(bundles, 2 * numel(shape_));
    for_each_part(parts, bundles, [&](int, int64_t begin, int64_t end) {
      for (int64_t bundle = begin; bundle < end; ++bundle) {
        const int64_t outer = across == 1 ? bundle : bundle / across;
        const int64_t first = (bundle - outer * across) * kLinesAtOnce;
        advance(operands, outer * size * inner + first,
                std::min(kLinesAtOnce, inner - first));
      }
    });
  }

 private:
  // As in PyTorch, float32 accumulates in double. Integers wrap.
  using Wide =
      std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;

  void advance(std::span<void* const> operands, int64_t start,
               int64_t lines) const {
    const auto* terms = static_cast<const T*>(operands[0]);
    const auto* factors = static_cast<const T*>(operands[1]);
    auto* results = static_cast<T*>(operands.back());
    const int64_t size = shape_[1], inner = shape_[2];
    const int64_t step = reversed_ ? -inner : inner;
    int64_t at = start + (reversed_ ? (size - 1) * inner : 0);
    // A single line keeps its total in a register.
    if (lines == 1) {
      Wide total = 0;
      for (int64_t i = 0; i < size; ++i, at += step) {
        total = has_factors_ && i > 0 ? total * Wide(factors[at]) : total;
        results[at] = static_cast<T>(total += Wide(terms[at]));
      }
      return;
    }
    std::array<Wide, kLinesAtOnce> totals{};
    for (int64_t i = 0; i < size; ++i, at += step) {
      if (has_factors_ && i > 0) {
#pragma omp simd
        for (int64_t k = 0; k < lines; ++k) {
          totals[k] *= Wide(factors[at + k]);
        }
      }
#pragma omp simd
      for (int64_t k = 0; k < lines; ++k) {
        results[at + k] = static_cast<T>(totals[k] += Wide(terms[at + k]));
      }
    }
  }

  Shape shape_;
  bool has_factors_, reversed_;
};

}  // namespace

std::unique_ptr<Executable> prepare_scan(const OpSpec& spec) {
  return visit_dtype(spec.dtype, [&](auto zero) -> std::unique_ptr<Executable> {
    return std::make_unique<Scan<decltype(zero)>>(spec);
  });
}

}  // namespace tandem::internal::cpu
