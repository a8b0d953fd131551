// Matmuls and convolutions on the processor's bfloat16 instructions, by oneDNN.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/onednn.h"
#include "tensor/cpu/routines.h"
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

// Declines where float32 would use Winograd, which saves as much as bfloat16.
bool suits_conv(ConvProblem problem) {
  const Sliding& s = problem.sliding;
  problem.dtype = DType::kFloat32;
  const ConvAlgorithm wide = choose_algorithm(problem, /*threads=*/1);
  return s.window.groups == 1 && is_safe_for_onednn(problem.op, s) &&
         std::min(s.channels, s.out_channels) >= kMinSide &&
         s.batch * s.out_pixels() * s.taps() >=
             kMinProducts / (s.channels * s.out_channels) &&
         wide != ConvAlgorithm::kWinograd3x3 &&
         wide != ConvAlgorithm::kWinograd;
}

// Returns null if oneDNN should not run this routine.
Recipe find_recipe(const OpSpec& routine) {
  if (routine.op == Op::kMatmul) {
    return suits_product(routine)
               ? [routine] { return std::make_unique<Matmul>(routine); }
               : Recipe();
  }
  const ConvProblem problem(routine);
  if (problem.product) {
    return find_recipe(*problem.product);
  }
  return suits_conv(problem) ? [problem] { return make_direct_conv(problem); }
                             : Recipe();
}

}  // namespace

bool has_bfloat16_instructions() {
  constexpr int kWanted = dnnl_cpu_isa_avx512_core_bf16;
  static const bool kHas = (dnnl_get_effective_cpu_isa() & kWanted) == kWanted;
  return kHas;
}

std::unique_ptr<Executable> prepare_bfloat16(const OpSpec& routine,
                                             Backend& backend) {
  Recipe recipe =
      routine.dtype == DType::kBFloat16 ? find_recipe(routine) : nullptr;
  if (recipe == nullptr) {
    return nullptr;
  }
  return prepare_onednn(routine.op, routine.dtype, std::move(recipe),
                        [routine, &backend] {
                          return std::make_unique<InFloat32>(routine, backend);
                        });
}

}  // namespace tandem::internal::cpu
