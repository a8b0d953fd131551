#include "tensor/cpu/matmul/onednn_matmul.h"

#include <algorithm>
#include <utility>

#include "tensor/cpu/matmul/panel.h"

namespace tandem::internal::cpu {
namespace {

constexpr bool kUseOneDnn = false;

bool is_transposed(const Layout& layout) {
  return !equivalent(layout, row_major(layout.shape));
}

// oneDNN wants a real stride even on a dimension of size 1.
Layout dense_matrices(const Layout& layout) {
  return is_transposed(layout) ? dense(layout.shape, {0, 2, 1})
                               : row_major(layout.shape);
}

class OneDnnMatmul final : public Executable {
 public:
  explicit OneDnnMatmul(const OpSpec& spec)
      : primitive_(dnnl::matmul::primitive_desc(
            engine(), describe(dense_matrices(spec.inputs[0].layout)),
            describe(dense_matrices(spec.inputs[1].layout)),
            describe(dense_matrices(spec.output().layout)),
            primitive_attributes())) {}

  void run(std::span<void* const> operands) const override {
    primitive_.run({{DNNL_ARG_SRC, operands[0]},
                    {DNNL_ARG_WEIGHTS, operands[1]},
                    {DNNL_ARG_DST, operands[2]}});
  }

 private:
  Primitive primitive_;
};

}  // namespace

// It is at its best where all three sides are long, and on large products with
// a vector.
bool suits_onednn(const OpSpec& matmul) {
  const int64_t m = matmul.output().layout.shape[1];
  const int64_t n = matmul.output().layout.shape[2];
  const int64_t k = matmul.inputs[0].layout.shape[2];
  const auto is_dense = [](const OperandType& input) {
    return equivalent(input.layout, dense_matrices(input.layout));
  };
  return kUseOneDnn && matmul.op == Op::kMatmul &&
         matmul.dtype == DType::kFloat32 &&
         std::ranges::all_of(matmul.inputs, is_dense) &&
         (std::min({m, n, k}) > 128 || (n < kMaxLanes && m * k > 1 << 15));
}

std::unique_ptr<Executable> prepare_onednn_matmul(const OpSpec& matmul,
                                                  Recipe otherwise) {
  return prepare_onednn(
      matmul.op, [matmul] { return std::make_unique<OneDnnMatmul>(matmul); },
      std::move(otherwise));
}

}  // namespace tandem::internal::cpu
