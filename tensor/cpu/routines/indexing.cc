// The routines that take indices, and the check of their range.
#include <algorithm>
#include <type_traits>

#include "tensor/cpu/parallel.h"
#include "tensor/cpu/routines.h"

namespace tandem::internal::cpu {
namespace {

class RangeCheck final : public Executable {
 public:
  explicit RangeCheck(const OpSpec& spec)
      : rule_(spec.attributes.as<RangeRule>()),
        dtype_(spec.dtype),
        count_(numel(spec.inputs[0].layout.shape)) {}

  void run(std::span<void* const> operands) const override {
    rule_.check(dtype_, operands[0], count_);
  }

 private:
  RangeRule rule_;
  DType dtype_;
  int64_t count_;
};

// kGather and kScatterAdd. Skips bad indices, which kCheckRange reports first.
template <class T>
class Indexing final : public Executable {
 public:
  explicit Indexing(const OpSpec& spec)
      : gathers_(spec.op == Op::kGather),
        indices_(spec.inputs[1].layout),
        size_((gathers_ ? spec.inputs[0] : spec.output()).layout.shape[1]) {}

  void run(std::span<void* const> operands) const override {
    const auto* from = static_cast<const T*>(operands[0]);
    const auto* indices = static_cast<const int64_t*>(operands[1]);
    auto* to = static_cast<T*>(operands[2]);
    const int64_t outer = indices_.shape[0];
    const int64_t table = size_ * indices_.shape[2];
    const int parts = count_parts(outer, numel(indices_.shape) * 2);
    const int64_t zeros = gathers_ ? 0 : outer * table;
    for_each_part(count_parts(zeros, zeros), zeros,
                  [&](int, int64_t begin, int64_t end) {
                    std::fill(to + begin, to + end, T{});
                  });
    for_each_part(parts, outer, [&](int, int64_t begin, int64_t end) {
      if (gathers_) {
        for_each_run(indices, begin, end,
                     [&](int64_t pick, int64_t place, int64_t length) {
                       std::copy_n(from + place, length, to + pick);
                     });
        return;
      }
      for_each_run(
          indices, begin, end,
          [&](int64_t pick, int64_t place, int64_t length) {
            using Wrapping =
                std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
            std::transform(
                to + place, to + place + length, from + pick, to + place,
                [](Wrapping a, Wrapping b) { return static_cast<T>(a + b); });
          });
    });
  }

 private:
  // Calls visit(offset in the gathered values, offset in the table, length) for
  // each run of elements that share an index.
  template <class Visit>
  void for_each_run(const int64_t* indices, int64_t begin, int64_t end,
                    Visit visit) const {
    const int64_t picks = indices_.shape[1];
    const int64_t inner = indices_.shape[2];
    const int64_t stride = indices_.strides[2];
    const int64_t length = stride == 0 ? inner : 1;
    for (int64_t outer = begin; outer < end; ++outer) {
      for (int64_t pick = 0; pick < picks; ++pick) {
        const int64_t* line =
            indices + outer * indices_.strides[0] + pick * indices_.strides[1];
        for (int64_t column = 0; column < inner; column += length) {
          if (const int64_t index = line[column * stride];
              index >= 0 && index < size_) {
            visit((outer * picks + pick) * inner + column,
                  (outer * size_ + index) * inner + column, length);
          }
        }
      }
    }
  }

  bool gathers_;
  Layout indices_;
  int64_t size_;
};

// As `Indexing` does, this skips a row that is out of range.
template <class T>
class PutRows final : public Executable {
 public:
  explicit PutRows(const OpSpec& spec)
      : picks_(spec.inputs[0].layout.shape[0]),
        size_(spec.output().layout.shape[0]),
        length_(spec.output().layout.shape[1]) {}

  void run(std::span<void* const> operands) const override {
    const auto* from = static_cast<const T*>(operands[0]);
    const auto* rows = static_cast<const int64_t*>(operands[1]);
    auto* table = static_cast<T*>(operands[2]);
    for (int64_t pick = 0; pick < picks_; ++pick) {
      if (const int64_t row = rows[pick]; row >= 0 && row < size_) {
        std::copy_n(from + pick * length_, length_, table + row * length_);
      }
    }
  }

 private:
  int64_t picks_, size_, length_;
};

}  // namespace

std::unique_ptr<Executable> prepare_indexing(const OpSpec& spec) {
  if (spec.op == Op::kCheckRange) {
    return std::make_unique<RangeCheck>(spec);
  }
  const auto prepare = [&](auto zero) -> std::unique_ptr<Executable> {
    if (spec.op == Op::kPutRows) {
      return std::make_unique<PutRows<decltype(zero)>>(spec);
    }
    return std::make_unique<Indexing<decltype(zero)>>(spec);
  };
  // Half types are only copied here, never added, so their bits will do.
  return is_half(spec.dtype) ? prepare(uint16_t{})
                             : visit_dtype(spec.dtype, prepare);
}

}  // namespace tandem::internal::cpu
