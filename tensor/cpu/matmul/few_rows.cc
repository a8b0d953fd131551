// Highway compiles this file once for each instruction set.
#include "tensor/cpu/matmul/few_rows.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/ir/matrices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/matmul/few_rows.cc"
#include "hwy/foreach_target.h"
#include "tensor/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::internal::cpu::HWY_NAMESPACE {
namespace {

// The sums of this many columns stay in the first-level cache.
constexpr int64_t kChunk = 2048;

// c[few, many] = a[few, depth] b[depth, many]
template <class T>
class FewRows {
 public:
  using Sum = std::conditional_t<std::is_same_v<T, double>, double, float>;

  // `scratch` has room for `a` and a chunk of `c`, as sums.
  FewRows(Strided<T> a, int64_t few, int64_t depth, Sum* scratch)
      : few_(few), depth_(depth), sums_(scratch), a_(scratch + few * kChunk) {
    for (int64_t i = 0; i < few; ++i) {
      const T* row = a.from(i, 0).data;
      int64_t k = 0;
      for (; a.column_stride == 1 && k + kCount <= depth; k += kCount) {
        hn::StoreU(load(row + k, kCount), kTag, a_ + i * depth + k);
      }
      for (; k < depth; ++k) {
        a_[i * depth + k] = hwy::ConvertScalarTo<Sum>(row[k * a.column_stride]);
      }
    }
  }

  void multiply(Strided<T> b, int64_t many, T* c, int64_t row_stride,
                int64_t column_stride) const {
    static constexpr std::array kByRows{
        &FewRows::sum_chunk<1>, &FewRows::sum_chunk<2>, &FewRows::sum_chunk<3>,
        &FewRows::sum_chunk<kMaxFewRows>};
    for (int64_t first = 0; first < many; first += kChunk) {
      const int64_t count = std::min(kChunk, many - first);
      (this->*kByRows[few_ - 1])(b.from(0, first), count);
      for (int64_t i = 0; i < few_; ++i) {
        for (int64_t j = 0; j < count; ++j) {
          c[i * row_stride + (first + j) * column_stride] =
              hwy::ConvertScalarTo<T>(sums_[i * kChunk + j]);
        }
      }
    }
  }

 private:
  static constexpr hn::ScalableTag<Sum> kTag{};
  static constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(kTag));
  static constexpr int kLines = 4;  // Of `b`, which are read side by side.
  using Sums = hn::Vec<hn::ScalableTag<Sum>>;

  template <class From>
  static HWY_INLINE Sums load(const From* from, int64_t count) {
    const hn::Rebind<hwy::MakeUnsigned<From>, decltype(kTag)> bits;
    const auto* data = reinterpret_cast<const hwy::MakeUnsigned<From>*>(from);
    const auto values = hn::BitCast(
        hn::Rebind<From, decltype(kTag)>(),
        count >= kCount ? hn::LoadU(bits, data) : hn::LoadN(bits, data, count));
    if constexpr (std::is_same_v<From, Sum>) {
      return values;
    } else {
      return hn::PromoteTo(kTag, values);
    }
  }

  template <int kFew>
  HWY_FLATTEN void sum_chunk(Strided<T> b, int64_t many) const {
    if (b.row_stride == 1) {
      int64_t j = 0;
      for (; j + kLines <= many; j += kLines) {
        dot_columns<kFew, kLines>(b, j);
      }
      for (; j < many; ++j) {
        dot_columns<kFew, 1>(b, j);
      }
      return;
    }
    for (int i = 0; i < kFew; ++i) {
      std::fill_n(sums_ + i * kChunk, padded_to(many, kCount), Sum{});
    }
    int64_t k = 0;
    for (; k + kLines <= depth_; k += kLines) {
      add_rows<kFew, kLines>(b, k, many);
    }
    for (; k < depth_; ++k) {
      add_rows<kFew, 1>(b, k, many);
    }
  }

  template <int kFew, int kColumns>
  HWY_INLINE void dot_columns(Strided<T> b, int64_t first) const {
    Sums sums[kColumns * kFew];
#pragma GCC unroll 16
    for (Sums& sum : sums) {
      sum = hn::Zero(kTag);
    }
    const auto add = [&](int64_t k, int64_t count) HWY_ATTR {
#pragma GCC unroll 4
      for (int j = 0; j < kColumns; ++j) {
        const Sums column = load(b.from(k, first + j).data, count);
#pragma GCC unroll 4
        for (int i = 0; i < kFew; ++i) {
          Sums& sum = sums[j * kFew + i];
          sum = hn::MulAdd(column, load(a_ + i * depth_ + k, count), sum);
        }
      }
    };
    constexpr int64_t kLine = kCacheLine / sizeof(T);
    int64_t k = 0;
    for (; k + kLine <= depth_; k += kLine) {
#pragma GCC unroll 4
      for (int j = 0; j < kColumns; ++j) {
        __builtin_prefetch(b.from(k, first + kColumns + j).data, 0, 2);
      }
#pragma GCC unroll 2
      for (int64_t at = 0; at < kLine; at += kCount) {
        add(k + at, kCount);
      }
    }
    for (; k < depth_; k += kCount) {
      add(k, depth_ - k);
    }
#pragma GCC unroll 16
    for (int n = 0; n < kColumns * kFew; ++n) {
      sums_[n % kFew * kChunk + first + n / kFew] =
          hn::ReduceSum(kTag, sums[n]);
    }
  }

