#include <array>
#include <mutex>
#include <random>
#include <utility>

#include "tensor/core/apply.h"
#include "tensor/ir/random_bits.h"
#include "tensor/ops/ops.h"
#include "tensor/runtime/fork.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal {
namespace {

std::mutex rng_mutex;

// Until manual_seed() is called, each process draws numbers of its own.
Draws from_the_system() {
  std::random_device system;
  return start_of(uint64_t{system()} << 32 | system());
}

Draws& rng() {
  static Draws shared_rng = from_the_system();
  return this_thread.rng != nullptr ? *this_thread.rng : shared_rng;
}

[[gnu::constructor]] void guard_rng() { hold_during_fork(rng_mutex); }

}  // namespace

void set_rng(Draws next) {
  const std::lock_guard lock(rng_mutex);
  rng() = next;
}

Draws take_draws(int64_t count) {
  const std::lock_guard lock(rng_mutex);
  const Draws taken = rng();
  rng().counter += count;
  return taken;
}

uint64_t take_bits() {
  const Draws draw = take_draws(1);
  return random_bits(draw.key, draw.counter);
}

// Fisher and Yates's shuffle, filling the array as it goes.
Array permutation(int64_t count, Draws draws) {
  Array result = Array::blank(row_major({count}), DType::kInt64, Device::cpu());
  auto* order = static_cast<int64_t*>(result.data());
  for (int64_t i = 0; i < count; ++i) {
    order[i] = i;
    const uint64_t bits = random_bits(draws.key, draws.counter + i);
    std::swap(order[i], order[to_range(bits, i + 1)]);
  }
  return result;
}

Array random_array(Op op, const Layout& layout, DType dtype, Device device,
                   uint64_t range) {
  Array result = Array::blank(layout, dtype, device);
  const Draws draws = take_draws(result.numel());
  const std::array<Operand, 3> inputs{Scalar(draws.key), Scalar(draws.counter),
                                      Scalar(range)};
  if (op == Op::kRandomInt) {
    apply({op, DType::kInt64, inputs, result});
  } else {
    apply({op, dtype, std::span(inputs).first(2), result});
  }
  return result;
}

}  // namespace tandem::internal
