#include "tensor/cpu/halves.h"

#include <algorithm>

#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/instructions.h"
#include "tensor/cpu/matmul/few_rows.h"
#include "tensor/cpu/matmul/gathered.h"

namespace tandem::internal::cpu {
namespace {

enum class HalfMethod { kWidened, kFewRows, kAmx, kGathered };

// Float32 has better algorithms for few channels, and Winograd's may save more
// than the instructions do.
bool gains_from_bfloat16(const ConvProblem& problem) {
  const Sliding& s = problem.sliding;
  const int64_t least = kMaxLanes * s.window.groups;
  return (s.channels >= least || has_long_runs(problem.op, s)) &&
         s.out_channels >= least && fits_gathered(problem) &&
         !choose_winograd(problem, /*threads=*/1);
}

HalfMethod choose_method(const OpSpec& spec) {
  if (spec.op != Op::kMatmul) {
    const ConvProblem problem(spec);
    if (problem.product) {
      return choose_method(*problem.product);
    }
    if (!gains_from_bfloat16(problem)) {
      return HalfMethod::kWidened;
    }
  } else if (has_few_rows(spec)) {
    return HalfMethod::kFewRows;
  }
  if (spec.dtype != DType::kBFloat16 || !has_bfloat16_instructions()) {
    return HalfMethod::kWidened;
  }
  return has_amx() && suits_onednn_bfloat16(spec) ? HalfMethod::kAmx
                                                  : HalfMethod::kGathered;
}

}  // namespace

bool is_gathered_bfloat16(const OpSpec& product) {
  return is_product(product.op) && product.dtype == DType::kBFloat16 &&
         choose_method(product) == HalfMethod::kGathered;
}

std::unique_ptr<Executable> prepare_half_product(const OpSpec& product,
                                                 Backend& backend) {
  if (product.op != Op::kMatmul) {
    if (const auto matmul = ConvProblem(product).product) {
      return prepare_half_product(*matmul, backend);
    }
  }
  switch (choose_method(product)) {
    case HalfMethod::kWidened:
      return nullptr;
    case HalfMethod::kFewRows:
      return prepare_few_rows(product);
    case HalfMethod::kAmx:
      return prepare_onednn_bfloat16(product, backend);
    case HalfMethod::kGathered:
      return product.op == Op::kMatmul
                 ? prepare_gathered_matmul(product)
                 : prepare_gathered_conv(ConvProblem(product));
  }
  __builtin_unreachable();
}

}  // namespace tandem::internal::cpu
