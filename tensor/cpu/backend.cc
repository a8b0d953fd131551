#include "tensor/cpu/backend.h"

#include <omp.h>

#include <cstring>

#include "absl/base/no_destructor.h"
#include "tensor/cpu/conv/conv.h"
#include "tensor/cpu/halves.h"
#include "tensor/cpu/instructions.h"
#include "tensor/cpu/kernel/runners.h"
#include "tensor/cpu/matmul/matmul.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/cpu/routines.h"
#include "tensor/ir/kernel_builder.h"

namespace tandem::internal::cpu {
namespace {

// A kernel writes such a result in order. The float64 tiles write six rows at
// once, with no arithmetic to hide their conflicts in the cache.
bool is_outer_product_of_doubles(const OpSpec& spec) {
  return spec.op == Op::kMatmul && spec.dtype == DType::kFloat64 &&
         spec.inputs[0].layout.shape[2] == 1;
}

Kernel outer_product_kernel(OpSpec matmul) {
  matmul.op = Op::kMul;
  for (OperandType& input : matmul.inputs) {
    input.layout = broadcast(input.layout, matmul.output().layout.shape);
  }
  return make_kernel(matmul);
}

class CpuBackend final : public Backend {
 public:
  Allocator& allocator() override { return host_allocator(); }

  int64_t total_memory() const override { return total_host_memory(); }

  void upload(const void* host, void* device, int64_t bytes) override {
    std::memcpy(device, host, bytes);
  }

  void copy(const void* from, void* to, int64_t bytes) override {
    std::memcpy(to, from, bytes);
  }

  void download(const void* device, void* host, int64_t bytes) override {
    std::memcpy(host, device, bytes);
  }

  std::unique_ptr<Executable> prepare(const Kernel& kernel) override {
    return prepare_kernel(kernel);
  }

  std::unique_ptr<Executable> prepare(const KernelGroup& group) override {
    const auto source = [this](const OpSpec& routine, const RowCut& cut) {
      return cut.by_images ? prepare_image_rows(routine, cut, *this)
             : routine.op == Op::kMatmul ? prepare_matmul_rows(routine)
                                         : prepare_conv_rows(routine);
    };
    return group.rows > 1 ? prepare_rows(group, source) : prepare_batch(group);
  }

  const DeviceLimits& limits() const override { return kLimits; }

  bool takes_halves(Op routine) const override {
    return is_product(routine) ||
           (routine == Op::kAttention && has_bfloat16_instructions());
  }

  std::unique_ptr<Executable> prepare(const OpSpec& routine) override {
    if (is_half(routine.dtype) && is_product(routine.op)) {
      return prepare_half_product(routine, *this);
    }
    if (is_outer_product_of_doubles(routine)) {
      return prepare(outer_product_kernel(routine));
    }
    switch (routine.op) {
      case Op::kMatmul:
      case Op::kMatmulSum:
      case Op::kPackMatrix:
      case Op::kPackedMatmul:
        return prepare_matmul(routine);
      case Op::kConv:
      case Op::kConvInputGrad:
        return prepare_conv(routine);
      case Op::kConvWeightGrad:
        // Run it as a one-stage group, so that it rounds the same when fused.
        if (const auto cuts = kLimits.row_cuts(routine); !cuts.empty()) {
          return prepare(
              KernelGroup{.stages = {{{}, {0, 1, 2}, routine, cuts[0]}},
                          .operands = 3,
                          .rows = cuts[0].rows});
        }
        return prepare_conv(routine);
      case Op::kPoolSelect:
      case Op::kPoolScatter:
        return prepare_pool(routine);
      case Op::kGather:
      case Op::kScatterAdd:
      case Op::kPutRows:
      case Op::kCheckRange:
        return prepare_indexing(routine);
      case Op::kExtremum:
        return prepare_extremum(routine);
      case Op::kArgsort:
        return prepare_argsort(routine);
      case Op::kScan:
        return prepare_scan(routine);
      case Op::kAttention:
        return prepare_attention(routine);
      case Op::kAttentionGrad:
        return prepare_attention_grad(routine);
      case Op::kResample:
        return prepare_resample(routine);
      default:
        return nullptr;
    }
  }
};

}  // namespace

int thread_count() { return omp_get_max_threads(); }
void set_thread_count(int count) { omp_set_num_threads(count); }

Backend& backend() {
  static absl::NoDestructor<CpuBackend> instance;
  return *instance;
}

}  // namespace tandem::internal::cpu
