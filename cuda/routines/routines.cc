// Runs the routines that cuBLAS and cuDNN lack, on Tandem's own kernels.
#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "cuda/control.h"
#include "cuda/executables.h"
#include "cuda/routines/device_function.h"

namespace tandem::internal::cuda {
namespace {

// The headers of cuda/device, as text.
constexpr std::string_view kIndexingSource =
#include "cuda/device/indexing.inc"
    ;
constexpr std::string_view kMatmulSource =
#include "cuda/device/matmul.inc"
    ;
constexpr std::string_view kPutRowsSource =
#include "cuda/device/put_rows.inc"
    ;
constexpr std::string_view kRangeCheckSource =
#include "cuda/device/range_check.inc"
    ;
constexpr std::string_view kSortSource =
#include "cuda/device/sort.inc"
    ;

KernelArguments indexing_sizes(const OpSpec& spec) {
  const Layout& indices = spec.inputs[1].layout;
  const Shape& table =
      (spec.op == Op::kGather ? spec.inputs[0] : spec.output()).layout.shape;
  return {table[1],
          divisor_word(indices.shape[1]),
          divisor_word(table[2]),
          indices.strides[0],
          indices.strides[1],
          indices.strides[2]};
}

class ScatterAdd final : public Executable {
 public:
  ScatterAdd(Gpu& gpu, OpSpec spec) : gpu_(gpu), spec_(std::move(spec)) {
    kernel();  // Announces it.
  }

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    gpu_.memory.fill(operands[2], 0,
                     numel(spec_.output().layout.shape) * size_of(spec_.dtype));
    kernel().run(operands);
  }

 private:
  const DeviceFunction& kernel() const {
    const bool atomic =
        is_floating(spec_.dtype) && !tandem::cuda::settings().deterministic;
    const Shape& picks = spec_.inputs[0].layout.shape;
    std::optional<DeviceFunction>& kernel = kernels_[atomic ? 1 : 0];
    return kernel ? *kernel
                  : kernel.emplace(
                        gpu_, spec_,
                        DeviceCall{
                            kIndexingSource,
                            atomic ? "scatter_atomically" : "scatter_in_order",
                            atomic ? numel(picks) : picks[0] * picks[2],
                            indexing_sizes(spec_)});
  }

  Gpu& gpu_;
  OpSpec spec_;
  mutable std::optional<DeviceFunction>
      kernels_[2];  // Under the stream's lock.
};

class PutRows final : public Executable {
 public:
  PutRows(Gpu& gpu, const OpSpec& spec)
      : gpu_(gpu),
        slots_(2 * spec.inputs[0].layout.shape[0]),
        claim_(kernel(spec, "claim_rows", spec.inputs[0].layout.shape[0])),
        put_(kernel(spec, "put_rows", numel(spec.inputs[0].layout.shape))) {}

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    const Buffer claims(gpu_.memory.allocator(), slots_ * sizeof(uint64_t));
    gpu_.memory.fill(claims.data(), 0, claims.bytes());
    const std::array<void*, 4> pointers{operands[0], operands[1], operands[2],
                                        claims.data()};
    claim_.run(pointers);
    put_.run(pointers);
  }

 private:
  DeviceFunction kernel(const OpSpec& spec, const char* function,
                        int64_t threads) const {
    const Shape& table = spec.output().layout.shape;
    return {gpu_,
            spec,
            {.source = kPutRowsSource,
             .function = function,
             .threads = threads,
             .sizes = {table[0], divisor_word(table[1]), slots_},
             .pointers = 4}};
  }

  Gpu& gpu_;
  int64_t slots_;
  DeviceFunction claim_, put_;
};

// A merge sort: each pass doubles the length of the sorted runs.
class Argsort final : public Executable {
 public:
  Argsort(Gpu& gpu, const OpSpec& spec)
      : gpu_(gpu), count_(numel(spec.inputs[0].layout.shape)) {
    const int64_t size = spec.inputs[0].layout.shape[1];
    for (int64_t run = 1; run == 1 || run < size; run *= 2) {
      const int64_t kept =
          2 * run < size ? size : spec.output().layout.shape[1];
      passes_.push_back(std::make_unique<DeviceFunction>(
          gpu, spec,
          DeviceCall{
              .source = kSortSource,
              .function = "merge_runs",
              .threads = count_,
              .sizes = {divisor_word(size), divisor_word(run), kept,
                        spec.attributes.as<ArgsortAttributes>().descending},
              .pointers = 3}));
    }
  }

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    const int64_t bytes = count_ * size_of(DType::kInt64);
    const Buffer first(gpu_.memory.allocator(), bytes);
    const Buffer second(gpu_.memory.allocator(), bytes);
    void *from = first.data(), *to = second.data();
    for (const auto& pass : passes_) {
      pass->run(std::array{operands[0],
                           pass == passes_.back() ? operands[1] : to, from});
      std::swap(from, to);
    }
  }

 private:
  Gpu& gpu_;
  int64_t count_;
  std::vector<std::unique_ptr<DeviceFunction>> passes_;
};

