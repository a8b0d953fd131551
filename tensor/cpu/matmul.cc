#include "tensor/cpu/matmul.h"

#include <algorithm>

#include "tensor/cpu/gemm.h"
#include "tensor/cpu/host_memory.h"
#include "tensor/cpu/onednn.h"
#include "tensor/cpu/panel.h"

namespace tandem::internal::cpu {
namespace {

// Multiply-adds. Below this, a second thread costs more than it saves.
constexpr int64_t kSmallProduct = 1 << 18;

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

// On one thread, and with none of a library's set-up for each call.
class SmallMatmul final : public Executable {
 public:
  explicit SmallMatmul(const Call& call)
      : a_(call.inputs[0].layout), b_(call.inputs[1].layout) {}

  void run(std::span<void* const> operands) const override {
    const int64_t m = a_.shape[1];
    const int64_t k = a_.shape[2];
    const int64_t n = b_.shape[2];
    const int64_t width = panel_width();
    const Buffer panel(host_allocator(),
                       std::min(k, kPanelDepth) * width * sizeof(float));
    for (int64_t i = 0; i < a_.shape[0]; ++i) {
      float* c = static_cast<float*>(operands[2]) + i * m * n;
      for (int64_t column = 0; column < n; column += width) {
        for (int64_t done = 0; done < k; done += kPanelDepth) {
          const int64_t columns = std::min(width, n - column);
          const int64_t depth = std::min(kPanelDepth, k - done);
          pack_panel(corner(operands[1], b_, i, done, column), depth, columns,
                     panel.data<float>());
          multiply({m, columns, depth, corner(operands[0], a_, i, 0, done),
                    panel.data<float>(), c + column, n,
                    /*accumulate=*/done > 0});
        }
      }
    }
  }

 private:
  static StridedMatrix corner(const void* data, const Layout& layout,
                              int64_t matrix, int64_t row, int64_t column) {
    const Shape& strides = layout.strides;
    return {static_cast<const float*>(data) + matrix * strides[0] +
                row * strides[1] + column * strides[2],
            strides[1], strides[2]};
  }

  Layout a_, b_;
};

class PlainMatmul final : public Executable {
 public:
  explicit PlainMatmul(const Call& call)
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
  if (call.dtype != DType::kFloat32) {
    return std::make_unique<PlainMatmul>(call);
  }
  if (numel(call.output.layout.shape) <=
      kSmallProduct / call.inputs[0].layout.shape[2]) {
    return std::make_unique<SmallMatmul>(call);
  }
  return translating_errors(
      "matmul", [&] { return std::make_unique<OneDnnMatmul>(call); });
}

}  // namespace tandem::internal::cpu
