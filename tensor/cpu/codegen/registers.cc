#include <bit>

#include "tensor/cpu/codegen/vector_code.h"

namespace tandem::internal::cpu {
namespace {

// For each step, the last one that reads it, or else itself.
std::vector<int> find_last_uses(const std::vector<VectorCode::Step>& steps) {
  std::vector<int> last(steps.size());
  for (int i = 0; i < std::ssize(steps); ++i) {
    last[i] = i;
    for (const int operand : steps[i].operands) {
      if (operand != VectorCode::kAbsent) {
        last[operand] = i;
      }
    }
  }
  return last;
}

}  // namespace

std::optional<Registers> allocate_registers(const VectorCode& code, int copies,
                                            RegisterFile free) {
  const std::vector<VectorCode::Step>& steps = code.steps();
  const std::vector<int> last_uses = find_last_uses(steps);
  const bool has_masks = free.masks != 0;
  const auto pool = [&](int step) -> uint32_t& {
    return has_masks && steps[step].is_mask ? free.masks : free.vectors;
  };
  Registers registers(steps.size());
  for (int i = 0; i < std::ssize(steps); ++i) {
    const int count = steps[i].uniform ? 1 : copies;
    for (int copy = 0; copy < count; ++copy) {
      const auto release_if_dead = [&](int value) {
        if (value != VectorCode::kAbsent && last_uses[value] == i &&
            (!steps[value].uniform || copy + 1 == count)) {
          pool(value) |= 1U << registers[value][copy];
        }
      };
      // A result may take the register of an operand.
      for (const int operand : steps[i].operands) {
        release_if_dead(operand);
      }
      if (!steps[i].has_result()) {
        continue;
      }
      if (pool(i) == 0) {
        return std::nullopt;
      }
      registers[i][copy] = std::countr_zero(pool(i));
      pool(i) &= pool(i) - 1;
      release_if_dead(i);
    }
    if (steps[i].uniform) {
      registers[i].fill(registers[i][0]);
    }
  }
  return registers;
}

}  // namespace tandem::internal::cpu
