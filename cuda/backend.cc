#include "cuda/backend.h"

#include <array>
#include <atomic>
#include <mutex>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "cuda/control.h"
#include "cuda/executables.h"
#include "tensor/fail.h"
#include "tensor/runtime/find_backend.h"
#include "tensor/warnings.h"

namespace tandem::internal::cuda {
namespace {

// The most freed memory that a replay withholds from reuse. A plan that frees
// more has kernels large enough to fill the GPU without overlapping.
constexpr int64_t kMaxBytesAside = 256 << 20;

// A launch costs more than on the CPU, and a cache saves less. Each block of
// threads has rows of its own, so no stage can reduce across them.
constexpr DeviceLimits kLimits{
    .min_uncached_bytes = 1 << 20,
    .max_recomputing_instructions = 40,
    .max_small_elements = 1 << 13,
    .max_small_cost = 1 << 17,
    .max_small_input_bytes = 64 << 10,
    .max_held_bytes = 256 << 20,
    .batches_updates = true,
    .min_rows = 16,
    .max_row_elements = 1 << 17,
    .leading_multiple = leading_multiple,
};

class GraphReplayer final : public Replayer {
 public:
  explicit GraphReplayer(Gpu& gpu)
      : stream_(gpu.stream), allocator_(gpu.memory.allocator()) {}
  ~GraphReplayer() override { stream_.destroy(graphs_); }

  void run(absl::FunctionRef<void()> work) override {
    // A warning handler may throw, so warn here, before any work is held back.
    if (const std::string reason = stream_.take_refusal(); !reason.empty()) {
      warn("CUDA graph: " + reason,
           "a CUDA graph was refused, so a compiled function may be slower: " +
               reason);
    }
    if (const auto settings = tandem::cuda::settings(); settings.graphs) {
      stream_.replay(graphs_, settings.graph_branches, [&] {
        // Reusing a memory block would make its second user wait for its first.
        allocator_.set_aside(settings.graph_branches ? kMaxBytesAside : 0);
        const absl::Cleanup stop = [&] { allocator_.set_aside(0); };
        work();
      });
    } else {
      work();
    }
  }

 private:
  Stream& stream_;
  Allocator& allocator_;
  Stream::Graphs graphs_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index) : gpu_(libraries(), index) {
    tandem::cuda::settings();  // Throws now if TANDEM_CUDA_DISABLE is invalid.
  }

  Gpu& gpu() { return gpu_; }

  Allocator& allocator() override { return gpu_.memory.allocator(); }

  int64_t total_memory() const override {
    return gpu_.stream.properties().memory;
  }

  void upload(const void* host, void* device, int64_t bytes) override {
    gpu_.memory.upload(host, device, bytes);
  }

  void copy(const void* from, void* to, int64_t bytes) override {
    gpu_.memory.copy(from, to, bytes);
  }

  void download(const void* device, void* host, int64_t bytes) override {
    gpu_.memory.download(device, host, bytes);
  }

  void synchronize() override { gpu_.stream.synchronize(); }

  std::unique_ptr<Executable> prepare(const Kernel& kernel) override {
    return prepare_kernel(gpu_, kernel);
  }

  std::unique_ptr<Executable> prepare(const OpSpec& routine) override {
    // Before Ampere the libraries have no bfloat16.
    if (routine.dtype == DType::kBFloat16 && is_product(routine.op) &&
        gpu_.stream.properties().architecture < 80) {
      return nullptr;
    }
    switch (routine.op) {
      case Op::kMatmul:
        return is_floating(routine.dtype) ? prepare_matmul(gpu_, routine)
                                          : prepare_own_routine(gpu_, routine);
      case Op::kConv:
      case Op::kConvInputGrad:
      case Op::kConvWeightGrad:
        return prepare_conv(gpu_, plans_, routine);
      case Op::kAttention:
      case Op::kAttentionGrad:
        return routine.attributes.as<AttentionAttributes>().fused != 0
                   ? prepare_fused_attention(gpu_, plans_, routine)
                   : prepare_blocked_attention(gpu_, routine);
      default:
        return prepare_own_routine(gpu_, routine);
    }
  }

  std::unique_ptr<Executable> prepare(const KernelGroup& group) override {
    return prepare_group(gpu_, group);
  }

  const DeviceLimits& limits() const override { return kLimits; }

  bool takes_halves(Op routine) const override {
    const tandem::cuda::Settings settings = tandem::cuda::settings();
    switch (routine) {
      case Op::kAttention:  // cuDNN's backward kernel sums in no fixed order.
        return settings.half_tensor_cores && settings.fused_attention &&
               !settings.deterministic;
      case Op::kPoolSelect:
      case Op::kPoolScatter:
      case Op::kCrossEntropy:
      case Op::kCrossEntropyGrad:
        return true;
      default:
        return is_product(routine) && settings.half_tensor_cores;
    }
  }

  bool defers_checks() const override {
    return tandem::cuda::settings().deferred_checks;
  }

  std::unique_ptr<CheckQueue> make_check_queue() override {
    return make_flag_queue(gpu_);
  }

  std::unique_ptr<Replayer> make_replayer() override {
    return std::make_unique<GraphReplayer>(gpu_);
  }

 private:
  Gpu gpu_;
  CudnnPlans plans_;
};

std::array<std::atomic<CudaBackend*>, 64> backends{};

// Every op comes through here, so a back end that exists is found with no lock.
CudaBackend& backend_of(Device device) {
  static std::mutex mutex;
  const auto index = static_cast<size_t>(device.index());
  if (index < backends.size() && backends[index] != nullptr) {
    return *backends[index];
  }
  const int count = std::min<int>(count_gpus(), backends.size());
  if (!device.is_cuda() || device.index() >= count) {
    fail("device ", device, " is not available as a GPU: this machine has ",
         count);
  }
  const std::lock_guard lock(mutex);
  if (backends[index] == nullptr) {
    backends[index] = new CudaBackend(device.index());
  }
  return *backends[index];
}

}  // namespace

int count_gpus() {
  int count = 0;
  TANDEM_CALL(libraries().driver, cuDeviceGetCount, &count);
  return count;
}

Backend& find_backend(Device device) { return backend_of(device); }

// It borrows the context of a GPU that is in use, since one of its own would
// take memory on a GPU that may be another process's.
Allocator& pinned_allocator() {
  constexpr int64_t kMinCacheBytes = 256 << 20;
  static absl::NoDestructor<Allocator> pinned(
      [] {
        const auto* used = std::ranges::find_if(
            backends, [](const auto& each) { return each != nullptr; });
        return pinned_source(
            (used != backends.end() ? **used : backend_of(Device::cuda()))
                .gpu()
                .stream);
      }(),
      kMinCacheBytes);
  return *pinned;
}

Gpu& gpu(Device device) { return backend_of(device).gpu(); }

}  // namespace tandem::internal::cuda
