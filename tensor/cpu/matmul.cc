#include "tensor/cpu/matmul.h"

#include "tensor/cpu/gemm.h"
#include "tensor/cpu/onednn.h"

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
  explicit OneDnnMatmul(const Call& call)
      : primitive_(dnnl::matmul::primitive_desc(
            engine(), describe_matrices(call.inputs[0].layout),
            describe_matrices(call.inputs[1].layout),
            describe_matrices(call.output.layout), primitive_attributes())) {}

  void run(std::span<void* const> operands) const override {
    primitive_.run({{DNNL_ARG_SRC, operands[0]},
                    {DNNL_ARG_WEIGHTS, operands[1]},
                    {DNNL_ARG_DST, operands[2]}});
  }

 private:
  Primitive primitive_;
};

class GemmMatmul final : public Executable {
 public:
  explicit GemmMatmul(const Call& call)
      : dtype_(call.dtype), batch_(call.output.layout.shape[0]) {
    const Layout& a = call.inputs[0].layout;
    const Layout& b = call.inputs[1].layout;
    Gemm& g = gemm_;
    g = {a.shape[1], b.shape[2], a.shape[2], is_transposed(a),
         is_transposed(b)};
    g.a_stride = g.transpose_a ? g.m : g.k;
    g.b_stride = g.transpose_b ? g.k : g.n;
    g.c_stride = g.n;
  }

  void run(std::span<void* const> operands) const override {
    const Gemm& g = gemm_;
    for (int64_t i = 0; i < batch_; ++i) {
      const auto matrix = [&](int operand, int64_t size) {
        return static_cast<std::byte*>(operands[operand]) +
               i * size * size_of(dtype_);
      };
      g.run(dtype_, matrix(0, g.m * g.k), matrix(1, g.k * g.n),
            matrix(2, g.m * g.n));
    }
  }

 private:
  DType dtype_;
  int64_t batch_;
  Gemm gemm_;
};

}  // namespace

std::unique_ptr<Executable> prepare_matmul(const Call& call) {
  if (call.dtype != DType::kFloat32 || getenv("SGEMM")) {
    return std::make_unique<GemmMatmul>(call);
  }
  return translating_errors(
      "matmul", [&] { return std::make_unique<OneDnnMatmul>(call); });
}

}  // namespace tandem::internal::cpu