  template <int kFew, int kRows>
  HWY_INLINE void add_rows(Strided<T> b, int64_t first, int64_t many) const {
    for (int64_t j = 0; j < many; j += kCount) {
      Sums rows[kRows];
#pragma GCC unroll 4
      for (int k = 0; k < kRows; ++k) {
        const T* from = b.data + (first + k) * b.row_stride + j;
        __builtin_prefetch(from + kRows * b.row_stride, 0, 2);
        rows[k] = load(from, many - j);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kFew; ++i) {
        Sums sum = hn::LoadU(kTag, sums_ + i * kChunk + j);
#pragma GCC unroll 4
        for (int k = 0; k < kRows; ++k) {
          sum = hn::MulAdd(hn::Set(kTag, a_[i * depth_ + first + k]), rows[k],
                           sum);
        }
        hn::StoreU(sum, kTag, sums_ + i * kChunk + j);
      }
    }
  }

  int64_t few_, depth_;
  Sum *sums_, *a_;
};

// A product with a few columns is computed as its transpose.
template <class T>
class FewRowsMatmul final : public Executable {
 public:
  explicit FewRowsMatmul(const OpSpec& spec)
      : a_(spec.inputs[0].layout),
        b_(spec.inputs[1].layout),
        shape_(spec.output().layout.shape),
        depth_(spec.inputs[0].layout.shape[2]) {}

  void run(std::span<void* const> operands) const override {
    using Sum = FewRows<T>::Sum;
    const int64_t batch = shape_[0], m = shape_[1], n = shape_[2];
    const bool flips = n < m;
    const int64_t few = std::min(m, n), many = std::max(m, n);
    const int64_t units = divide_up(many, kMaxLanes);
    const int parts = count_parts(batch * units, batch * many * depth_);
    const int64_t own = padded_to(few * (kChunk + depth_), kMaxLanes);
    const Buffer workspace = take_workspace(parts * own * sizeof(Sum));
    for_each_part(parts, batch * units, [&](int part, int64_t at, int64_t end) {
      for (int64_t i = at / units; i * units < end; ++i) {
        const auto matrix = [&](int operand, const Matrices& all) {
          return Strided<T>{
              static_cast<T*>(operands[operand]) + i * all.spacing,
              all.row_stride(), all.column_stride()};
        };
        const Strided<T> a = matrix(0, a_), b = matrix(1, b_);
        const int64_t first = std::max<int64_t>(at - i * units, 0) * kMaxLanes;
        const int64_t last = std::min((end - i * units) * kMaxLanes, many);
        FewRows<T>(flips ? b.transposed() : a, few, depth_,
                   workspace.data<Sum>() + part * own)
            .multiply((flips ? a.transposed() : b).from(0, first), last - first,
                      static_cast<T*>(operands[2]) + i * m * n +
                          first * (flips ? n : 1),
                      flips ? 1 : n, flips ? n : 1);
      }
    });
  }

 private:
  Matrices a_, b_;
  Shape shape_;
  int64_t depth_;
};

std::unique_ptr<Executable> make_few_rows(const OpSpec& spec) {
  switch (spec.dtype) {
    case DType::kBFloat16:
      return std::make_unique<FewRowsMatmul<hwy::bfloat16_t>>(spec);
    case DType::kFloat16:
      return std::make_unique<FewRowsMatmul<hwy::float16_t>>(spec);
    default:
      return std::make_unique<FewRowsMatmul<double>>(spec);
  }
}

}  // namespace
}  // namespace tandem::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem::internal::cpu {

HWY_EXPORT(make_few_rows);

// A shallow product would fill no vector.
bool has_few_rows(const OpSpec& matmul) {
  const Shape& shape = matmul.output().layout.shape;
  return std::min(shape[1], shape[2]) <= kMaxFewRows &&
         matmul.inputs[0].layout.shape[2] >= kMaxLanes;
}

std::unique_ptr<Executable> prepare_few_rows(const OpSpec& matmul) {
  return HWY_DYNAMIC_DISPATCH(make_few_rows)(matmul);
}

}  // namespace tandem::internal::cpu
#endif
