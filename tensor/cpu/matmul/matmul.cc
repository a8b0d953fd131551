#include "tensor/cpu/matmul/matmul.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "tensor/cpu/matmul/blocked.h"
#include "tensor/cpu/matmul/few_rows.h"
#include "tensor/cpu/matmul/gathered.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/ir/matrices.h"

namespace tandem::internal::cpu {
namespace {

// With this many products per thread, threads take whole products of a batch.
constexpr int64_t kMinProductsPerPart = 4;

// The left counts for more, since the kernels before and after a product share
// out its rows.
constexpr ProductSplit::Fetching kFetching{12, 24};

struct Sizes {
  explicit Sizes(const OpSpec& spec)
      : batch(spec.output().layout.shape[0]),
        m(spec.output().layout.shape[1]),
        n(spec.output().layout.shape[2]) {
    for (size_t i = 0; i < spec.inputs.size(); i += 2) {
      k += spec.inputs[i].layout.shape[2];
    }
  }

  int64_t cost() const { return batch * product_cost(m, n, k); }
  int parts() const { return count_parts(INT32_MAX, cost()); }

  int shares_per_product(int parts) const {
    return batch % parts == 0 || batch >= kMinProductsPerPart * parts ? 1
                                                                      : parts;
  }

  int64_t batch, m, n, k = 0;
};

template <class T = float>
Strided<T> strided(const void* data, const Matrices& matrices,
                   int64_t index = 0) {
  return {static_cast<const T*>(data) + index * matrices.spacing,
          matrices.row_stride(), matrices.column_stride()};
}

class FloatMatmul final : public Executable {
 public:
  explicit FloatMatmul(const OpSpec& spec)
      : sizes_(spec),
        is_packed_(spec.op == Op::kPackedMatmul),
        flips_(sizes_.n == 1 && spec.op == Op::kMatmul) {
    for (size_t i = 0; i < spec.inputs.size(); i += 2) {
      factors_.push_back({Matrices(spec.inputs[i].layout),
                          Matrices(spec.inputs[i + 1].layout),
                          spec.inputs[i].layout.shape[2]});
    }
    if (flips_) {
      std::swap(sizes_.m, sizes_.n);
    }
  }

  void run(std::span<void* const> operands) const override {
    const int64_t batch = sizes_.batch, m = sizes_.m, n = sizes_.n;
    auto* result = static_cast<float*>(operands.back());
    const Terms first = terms_of(operands, 0);
    const BlockedProduct like_all(m, n, first, is_packed_);
    const int parts = sizes_.parts();
    if (parts == 1 && batch == 1) {
      return like_all.run(result, n, /*accumulate=*/false);
    }
    const int count = sizes_.shares_per_product(parts);
    using enum ProductSplit::DepthCut;
    const ProductSplit shares(m, n, sizes_.k, count,
                              batch > 1                  ? kNever
                              : factors_[0].a.transposed ? kGladly
                                                         : kIfDeep,
                              kFetching);
    const int64_t scratch_size = like_all.scratch_size();
    const int64_t spares = shares.depth_parts() - 1;
    const Buffer workspace =
        take_workspace((parts * scratch_size + spares * m * n) * sizeof(float));
    float* spare_results = workspace.data<float>() + parts * scratch_size;
    for_each_part(parts, batch * count,
                  [&](int part, int64_t begin, int64_t end) {
                    for (int64_t item = begin; item < end; ++item) {
                      const Terms terms = terms_of(operands, item / count);
                      float* c = spares > 0 && item > 0
                                     ? spare_results + (item - 1) * m * n
                                     : result + item / count * m * n;
                      BlockedProduct(m, n, terms, is_packed_)
                          .run(shares[item % count], c, n, /*accumulate=*/false,
                               workspace.data<float>() + part * scratch_size);
                    }
                  });
    if (spares > 0) {
      add_copies(spare_results, spares, m * n, result);
    }
  }

 private:
  using Terms = absl::FixedArray<Term, 1>;

  struct Factors {
    Matrices a, b;
    int64_t depth;
  };

  Terms terms_of(std::span<void* const> operands, int64_t index) const {
    Terms terms(factors_.size());
    for (size_t i = 0; i < factors_.size(); ++i) {
      const StridedMatrix a = strided(operands[2 * i], factors_[i].a, index);
      const StridedMatrix b =
          strided(operands[2 * i + 1], factors_[i].b, index);
      terms[i] = flips_
                     ? Term{b.transposed(), a.transposed(), factors_[i].depth}
                     : Term{a, b, factors_[i].depth};
    }
    return terms;
  }

