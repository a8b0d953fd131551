// Matmuls and convolutions in bfloat16 by oneDNN, for processors with AMX.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/halves.h"
#include "tensor/cpu/onednn.h"
#include "tensor/ir/half.h"
#include "tensor/ir/matrices.h"

namespace tandem::internal::cpu {
namespace {

constexpr int64_t kMinSide = 32;  // Of a matrix, or in channels.
constexpr int64_t kMinProducts = 1 << 22;

// A batch of one has no batch stride, but oneDNN expects the contiguous one.
dnnl::memory::desc describe_matrices(const OperandType& operand) {
  const Matrices matrices(operand.layout);
  const Shape& shape = operand.layout.shape;
  const int64_t whole = matrices.leading * shape[matrices.transposed ? 2 : 1];
  return describe({shape,
                   {shape[0] == 1 ? whole : matrices.spacing,
                    matrices.row_stride(), matrices.column_stride()}},
                  operand.dtype);
}

class Matmul final : public Executable {
 public:
  explicit Matmul(const OpSpec& spec)
      : primitive_(dnnl::matmul::primitive_desc(
            engine(), describe_matrices(spec.inputs[0]),
            describe_matrices(spec.inputs[1]),
            describe(row_major(spec.output().layout.shape), spec.dtype),
            primitive_attributes())) {}

  void run(std::span<void* const> operands) const override {
    primitive_.run({{DNNL_ARG_SRC, operands[0]},
                    {DNNL_ARG_WEIGHTS, operands[1]},
                    {DNNL_ARG_DST, operands[2]}});
  }

 private:
  Primitive primitive_;
};

// Computes in float32 without oneDNN, for ops that run during process exit.
class InFloat32 final : public Executable {
 public:
  InFloat32(OpSpec spec, Backend& backend) {
    spec.dtype = DType::kFloat32;
    for (OperandType* operand :
         {&spec.inputs.front(), &spec.inputs.back(), &spec.outputs.front()}) {
      operand->dtype = DType::kFloat32;
      extents_.push_back(extent(operand->layout));
    }
    wide_ = backend.prepare(spec);
  }

  void run(std::span<void* const> operands) const override {
    std::array<std::vector<float>, 3> wide;
    for (size_t i = 0; i < wide.size(); ++i) {
      wide[i].resize(extents_[i]);
    }
    for (const int i : {0, 1}) {
      const auto* from = static_cast<const BFloat16*>(operands[i]);
      std::transform(from, from + extents_[i], wide[i].begin(),
                     convert<float, BFloat16>);
    }
    wide_->run(
        std::array<void*, 3>{wide[0].data(), wide[1].data(), wide[2].data()});
    std::ranges::transform(wide[2], static_cast<BFloat16*>(operands[2]),
                           convert<BFloat16, float>);
  }

 private:
  std::vector<int64_t> extents_;
  std::unique_ptr<Executable> wide_;
};

// oneDNN's fast path needs the matrices of a batch to be adjacent in memory.
bool suits_product(const OpSpec& matmul) {
  const Shape& left = matmul.inputs[0].layout.shape;
  const int64_t columns = matmul.output().layout.shape[2];
  const auto is_stacked = [](const OperandType& operand) {
    const Layout& layout = operand.layout;
    return layout.shape[0] == 1 ||
           layout.strides[0] == layout.shape[1] * layout.shape[2];
  };
  return std::min({left[1], left[2], columns}) >= kMinSide &&
         numel(left) >= kMinProducts / columns &&
         std::ranges::all_of(matmul.inputs, is_stacked);
}

bool suits_conv(const ConvProblem& problem) {
  const Sliding& s = problem.sliding;
  return s.window.groups == 1 && is_safe_for_onednn(problem.op, s) &&
         std::min(s.channels, s.out_channels) >= kMinSide &&
         s.batch * s.out_pixels() * s.taps() >=
             kMinProducts / (s.channels * s.out_channels);
}

}  // namespace

bool suits_onednn_bfloat16(const OpSpec& product) {
  return product.op == Op::kMatmul ? suits_product(product)
                                   : suits_conv(ConvProblem(product));
}

std::unique_ptr<Executable> prepare_onednn_bfloat16(const OpSpec& product,
                                                    Backend& backend) {
  return prepare_onednn(
      product.op, product.dtype,
      [product]() -> std::unique_ptr<Executable> {
        if (product.op == Op::kMatmul) {
          return std::make_unique<Matmul>(product);
        }
        return make_direct_conv(ConvProblem(product));
      },
      [product, &backend] {
        return std::make_unique<InFloat32>(product, backend);
      });
}

}  // namespace tandem::internal::cpu
