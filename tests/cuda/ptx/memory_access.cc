// Loads, stores, atomics and fences.
#include <algorithm>
#include <cstring>
#include <type_traits>

#include "tests/cuda/ptx/address_spaces.h"
#include "tests/cuda/ptx/lanewise.h"

namespace tandem::internal::cuda::ptx {
namespace {

Request request_of(const Instruction& instruction, const Warp& warp, int lane,
                   Slot address, size_t bytes) {
  return {warp.read(address)[lane] + instruction.offset, bytes,
          instruction.space, warp.first_thread + lane};
}

// ld {a, b}, [address]
template <class T, int kCount>
void execute_load(const Instruction& instruction, Warp& warp, Mask active) {
  const Slot address = instruction.operands[kCount];
  const auto load_for = [&](int lane) {
    std::array<T, kCount> values;
    const Request request =
        request_of(instruction, warp, lane, address, sizeof values);
    std::memcpy(values.data(),
                warp.memory->load(request, instruction.is_noncoherent),
                sizeof values);
    return values;
  };
  // Most loads are of an argument, which is the same for every lane.
  if (instruction.space == Space::kParam && address.is_constant) {
    const std::array<T, kCount> values = load_for(std::countr_zero(active));
    for (int i = 0; i < kCount; ++i) {
      Lanes& result = warp.write(instruction.operands[i]);
      for_each_lane(active,
                    [&](int lane) { result[lane] = to_bits(values[i]); });
    }
    return;
  }
  for_each_lane(active, [&](int lane) {
    const std::array<T, kCount> values = load_for(lane);
    for (int i = 0; i < kCount; ++i) {
      warp.write(instruction.operands[i])[lane] = to_bits(values[i]);
    }
  });
}

// st [address], {a, b}
template <class T, int kCount>
void execute_store(const Instruction& instruction, Warp& warp, Mask active) {
  for_each_lane(active, [&](int lane) {
    std::array<T, kCount> values;
    for (int i = 0; i < kCount; ++i) {
      values[i] = from_bits<T>(warp.read(instruction.operands[1 + i])[lane]);
    }
    warp.memory->store(request_of(instruction, warp, lane,
                                  instruction.operands[0], sizeof values),
                       values.data());
  });
}

template <class T, int kCount>
Semantics transfer(bool loads) {
  return {loads ? execute_load<T, kCount> : execute_store<T, kCount>,
          kCount + 1};
}

// atom old, [address], a, b. Only compare-and-swap has b.
template <class T, class Update>
void execute_atomic(const Instruction& instruction, Warp& warp, Mask active) {
  const auto& operands = instruction.operands;
  for (int lane = kLanes - 1; lane >= 0; --lane) {
    if ((active >> lane & 1) == 0) {
      continue;
    }
    std::byte* place = warp.memory->update(
        request_of(instruction, warp, lane, operands[1], sizeof(T)));
    T old;
    std::memcpy(&old, place, sizeof old);
    const T updated = Update{}(old, from_bits<T>(warp.read(operands[2])[lane]),
                               from_bits<T>(warp.read(operands.back())[lane]));
    std::memcpy(place, &updated, sizeof updated);
    warp.write(operands[0])[lane] = to_bits(old);
  }
}

template <class T, class Update>
Semantics atomically(Update /*lambda*/, size_t operands = 3) {
  return {execute_atomic<T, Update>, operands};
}

template <class T>
Semantics atomic_operation(Opcode& opcode, Space space) {
  if (opcode.take("add")) {
    if constexpr (std::is_integral_v<T>) {
      return atomically<T>(
          [](T old, T a, T) { return T(to_bits(old) + to_bits(a)); });
    } else if (sizeof(T) == 4 && space != Space::kShared) {
      return atomically<T>([](T old, T a, T) {
        return flush_subnormal(flush_subnormal(old) + flush_subnormal(a));
      });
    } else {
      return atomically<T>([](T old, T a, T) { return old + a; });
    }
  }
  if (opcode.take("inc")) {
    return atomically<T>(
        [](T old, T last, T) { return T(old >= last ? 0 : old + 1); });
  }
  if (opcode.take("cas")) {
    return atomically<T>(
        [](T old, T expected, T b) { return old == expected ? b : old; }, 4);
  }
  if (opcode.take("min")) {
    return atomically<T>([](T old, T a, T) { return std::min(old, a); });
  }
  if (opcode.take("max")) {
    return atomically<T>([](T old, T a, T) { return std::max(old, a); });
  }
  return opcode.take("exch") ? atomically<T>([](T, T a, T) { return a; })
                             : Semantics{};
}

void execute_fence(const Instruction& /*instruction*/, Warp& warp,
                   Mask active) {
  for_each_lane(active, [&](int lane) {
    warp.memory->races().fence(warp.first_thread + lane);
  });
}

}  // namespace

Semantics memory_semantics(Opcode& opcode, Instruction& instruction) {
  if (opcode.name == "membar") {
    return opcode.take("gl") ? Semantics{execute_fence} : Semantics{};
  }
  if (opcode.name == "fence") {
    return (opcode.take("sc") || opcode.take("acq_rel")) && opcode.take("gpu")
               ? Semantics{execute_fence}
               : Semantics{};
  }
  instruction.space = opcode.take_space();
  instruction.is_noncoherent = opcode.take("nc");
  // These steer caches, and there are none here.
  for (const char* hint : {"volatile", "ca", "cg", "cs", "lu", "cv", "wb"}) {
    opcode.take(hint);
  }
  return visit_number(opcode.type(), [&]<class T>(T) {
    if (opcode.name == "atom") {
      return atomic_operation<T>(opcode, instruction.space);
    }
    const bool loads = opcode.name == "ld";
    return opcode.take("v4")   ? transfer<T, 4>(loads)
           : opcode.take("v2") ? transfer<T, 2>(loads)
                               : transfer<T, 1>(loads);
  });
}

}  // namespace tandem::internal::cuda::ptx
