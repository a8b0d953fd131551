#include "tests/cuda/emulator/machine.h"

#include <atomic>
#include <bit>
#include <utility>

#include "absl/log/log.h"
#include "tests/cuda/emulator/modules.h"

namespace tandem::internal::cuda::emulator {
namespace {

thread_local Context* current = nullptr;
thread_local bool capturing = false;
std::atomic<bool> rehearsing = false;
std::atomic<bool> simulating = false;
std::atomic<int64_t> waits = 0;
Card installed_card{.bytes = int64_t{1} << 30, .multiprocessors = 3};

}  // namespace

void require(bool holds, const char* rule) {
  if (!holds) {
    LOG(FATAL) << "emulated GPU: " << rule;
  }
}

const Card& card() { return installed_card; }

bool is_simulating() { return simulating; }

void simulate(Card card) {
  const auto lock = lock_machine();
  installed_card = card;
  simulating = rehearsing = true;
}

const Context::Allocation* Context::find(CUdeviceptr address,
                                         size_t bytes) const {
  const auto above = memory.upper_bound(address);
  if (above == memory.begin()) {
    return nullptr;
  }
  const Allocation& below = std::prev(above)->second;
  return below.holds(address, bytes) ? &below : nullptr;
}

std::byte* Context::resolve(const void* device, size_t bytes,
                            size_t alignment) const {
  const CUdeviceptr address = address_of(device);
  require(address % alignment == 0, "a device address must be aligned");
  const Allocation* block = find(address, bytes);
  require(block != nullptr,
          "an access must stay inside one live allocation of its device");
  return block->data == nullptr ? nullptr
                                : block->data + (address - block->start);
}

Footprint Work::perform(const Context& context) const {
  if (kernel != nullptr) {
    return kernel->run();
  }
  run();
  Footprint footprint;
  for (const Operand& operand : operands) {
    if (const auto* block = context.find(address_of(operand.address), 1)) {
      footprint[block->start] |= operand.is_written;
    }
  }
  return footprint;
}

Queue& Queue::of(CUstream stream) {
  require(stream != nullptr, "the legacy stream must not be used");
  auto& queue = *reinterpret_cast<Queue*>(stream);
  require(queue.context == &current_context(),
          "a stream's context must be current");
  require(!queue.captured || queue.capturer == std::this_thread::get_id(),
          "a stream that another thread captures must be left alone");
  return queue;
}

void Queue::push(Work work) {
  if (captured) {
    captured->push_back(std::move(work));
  } else if (!rehearsing) {
    waiting.push_back(std::move(work));
  } else {
    count_work(work);
    if (work.kind != "upload" && work.kind != "download") {
      count_call(&Counts::plain_launches);
    }
  }
}

void Queue::drain() {
  require(!captured, "a capturing stream must not be waited for");
  require(collectives == collectives_done,
          "NCCL's work must be polled for, since it may never end");
  perform_waiting();
  ++drains;
  ++waits;
}

void Queue::perform_waiting() {
  for (const Work& work : std::exchange(waiting, {})) {
    work.perform(*context);
  }
}

std::unique_lock<std::recursive_mutex> lock_machine() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

void set_current_context(Context* context) { current = context; }

Context& current_context() {
  require(current != nullptr, "this thread must have a current context");
  return *current;
}

void require_no_capture() {
  require(!capturing, "this call is forbidden during capture");
}
void set_capturing(bool now) { capturing = now; }

bool is_rehearsing() { return rehearsing; }

void set_rehearsing(bool now) {
  require(now || !simulating, "a simulated card cannot run work");
  rehearsing = now;
}

int64_t count_of_waits() { return waits; }

float to_tf32(float value) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) &
                              ~0x1fffU);
}

}  // namespace tandem::internal::cuda::emulator
