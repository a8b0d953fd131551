#include "cuda/routines.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/substitute.h"
#include "cuda/control.h"
#include "cuda/device/sources.h"

namespace tandem::internal::cuda {
namespace {

// Runs a function of cuda/device, whose arguments are a pointer for each
// operand, the number of threads, and `sizes`.
class Routine final : public Executable {
 public:
  Routine(Gpu& gpu, const Call& call, std::string_view source,
          const char* function, int64_t threads, const Words& sizes,
          size_t operands = 3)
      : stream_(gpu.stream) {
    const int64_t largest =
        std::max({extent(call.inputs[0].layout), extent(call.inputs[1].layout),
                  extent(call.output.layout)});
    launch_.function = gpu.functions.find(absl::Substitute(
        "$0\nusing Given = Arguments<$1, $2>;\n"
        "extern \"C\" __global__ void __launch_bounds__(kMaxThreads, 1) "
        "kernel(const Given a) { $3(a); }\n",
        source, type_name(call.dtype), index_type(largest), function));
    launch_.block.x = std::min(threads, kMaxThreads);
    launch_.grid.x = (threads + kMaxThreads - 1) / kMaxThreads;
    launch_.arguments.resize(operands);
    launch_.arguments.push_back(threads);
    launch_.arguments.insert(launch_.arguments.end(), sizes.begin(),
                             sizes.end());
  }

  void run(std::span<void* const> operands) const override {
    KernelLaunch launch = launch_;
    std::ranges::transform(operands, launch.arguments.begin(), word_of);
    stream_.submit(std::move(launch));
  }

 private:
  Stream& stream_;
  KernelLaunch launch_{};
};

Words indexing_sizes(const Call& call) {
  const Layout& indices = call.inputs[1].layout;
  const Shape& table =
      (call.op == Op::kGather ? call.inputs[0] : call.output).layout.shape;
  return {table[1],           indices.shape[1],   table[2],
          indices.strides[0], indices.strides[1], indices.strides[2]};
}

class ScatterAdd final : public Executable {
 public:
  ScatterAdd(Gpu& gpu, Call call) : gpu_(gpu), call_(std::move(call)) {}

  void run(std::span<void* const> operands) const override {
    const bool atomic =
        is_floating(call_.dtype) && !tandem::cuda::settings().deterministic;
    const Shape& picks = call_.inputs[0].layout.shape;
    const Stream::Lock lock = gpu_.stream.lock();
    std::unique_ptr<Routine>& routine = routines_[atomic ? 1 : 0];
    if (routine == nullptr) {
      routine = std::make_unique<Routine>(
          gpu_, call_, kIndexingSource,
          atomic ? "scatter_atomically" : "scatter_in_order",
          atomic ? numel(picks) : picks[0] * picks[2], indexing_sizes(call_));
    }
    gpu_.memory.fill(operands[2], 0,
                     numel(call_.output.layout.shape) * size_of(call_.dtype));
    routine->run(operands);
  }

 private:
  Gpu& gpu_;
  Call call_;
  mutable std::unique_ptr<Routine> routines_[2];  // Under the stream's lock.
};

class PutRows final : public Executable {
 public:
  PutRows(Gpu& gpu, const Call& call)
      : gpu_(gpu),
        slots_(2 * call.inputs[0].layout.shape[0]),
        claim_(pass(call, "claim_rows", call.inputs[0].layout.shape[0])),
        put_(pass(call, "put_rows", numel(call.inputs[0].layout.shape))) {}

  void run(std::span<void* const> operands) const override {
    const Stream::Lock lock = gpu_.stream.lock();
    const Buffer claims(gpu_.memory.allocator(), slots_ * sizeof(uint64_t));
    gpu_.memory.fill(claims.data(), 0, claims.bytes());
    const std::array<void*, kPointers> pointers{operands[0], operands[1],
                                                operands[2], claims.data()};
    claim_.run(pointers);
    put_.run(pointers);
  }

 private:
  static constexpr size_t kPointers = 4;

  Routine pass(const Call& call, const char* function, int64_t threads) const {
    const Shape& table = call.output.layout.shape;
    return {gpu_,     call,    kPutRowsSource,
            function, threads, {table[0], table[1], slots_},
            kPointers};
  }

  Gpu& gpu_;
  int64_t slots_;
  Routine claim_, put_;
};

class IndexCheck final : public Executable {
 public:
  IndexCheck(Gpu& gpu, const Call& call)
      : memory_(gpu.memory),
        rule_(call.attributes.indices),
        dtype_(call.dtype),
        count_(numel(call.inputs[0].layout.shape)) {}

  void run(std::span<void* const> operands) const override {
    std::vector<std::byte> values(count_ * size_of(dtype_));
    memory_.download(operands[0], values.data(), std::ssize(values));
    rule_.check(dtype_, values.data(), count_);
  }

 private:
  Memory& memory_;
  IndexRule rule_;
  DType dtype_;
  int64_t count_;
};

}  // namespace

std::unique_ptr<Executable> prepare_pool(Gpu& gpu, const Call& call) {
  const Window& window = call.attributes.window;
  const Shape& image = call.inputs[1].layout.shape;
  const Shape& pooled =
      (call.op == Op::kPoolSelect ? call.output : call.inputs[0]).layout.shape;
  return std::make_unique<Routine>(
      gpu, call, kPoolSource, info(call.op).name,
      numel(call.output.layout.shape),
      Words{image[1], image[2], image[3], pooled[2], pooled[3],
            window.kernel.height, window.kernel.width, window.stride.height,
            window.stride.width, window.padding.height, window.padding.width});
}

std::unique_ptr<Executable> prepare_indexing(Gpu& gpu, const Call& call) {
  if (call.op == Op::kScatterAdd) {
    return std::make_unique<ScatterAdd>(gpu, call);
  }
  if (call.op == Op::kPutRows) {
    return std::make_unique<PutRows>(gpu, call);
  }
  return std::make_unique<Routine>(gpu, call, kIndexingSource, "gather",
                                   numel(call.output.layout.shape),
                                   indexing_sizes(call));
}

std::unique_ptr<Executable> prepare_integer_matmul(Gpu& gpu, const Call& call) {
  const Layout& a = call.inputs[0].layout;
  const Layout& b = call.inputs[1].layout;
  return std::make_unique<Routine>(
      gpu, call, kMatmulSource, "matmul", numel(call.output.layout.shape),
      Words{a.shape[1], a.shape[2], b.shape[2], a.strides[1], a.strides[2],
            b.strides[1], b.strides[2]});
}

std::unique_ptr<Executable> prepare_index_check(Gpu& gpu, const Call& call) {
  return std::make_unique<IndexCheck>(gpu, call);
}

}  // namespace tandem::internal::cuda