class RangeCheck final : public Executable {
 public:
  RangeCheck(Gpu& gpu, OpSpec spec) : gpu_(gpu), spec_(std::move(spec)) {}

  void run(std::span<void* const> operands) const override {
    std::vector<std::byte> values(count() * size_of(spec_.dtype));
    gpu_.memory.download(operands[0], values.data(), std::ssize(values));
    rule().check(spec_.dtype, values.data(), count());
  }

  void set_flag_if_failed(void* values, void* flag) const {
    const Stream::Lock lock = gpu_.stream.lock();
    if (!kernel_) {
      kernel_.emplace(gpu_, spec_,
                      DeviceCall{kRangeCheckSource,
                                 "flag_out_of_range",
                                 count(),
                                 {rule().first, rule().last, rule().exempt}});
    }
    kernel_->run(std::array{values, flag});
  }

 private:
  RangeRule rule() const { return spec_.attributes.as<RangeRule>(); }
  int64_t count() const { return numel(spec_.inputs[0].layout.shape); }

  Gpu& gpu_;
  OpSpec spec_;
  mutable std::optional<DeviceFunction> kernel_;  // Under the stream's lock.
};

class FlagQueue final : public CheckQueue {
 public:
  explicit FlagQueue(Memory& memory)
      : memory_(memory), flag_(memory.allocator(), 1) {}

  void add(const Executable& check, std::span<void* const> operands) override {
    if (!is_cleared_) {
      memory_.fill(flag_.data(), 0, 1);
      is_cleared_ = true;
    }
    static_cast<const RangeCheck&>(check).set_flag_if_failed(operands[0],
                                                             flag_.data());
  }

  bool any_failed() override {
    uint8_t flag = 0;
    memory_.download(flag_.data(), &flag, 1);
    return flag != 0;
  }

 private:
  Memory& memory_;
  Buffer flag_;
  bool is_cleared_ = false;
};

std::unique_ptr<Executable> prepare_integer_matmul(Gpu& gpu,
                                                   const OpSpec& spec) {
  const Layout& a = spec.inputs[0].layout;
  const Layout& b = spec.inputs[1].layout;
  return std::make_unique<DeviceFunction>(
      gpu, spec,
      DeviceCall{kMatmulSource,
                 "matmul",
                 numel(spec.output().layout.shape),
                 {divisor_word(a.shape[1]), a.shape[2],
                  divisor_word(b.shape[2]), a.strides[0], a.strides[1],
                  a.strides[2], b.strides[0], b.strides[1], b.strides[2]}});
}

}  // namespace

std::unique_ptr<Executable> prepare_own_routine(Gpu& gpu, const OpSpec& spec) {
  switch (spec.op) {
    case Op::kMatmul:
      return prepare_integer_matmul(gpu, spec);
    case Op::kPoolSelect:
    case Op::kPoolScatter:
      return prepare_pool(gpu, spec);
    case Op::kGather:
      return std::make_unique<DeviceFunction>(
          gpu, spec,
          DeviceCall{kIndexingSource, "gather",
                     numel(spec.output().layout.shape), indexing_sizes(spec)});
    case Op::kScatterAdd:
      return std::make_unique<ScatterAdd>(gpu, spec);
    case Op::kPutRows:
      return std::make_unique<PutRows>(gpu, spec);
    case Op::kArgsort:
      return std::make_unique<Argsort>(gpu, spec);
    case Op::kScan:
      return prepare_scan(gpu, spec);
    case Op::kCrossEntropy:
    case Op::kCrossEntropyGrad:
      return prepare_cross_entropy(gpu, spec);
    case Op::kCheckRange:
      return std::make_unique<RangeCheck>(gpu, spec);
    default:
      return nullptr;
  }
}

std::unique_ptr<CheckQueue> make_flag_queue(Gpu& gpu) {
  return std::make_unique<FlagQueue>(gpu.memory);
}

}  // namespace tandem::internal::cuda
