#include "tensor/cpu/matmul/matmul.h"

#include <algorithm>

#include "tensor/cpu/matmul/gemm.h"
#include "tensor/cpu/matmul/panel.h"
#include "tensor/cpu/onednn.h"
#include "tensor/cpu/parallel.h"

namespace tandem::internal::cpu {
namespace {

bool is_transposed(const Layout& layout) {
  return !equivalent(layout, row_major(layout.shape));
}

// oneDNN wants a real stride even on a dimension of size 1.
dnnl::memory::desc describe_matrices(const Layout& layout) {
  return describe(is_transposed(layout) ? dense(layout.shape, {0, 2, 1})
                                        : row_major(layout.shape));
}

class OneDnnMatmul final : public Executable {
 public:
  explicit OneDnnMatmul(const OpSpec& spec)
      : primitive_(dnnl::matmul::primitive_desc(
            engine(), describe_matrices(spec.inputs[0].layout),
            describe_matrices(spec.inputs[1].layout),
            describe_matrices(spec.output().layout), primitive_attributes())) {}

  void run(std::span<void* const> operands) const override {
    primitive_.run({{DNNL_ARG_SRC, operands[0]},
                    {DNNL_ARG_WEIGHTS, operands[1]},
                    {DNNL_ARG_DST, operands[2]}});
  }

 private:
  Primitive primitive_;
};

// Threads share out whole products, or else the longer side of the result.
class OwnMatmul final : public Executable {
 public:
  explicit OwnMatmul(const OpSpec& spec)
      : dtype_(spec.dtype), batch_(spec.output().layout.shape[0]) {
    const Layout& a = spec.inputs[0].layout;
    const Layout& b = spec.inputs[1].layout;
    Gemm& g = gemm_;
    g = {a.shape[1], b.shape[2], a.shape[2], is_transposed(a),
         is_transposed(b)};
    g.a_stride = g.transpose_a ? g.m : g.k;
    g.b_stride = g.transpose_b ? g.k : g.n;
    g.c_stride = g.n;
  }

  void run(std::span<void* const> operands) const override {
    const Gemm& g = gemm_;
    const bool by_rows = g.m >= std::min<int64_t>(g.n, 256);
    const int64_t length = by_rows ? g.m : g.n;
    const int64_t strips = divide_up(length, kMaxLanes);
    const int parts =
        count_parts(batch_ * strips, batch_ * g.m * g.n / 8 * g.k);
    for_each_part(parts, batch_ * strips, [&](int, int64_t begin, int64_t end) {
      for (int64_t i = begin / strips; i * strips < end; ++i) {
        const int64_t first =
            std::max<int64_t>(begin - i * strips, 0) * kMaxLanes;
        Gemm part = g;
        (by_rows ? part.m : part.n) =
            std::min((end - i * strips) * kMaxLanes, length) - first;
        const int64_t row = by_rows ? first : 0;
        const int64_t column = by_rows ? 0 : first;
        const auto at = [&](int operand, int64_t offset) {
          return static_cast<std::byte*>(operands[operand]) +
                 offset * size_of(dtype_);
        };
        part.run(dtype_, at(0, i * g.m * g.k + row * (g.transpose_a ? 1 : g.k)),
                 at(1, i * g.k * g.n + column * (g.transpose_b ? g.k : 1)),
                 at(2, (i * g.m + row) * g.n + column));
      }
    });
  }

 private:
  DType dtype_;
  int64_t batch_;
  Gemm gemm_;
};

// oneDNN wins where all three sides are long, since it packs both operands, and
// on large products with a vector.
bool suits_onednn(const OpSpec& spec) {
  const int64_t m = spec.output().layout.shape[1];
  const int64_t n = spec.output().layout.shape[2];
  const int64_t k = spec.inputs[0].layout.shape[2];
  return spec.dtype == DType::kFloat32 &&
         (std::min({m, n, k}) > 128 || (n < kMaxLanes && m * k > 1 << 15));
}

}  // namespace

std::unique_ptr<Executable> prepare_matmul(const OpSpec& spec) {
  if (!suits_onednn(spec)) {
    return std::make_unique<OwnMatmul>(spec);
  }
  return prepare_onednn(
      spec.op, [spec] { return std::make_unique<OneDnnMatmul>(spec); },
      [spec] { return std::make_unique<OwnMatmul>(spec); });
}

}  // namespace tandem::internal::cpu
