#include "tensor/cpu/kernel/program.h"

#include <algorithm>
#include <map>

#include "tensor/cpu/host_memory.h"
#include "tensor/cpu/kernel/simd.h"
#include "tensor/cpu/kernel/simd_fills.h"
#include "tensor/cpu/parallel.h"
#include "tensor/ir/kernel_group.h"
#include "tensor/ir/layout.h"

namespace tandem::internal::cpu {
namespace {

// An array of this many elements is more than the caches near a core hold.
constexpr int64_t kMinPrefetchedElements = 1 << 16;

class Lowering {
 public:
  Lowering(const Kernel& kernel, const std::vector<bool>& cached,
           Program& program)
      : kernel_(kernel),
        cached_(cached),
        program_(program),
        uses_(kernel.inputs.size() + kernel.instructions.size()),
        uniform_(uses_.size()) {
    program_.scratch_offsets.resize(uses_.size());
    reserve((std::ssize(uses_) + std::ssize(kernel.outputs)) *
            int64_t{sizeof(void*)});
    for (const Kernel::Instruction& instruction : kernel_.instructions) {
      for (Kernel::Ref operand : instruction.operands) {
        ++uses_[slot(operand)];
      }
    }
    for (const Kernel::Output& output : kernel_.outputs) {
      ++uses_[slot(output.value)];
    }
  }

  // An input keeps its scratch to itself: a block that repeats, such as a row
  // of biases, is then filled only once.
  void lower_inputs() {
    for (int i = 0; i < std::ssize(kernel_.inputs); ++i) {
      const auto& [source, dtype, strides] = kernel_.inputs[i];
      Placement placement = program_.blocking.place(strides, size_of(dtype));
      if (source == Kernel::Source::kIndex) {
        program_.scratch_offsets[i] =
            reserve(block_bytes(dtype) + kFillOverrun);
        program_.indices.push_back(
            {placement, i, strides.empty() ? 0 : strides[0]});
        continue;
      }
      if (placement.contiguous) {
        add_direct({placement, i, pointers_++}, strides);
        continue;
      }
      // An output takes a whole block.
      uniform_[i] = placement.uniform =
          placement.uniform &&
          std::ranges::count(kernel_.outputs, Kernel::Ref{true, i},
                             &Kernel::Output::value) == 0;
      program_.scratch_offsets[i] =
          reserve(kFillOverrun + (uniform_[i] ? kUniformCopies * size_of(dtype)
                                              : block_bytes(dtype)));
      const Program::Operand operand{placement, i, pointers_++};
      if (uniform_[i] && extent({kernel_.loops, strides}) == 1) {
        program_.constants.push_back(operand);
      } else {
        program_.gathers.push_back(
            {operand, reserve(sizeof(Program::Gather::Held))});
      }
    }
  }

  void lower_instructions() {
    const auto& all = kernel_.instructions;
    for (int i = 0; i < std::ssize(all); ++i) {
      if (add_pair(i)) {
        ++i;
      } else {
        add_instruction(find_block_op(all[i].op, all[i].dtype,
                                      kernel_.dtype_of(all[i].operands[0])),
                        i, all[i].operands);
      }
    }
  }

  void lower_outputs() {
    for (const auto& [op, value, strides] : kernel_.outputs) {
      const DType dtype = kernel_.dtype_of(value);
      const Program::Operand operand{
          program_.blocking.place(strides, size_of(dtype)), slot(value),
          pointers_++};
      if (op != Op::kCopy) {
        const int64_t size = extent({kernel_.loops, strides});
        const int64_t bytes = whole_lines(size * Reduction::kPartialSize);
        program_.folds.push_back(
            {operand, Reduction::find(op, dtype), size, bytes});
        program_.partial_bytes += bytes;
      } else if (operand.placement.contiguous && !value.is_input &&
                 std::ranges::count(program_.direct, operand.slot,
                                    &Program::Operand::slot) == 0) {
        add_direct(operand, strides);
      } else {
        program_.scatters.push_back(operand);
      }
    }
  }

