// The largest or smallest value of each line, and where it is, in one reading.
#include <cmath>
#include <functional>
#include <type_traits>

#include "tensor/cpu/parallel.h"
#include "tensor/cpu/routines.h"
#include "tensor/cpu/routines/first_extreme.h"

namespace tandem::internal::cpu {
namespace {

// As in PyTorch, the first of equal values wins, and so does the first NaN.
template <class T, class NoBetter>
class Extremum final : public Executable {
 public:
  explicit Extremum(const OpSpec& spec) : input_(spec.inputs[0].layout) {}

  void run(std::span<void* const> operands) const override {
    const int64_t size = input_.shape[1];
    const int64_t inner = input_.shape[2];
    const int64_t lines = input_.shape[0] * inner;
    const int parts = count_parts(lines, lines * size * 2);
    for_each_part(parts, lines, [&](int, int64_t begin, int64_t end) {
      for (int64_t n = begin; n < end; ++n) {
        const T* line = static_cast<const T*>(operands[0]) +
                        n / inner * input_.strides[0] +
                        n % inner * input_.strides[2];
        const int64_t place = find(line, size);
        static_cast<T*>(operands[1])[n] = line[place];
        static_cast<int64_t*>(operands[2])[n] = place;
      }
    });
  }

 private:
  int64_t find(const T* line, int64_t size) const {
    if (input_.strides[1] == 0) {
      return 0;
    }
    if constexpr (std::is_same_v<T, float>) {
      if (size >= kMinVectorLine) {
        return first_extreme(line, size,
                             std::is_same_v<NoBetter, std::greater_equal<>>);
      }
    }
    T best = line[0];
    int64_t place = 0;
    for (int64_t i = 1; i < size; ++i) {
      if (const T value = line[i]; !NoBetter()(value, best)) {
        if (std::isnan(best)) {
          break;
        }
        best = value;
        place = i;
      }
    }
    return place;
  }

  Layout input_;
};

}  // namespace

// It declines a line whose values are far apart. There the composite is the
// faster, since its kernels work on many lines at once.
std::unique_ptr<Executable> prepare_extremum(const OpSpec& spec) {
  if (spec.inputs[0].layout.strides[1] > 1) {
    return nullptr;
  }
  return visit_dtype(spec.dtype, [&](auto zero) -> std::unique_ptr<Executable> {
    using T = decltype(zero);
    if (spec.attributes.as<ExtremumAttributes>().smallest != 0) {
      return std::make_unique<Extremum<T, std::greater_equal<>>>(spec);
    }
    return std::make_unique<Extremum<T, std::less_equal<>>>(spec);
  });
}

}  // namespace tandem::internal::cpu