  Sizes sizes_;
  bool is_packed_;
  // Computes an [m, 1] result as its transpose, since a row fills SIMD vectors.
  bool flips_;
  std::vector<Factors> factors_;
};

// Integers wrap around, and are not tuned.
template <class T>
class IntegerMatmul final : public Executable {
 public:
  explicit IntegerMatmul(const OpSpec& spec)
      : sizes_(spec), a_(spec.inputs[0].layout), b_(spec.inputs[1].layout) {}

  void run(std::span<void* const> operands) const override {
    const int64_t m = sizes_.m, n = sizes_.n, k = sizes_.k;
    for_each_dealt(sizes_.parts(), sizes_.batch * m, [&](int, int64_t row) {
      const Strided<T> a = strided<T>(operands[0], a_, row / m);
      const Strided<T> b = strided<T>(operands[1], b_, row / m);
      T* c = static_cast<T*>(operands[2]) + row * n;
      std::fill_n(c, n, T{});
      for (int64_t p = 0; p < k; ++p) {
        const auto x = static_cast<uint64_t>(*a.from(row % m, p).data);
        for (int64_t j = 0; j < n; ++j) {
          c[j] = static_cast<T>(c[j] + x * *b.from(p, j).data);
        }
      }
    });
  }

 private:
  Sizes sizes_;
  Matrices a_, b_;
};

class PackMatrix final : public Executable {
 public:
  explicit PackMatrix(const Layout& layout)
      : matrix_(layout), k_(layout.shape[1]), n_(layout.shape[2]) {}

  void run(std::span<void* const> operands) const override {
    const int64_t blocks = divide_up(n_, kPackedColumns);
    for_each_part(count_parts(blocks, 2 * k_ * n_), blocks,
                  [&](int, int64_t begin, int64_t end) {
                    const int64_t first = begin * kPackedColumns;
                    pack_matrix(
                        strided(operands[0], matrix_), k_,
                        {first, std::min(end * kPackedColumns, n_) - first},
                        static_cast<float*>(operands[1]));
                  });
  }

 private:
  Matrices matrix_;
  int64_t k_, n_;
};

// Each thread packs all of the right operand.
class MatmulRows final : public RowSource {
 public:
  explicit MatmulRows(const OpSpec& spec)
      : sizes_(spec), a_(spec.inputs[0].layout), b_(spec.inputs[1].layout) {}

  Needs needs() const override {
    return {
        sizes_.cost(),
        sizes_.k * padded_to(sizes_.n, kPackedColumns) * int64_t{sizeof(float)},
        kStripRows};
  }

  void start(const void* weights, void* packed) const override {
    pack_matrix(strided(weights, b_), sizes_.k, {0, sizes_.n},
                static_cast<float*>(packed));
  }

  void run(Operands operands, void* packed, int64_t /*first*/,
           int64_t count) const override {
    const Term term{strided(operands[0], a_),
                    {static_cast<const float*>(packed)},
                    sizes_.k};
    BlockedProduct(sizes_.m, sizes_.n, {&term, 1}, /*is_packed=*/true)
        .run({{0, count}, {0, sizes_.n}, {0, sizes_.k}},
             static_cast<float*>(operands[2]), sizes_.n,
             /*accumulate=*/false, /*scratch=*/nullptr);
  }

 private:
  Sizes sizes_;
  Matrices a_, b_;
};

}  // namespace

bool is_large_matmul(const OpSpec& spec) {
  constexpr int64_t kUncachedWeights = 1 << 20;
  const Sizes s(spec);
  return spec.op == Op::kMatmul && s.m > kMaxFewRows &&
         s.n > 2 * kPackedColumns &&
         s.k * s.n >
             (s.m > kMaxPackedRows ? 4 * kMaxRowWeights : kUncachedWeights);
}

std::unique_ptr<Executable> prepare_matmul(const OpSpec& spec) {
  if (spec.op == Op::kPackMatrix) {
    return std::make_unique<PackMatrix>(spec.inputs[0].layout);
  }
  return visit_dtype(
      spec.dtype, [&]<class T>(T /*zero*/) -> std::unique_ptr<Executable> {
        if constexpr (std::is_integral_v<T>) {
          return std::make_unique<IntegerMatmul<T>>(spec);
        } else if constexpr (std::is_same_v<T, double>) {
          return has_few_rows(spec) ? prepare_few_rows(spec)
                                    : prepare_gathered_matmul(spec);
        } else {
          return is_large_matmul(spec) ? prepare_gathered_matmul(spec)
                                       : std::make_unique<FloatMatmul>(spec);
        }
      });
}

std::unique_ptr<RowSource> prepare_matmul_rows(const OpSpec& spec) {
  return spec.dtype == DType::kFloat32 ? std::make_unique<MatmulRows>(spec)
                                       : prepare_gathered_rows(spec);
}

}  // namespace tandem::internal::cpu
