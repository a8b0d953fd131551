// kArgsort: the indices of the first k values of each row, in sorted order.
#include <algorithm>
#include <cmath>
#include <vector>

#include "tensor/cpu/parallel.h"
#include "tensor/cpu/routines.h"

namespace tandem::internal::cpu {
namespace {

template <class T>
class Argsort final : public Executable {
 public:
  explicit Argsort(const OpSpec& spec)
      : lines_(spec.inputs[0].layout.shape[0]),
        size_(spec.inputs[0].layout.shape[1]),
        kept_(spec.output().layout.shape[1]),
        descending_(spec.attributes.as<ArgsortAttributes>().descending != 0) {}

  void run(std::span<void* const> operands) const override {
    const int parts = count_parts(lines_, lines_ * size_ * 16);
    for_each_part(parts, lines_, [&](int, int64_t begin, int64_t end) {
      std::vector<Entry> entries(size_);
      for (int64_t line = begin; line < end; ++line) {
        const T* values = static_cast<const T*>(operands[0]) + line * size_;
        for (int64_t i = 0; i < size_; ++i) {
          entries[i] = {values[i], i};
        }
        order(entries);
        std::transform(entries.begin(), entries.begin() + kept_,
                       static_cast<int64_t*>(operands[1]) + line * kept_,
                       [](const Entry& entry) { return entry.place; });
      }
    });
  }

 private:
  struct Entry {
    T value;
    int64_t place;
  };

  static bool is_below(T a, T b) {
    return a < b || (std::isnan(b) && !std::isnan(a));
  }

  // Ties are broken by index, which makes the sort stable.
  void order(std::vector<Entry>& entries) const {
    const auto precedes = [this](const Entry& a, const Entry& b) {
      return is_below(a.value, b.value)   ? !descending_
             : is_below(b.value, a.value) ? descending_
                                          : a.place < b.place;
    };
    const auto last = entries.begin() + kept_;
    std::nth_element(entries.begin(), last, entries.end(), precedes);
    std::sort(entries.begin(), last, precedes);
  }

  int64_t lines_, size_, kept_;
  bool descending_;
};

}  // namespace

std::unique_ptr<Executable> prepare_argsort(const OpSpec& spec) {
  return visit_dtype(spec.dtype, [&](auto zero) -> std::unique_ptr<Executable> {
    return std::make_unique<Argsort<decltype(zero)>>(spec);
  });
}

}  // namespace tandem::internal::cpu