  // Each instruction prefetches a share of the next block. Otherwise the first
  // to touch a block would wait for memory, and memory would idle during the
  // others.
  void share_prefetches() {
    const int64_t count = std::ssize(program_.instructions);
    for (int64_t i = 0; i < count; ++i) {
      program_.instructions[i].prefetches = static_cast<int>(
          Piece(i, count, std::ssize(program_.prefetches)).size);
    }
  }

 private:
  int slot(Kernel::Ref ref) const {
    return ref.index +
           (ref.is_input ? 0 : static_cast<int>(kernel_.inputs.size()));
  }

  void add_direct(const Program::Operand& operand, const Shape& strides) {
    program_.direct.push_back(operand);
    if (extent({kernel_.loops, strides}) < kMinPrefetchedElements ||
        (!cached_.empty() && cached_[operand.pointer])) {
      return;
    }
    const int64_t element_size = operand.placement.element_size;
    const int64_t bytes = program_.blocking.largest().size() * element_size;
    for (int64_t at = 0; at < bytes; at += Program::Prefetch::kBytes) {
      program_.prefetches.push_back({operand.slot, element_size, at});
    }
  }

  // Instruction `i` and the next become one, if only the next uses its result.
  bool add_pair(int i) {
    const auto& all = kernel_.instructions;
    const Kernel::Ref between{false, i};
    if (i + 1 == std::ssize(all) || all[i].dtype != DType::kFloat32 ||
        uses_[slot(between)] != 1 ||
        std::ranges::count(all[i + 1].operands, between) == 0) {
      return false;
    }
    const bool swapped = all[i + 1].operands[0] != between;
    const BlockFn pair = find_simd_pair(all[i].op, all[i + 1].op, swapped);
    if (pair != nullptr) {
      add_instruction(pair, i + 1,
                      {all[i].operands[0], all[i].operands[1],
                       all[i + 1].operands[swapped ? 0 : 1]});
    }
    return pair != nullptr;
  }

  // A result takes over the scratch of a value that is no longer needed, which
  // keeps the whole program inside the first-level cache.
  void add_instruction(BlockFn function, int index,
                       const std::vector<Kernel::Ref>& operands) {
    const Kernel::Ref result{false, index};
    Program::Instruction instruction{function, slot(result), {}, 0};
    for (size_t i = 0; i < operands.size(); ++i) {
      const int operand = instruction.operands[i] = slot(operands[i]);
      instruction.uniform |= uniform_[operand] ? 1U << i : 0;
      if (--uses_[operand] == 0 && !operands[i].is_input) {
        unused_[size_of(kernel_.dtype_of(operands[i]))].push_back(
            program_.scratch_offsets[operand]);
      }
    }
    std::vector<int64_t>& unused = unused_[size_of(kernel_.dtype_of(result))];
    if (unused.empty()) {
      unused.push_back(reserve(block_bytes(kernel_.dtype_of(result))));
    }
    program_.scratch_offsets[instruction.result] = unused.back();
    unused.pop_back();
    program_.instructions.push_back(instruction);
  }

  int64_t block_bytes(DType dtype) const {
    return program_.blocking.largest().size() * size_of(dtype);
  }

  int64_t reserve(int64_t bytes) {
    const int64_t offset = program_.scratch_bytes;
    program_.scratch_bytes += whole_lines(bytes);
    return offset;
  }

  const Kernel& kernel_;
  const std::vector<bool>& cached_;
  Program& program_;
  int pointers_ = 0;       // So far.
  std::vector<int> uses_;  // Of each slot, by what has not been lowered yet.
  std::vector<bool> uniform_;                       // For each slot.
  std::map<int64_t, std::vector<int64_t>> unused_;  // Scratch, by element size.
};

}  // namespace

int64_t whole_lines(int64_t bytes) {
  return divide_up(bytes, kCacheLine) * kCacheLine;
}

Program::Program(const Kernel& kernel, const std::vector<bool>& cached)
    : blocking(kernel.loops), cost(cost_of(kernel)) {
  Lowering lowering(kernel, cached, *this);
  lowering.lower_inputs();
  lowering.lower_instructions();
  lowering.lower_outputs();
  lowering.share_prefetches();
}

}  // namespace tandem::internal::cpu
