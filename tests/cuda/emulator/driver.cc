// The driver's devices, memory, streams and events.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/base/no_destructor.h"
#include "tests/cuda/emulator/emulator.h"
#include "tests/cuda/emulator/machine.h"

namespace emulator = tandem::internal::cuda::emulator;
using emulator::Context;
using emulator::current_context;
using emulator::lock_machine;
using emulator::Queue;
using emulator::require;
using tandem::internal::cuda::pointer_to;

namespace {

struct Event {
  bool is_done() const {
    return queue == nullptr ||
           (queue->drains > drains && queue->collectives_done >= collectives);
  }

  Queue* queue = nullptr;
  int64_t drains = 0, collectives = 0;  // The queue's, when it was recorded.
};

absl::NoDestructor<std::map<const std::byte*, size_t>> pinned;

bool is_pinned(const void* host, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(host);
  const auto found = std::make_reverse_iterator(pinned->upper_bound(first));
  return found != pinned->rend() &&
         first + bytes <= found->first + found->second;
}

emulator::Operand operand(CUdeviceptr address, int64_t bytes,
                          bool is_written = false) {
  return {pointer_to(address), bytes, is_written};
}

}  // namespace

CUresult cuInit(unsigned flags) {
  return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name =
      error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  *count = emulator::kDevices;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int index) {
  require(index >= 0 && index < emulator::kDevices, "a device must exist");
  *device = index;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  std::snprintf(name, length, "an emulator, not a GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  *bytes = emulator::card().bytes;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute,
                              CUdevice /*device*/) {
  *value =
      std::map<CUdevice_attribute, int>{
          {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
          {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
          {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
           emulator::card().multiprocessors}}
          .at(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  static absl::NoDestructor<std::array<Context, emulator::kDevices>> contexts;
  *context = reinterpret_cast<CUcontext>(&contexts->at(device));
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  emulator::set_current_context(reinterpret_cast<Context*>(context));
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  const auto lock = lock_machine();
  *total = emulator::card().bytes;
  *free = *total - current_context().allocated;
  return CUDA_SUCCESS;
}

// Addresses are ones that the host cannot use, and are never used again.
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  const auto lock = lock_machine();
  static CUdeviceptr next = CUdeviceptr{1} << 60;
  emulator::require_no_capture();
  require(bytes > 0, "an allocation must not be empty");
  Context& context = current_context();
  emulator::count_call(&emulator::Counts::allocations);
  if (std::cmp_greater(context.allocated + bytes, emulator::card().bytes)) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  const size_t rounded = (bytes + 255) / 256 * 256;
  std::byte* data = nullptr;
  if (!emulator::is_simulating()) {
    data = static_cast<std::byte*>(std::aligned_alloc(256, rounded));
    std::memset(data, 0xff, bytes);
  }
  context.memory[next] = {next, bytes, data};
  context.allocated += bytes;
  *address = next;
  next += rounded + 4096;
  return CUDA_SUCCESS;
}

// It does not wait, so queued work that uses the block will be caught.
CUresult cuMemFree(CUdeviceptr address) {
  const auto lock = lock_machine();
  emulator::require_no_capture();
  Context& context = current_context();
  const auto block = context.memory.extract(address);
  require(!block.empty(),
          "only an allocation of the current context may be freed");
  std::free(block.mapped().data);
  emulator::count_call(&emulator::Counts::frees);
  context.allocated -= block.mapped().bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** host, size_t bytes, unsigned /*flags*/) {
  const auto lock = lock_machine();
  emulator::require_no_capture();
  current_context();
  *host = std::malloc(bytes);
  (*pinned)[static_cast<std::byte*>(*host)] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* host) {
  const auto lock = lock_machine();
  emulator::require_no_capture();
  require(pinned->erase(static_cast<std::byte*>(host)) == 1,
          "only pinned memory may be freed as such");
  std::free(host);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes,
                           CUstream stream) {
  const auto lock = lock_machine();
  Queue& queue = Queue::of(stream);
  require(is_pinned(from, bytes), "an upload must come from pinned memory");
  queue.push({"upload",
              [=, &queue] {
                std::memcpy(queue.context->resolve(pointer_to(to), bytes, 1),
                            from, bytes);
              },
              {operand(to, bytes, /*is_written=*/true)}});
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes,
                           CUstream stream) {
  const auto lock = lock_machine();
  Queue& queue = Queue::of(stream);
  emulator::require_no_capture();
  if (emulator::is_rehearsing()) {
    std::memset(to, 0, bytes);
  }
  queue.push({"download",
              [=, &queue] {
                std::memcpy(to,
                            queue.context->resolve(pointer_to(from), bytes, 1),
                            bytes);
              },
              {operand(from, bytes)}});
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                           CUstream stream) {
  const auto lock = lock_machine();
  Queue& queue = Queue::of(stream);
  require(to + bytes <= from || from + bytes <= to,
          "a copy must not overlap itself");
  queue.push({"copy",
              [=, &queue] {
                std::memcpy(queue.context->resolve(pointer_to(to), bytes, 1),
                            queue.context->resolve(pointer_to(from), bytes, 1),
                            bytes);
              },
              {operand(from, bytes), operand(to, bytes, /*is_written=*/true)}});
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes,
                         CUstream stream) {
  const auto lock = lock_machine();
  Queue& queue = Queue::of(stream);
  queue.push({"fill",
              [=, &queue] {
                std::memset(queue.context->resolve(pointer_to(to), bytes, 1),
                            byte, bytes);
              },
              {operand(to, bytes, /*is_written=*/true)}});
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  require(flags == CU_STREAM_NON_BLOCKING, "a stream must be non-blocking");
  *stream = reinterpret_cast<CUstream>(new Queue{&current_context()});
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const auto lock = lock_machine();
  Queue::of(stream).drain();
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  current_context();
  *event = reinterpret_cast<CUevent>(new Event);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const auto lock = lock_machine();
  emulator::require_no_capture();
  Queue& queue = Queue::of(stream);
  *reinterpret_cast<Event*>(event) = {&queue, queue.drains, queue.collectives};
  if (queue.collectives > 0) {  // NCCL's stream advances by itself.
    --reinterpret_cast<Event*>(event)->drains;
  }
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete reinterpret_cast<Event*>(event);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  const auto lock = lock_machine();
  Queue::of(stream).push({"wait", [awaited = *reinterpret_cast<Event*>(event)] {
                            if (!awaited.is_done()) {
                              awaited.queue->drain();
                            }
                          }});
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  const auto lock = lock_machine();
  emulator::require_no_capture();
  return reinterpret_cast<Event*>(event)->is_done() ? CUDA_SUCCESS
                                                    : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  const auto lock = lock_machine();
  if (cuEventQuery(event) != CUDA_SUCCESS) {
    reinterpret_cast<Event*>(event)->queue->drain();
  }
  return CUDA_SUCCESS;
}
