#include "tensor/cpu/reduction.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "tensor/cpu/simd.h"

namespace tandem::internal::cpu {
namespace {

// Bounds the rounding error of the additions that are made in float32.
constexpr int kMaxHeldBlocks = 16;

template <class T>
struct Sum {
  using Value = T;
  using Partial = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  static constexpr Partial kIdentity = 0;
  static Partial combine(Partial a, Partial b) { return a + b; }
};

template <class T>
struct Max {
  using Value = T;
  using Partial = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T kIdentity = [] {
    if constexpr (Limits::has_infinity) {
      return -Limits::infinity();
    }
    return Limits::lowest();
  }();
  static T combine(T a, T b) { return a > b || a != a ? a : b; }
};

template <class R>
void start(void* partial, int64_t size) {
  std::fill_n(static_cast<R::Partial*>(partial), size, R::kIdentity);
}

template <class R>
void fold_row(const typename R::Value* values, int64_t count,
              typename R::Partial* to, int64_t stride) {
  if constexpr (std::is_same_v<R, Sum<float>>) {
    if (stride == 0) {
      *to += simd_sum(values, count);
      return;
    }
    if (stride == 1) {
      return simd_add_to(to, values, count);
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    to[i * stride] = R::combine(to[i * stride], values[i]);
  }
}

template <class R>
void fold(const void* values, Block block, const Placement& placement,
          int64_t offset, void* partial) {
  for (int64_t row = 0; row < block.rows; ++row) {
    fold_row<R>(
        static_cast<const R::Value*>(values) + row * block.columns,
        block.columns,
        static_cast<R::Partial*>(partial) + offset + row * placement.row_stride,
        placement.column_stride);
  }
}

template <class R>
void finish(const std::byte* partials, int parts, int64_t spacing, int64_t size,
            void* out) {
  for (int64_t i = 0; i < size; ++i) {
    typename R::Partial total = R::kIdentity;
    for (int part = 0; part < parts; ++part) {
      const void* partial = partials + part * spacing;
      total = R::combine(total, static_cast<const R::Partial*>(partial)[i]);
    }
    static_cast<R::Value*>(out)[i] = static_cast<R::Value>(total);
  }
}

template <class R>
Reduction make_reduction(Op pointwise, DType dtype) {
  return {find_block_op(pointwise, dtype, dtype), start<R>, fold<R>, finish<R>};
}

}  // namespace

Reduction Reduction::find(Op op, DType dtype) {
  return visit_dtype(dtype, [&](auto zero) {
    using T = decltype(zero);
    return op == Op::kSum ? make_reduction<Sum<T>>(Op::kAdd, dtype)
                          : make_reduction<Max<T>>(Op::kMaximum, dtype);
  });
}

void Accumulator::add(const void* values, Block block, int64_t offset) {
  if (!placement_.stationary) {
    return reduction_.fold(values, block, placement_, offset, partial_);
  }
  // Blocks of one size have one shape, since only one side is ever cut short.
  if (offset != offset_ || block.size() != block_.size() ||
      held_ == kMaxHeldBlocks) {
    flush();
  }
  if (held_++ == 0) {
    block_ = block;
    offset_ = offset;
    std::memcpy(scratch_, values, block.size() * placement_.element_size);
  } else {
    reduction_.combine(block.size(), scratch_, scratch_, values, nullptr);
  }
}

void Accumulator::flush() {
  if (held_ > 0) {
    reduction_.fold(scratch_, block_, placement_, offset_, partial_);
    held_ = 0;
  }
}

}  // namespace tandem::internal::cpu
