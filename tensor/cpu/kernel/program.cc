#include "tensor/cpu/kernel/program.h"

#include <algorithm>
#include <map>

#include "tensor/cpu/host_memory.h"
#include "tensor/cpu/kernel/simd.h"
#include "tensor/cpu/parallel.h"
#include "tensor/ir/layout.h"

namespace tandem::internal::cpu {
namespace {

class Lowering {
 public:
  Lowering(const Kernel& kernel, Program& program)
      : kernel_(kernel),
        program_(program),
        uses_(kernel.inputs.size() + kernel.instructions.size()) {
    program_.scratch_offsets.resize(uses_.size());
    for (const Kernel::Instruction& instruction : kernel_.instructions) {
      for (Kernel::Ref operand : instruction.operands) {
        ++uses_[slot(operand)];
      }
    }
    for (const Kernel::Output& output : kernel_.outputs) {
      ++uses_[slot(output.value)];
    }
  }

  void lower_inputs() {
    int pointers = 0;
    for (const Kernel::Input& input : kernel_.inputs) {
      // An input keeps its scratch to itself: a block that repeats, such as a
      // scalar or a row of biases, is then filled only once.
      program_.scratch_offsets[program_.inputs.size()] = reserve(input.dtype);
      program_.inputs.push_back(
          {program_.blocking.place(input.strides, size_of(input.dtype)),
           input.source == Kernel::Source::kIndex ? -1 : pointers++});
    }
  }

  void lower_instructions() {
    const auto& all = kernel_.instructions;
    for (int i = 0; i < std::ssize(all); ++i) {
      if (const std::optional<Kernel::Ref> addend = addend_of_product(i)) {
        add_instruction(find_simd_mul_add(), i + 1,
                        {all[i].operands[0], all[i].operands[1], *addend});
        ++i;
      } else {
        add_instruction(find_block_op(all[i].op, all[i].dtype,
                                      kernel_.dtype_of(all[i].operands[0])),
                        i, all[i].operands);
      }
    }
  }

  void lower_outputs() {
    for (const Kernel::Output& output : kernel_.outputs) {
      const DType dtype = kernel_.dtype_of(output.value);
      Program::Output lowered{
          program_.blocking.place(output.strides, size_of(dtype)),
          slot(output.value)};
      if (output.op == Op::kCopy) {
        lowered.direct =
            lowered.placement.contiguous && !output.value.is_input &&
            std::ranges::none_of(program_.outputs, [&](const auto& other) {
              return other.direct && other.slot == lowered.slot;
            });
      } else {
        lowered.reduction = Reduction::find(output.op, dtype);
        lowered.size = extent({kernel_.loops, output.strides});
      }
      program_.outputs.push_back(lowered);
    }
  }

  void find_streams() {
    constexpr int64_t kMinElements = 1 << 16;
    const auto add = [&](int slot, const Placement& placement,
                         const Shape& strides) {
      if (placement.contiguous &&
          extent({kernel_.loops, strides}) >= kMinElements) {
        program_.prefetched.push_back({slot, placement.element_size});
      }
    };
    for (int i = 0; i < std::ssize(kernel_.inputs); ++i) {
      if (kernel_.inputs[i].source == Kernel::Source::kArray) {
        add(i, program_.inputs[i].placement, kernel_.inputs[i].strides);
      }
    }
    for (size_t i = 0; i < kernel_.outputs.size(); ++i) {
      if (const Program::Output& output = program_.outputs[i]; output.direct) {
        add(output.slot, output.placement, kernel_.outputs[i].strides);
      }
    }
    int64_t lines = 0;
    for (const Program::Prefetched& ahead : program_.prefetched) {
      lines += divide_up(
          program_.blocking.largest().size() * ahead.element_size, kCacheLine);
    }
    program_.lines_per_instruction = divide_up(
        lines, std::max<int64_t>(std::ssize(program_.instructions), 1));
  }

 private:
  int slot(Kernel::Ref ref) const {
    return ref.index +
           (ref.is_input ? 0 : static_cast<int>(kernel_.inputs.size()));
  }

  // If instruction `i` is a product that only the next one uses, to add
  // something to, returns that something.
  std::optional<Kernel::Ref> addend_of_product(int i) const {
    const auto& all = kernel_.instructions;
    const Kernel::Ref product{false, i};
    if (i + 1 == std::ssize(all) || all[i].op != Op::kMul ||
        all[i].dtype != DType::kFloat32 || all[i + 1].op != Op::kAdd ||
        uses_[slot(product)] != 1) {
      return std::nullopt;
    }
    for (int side : {0, 1}) {
      if (all[i + 1].operands[side] == product) {
        return all[i + 1].operands[1 - side];
      }
    }
    return std::nullopt;
  }

  // A result takes over the scratch of a value that is no longer needed, which
  // keeps the whole program inside the first-level cache.
  void add_instruction(BlockFn function, int index,
                       const std::vector<Kernel::Ref>& operands) {
    const Kernel::Ref result{false, index};
    Program::Instruction instruction{function, slot(result), {}};
    for (size_t i = 0; i < operands.size(); ++i) {
      instruction.operands[i] = slot(operands[i]);
      if (--uses_[instruction.operands[i]] == 0 && !operands[i].is_input) {
        unused_[size_of(kernel_.dtype_of(operands[i]))].push_back(
            program_.scratch_offsets[instruction.operands[i]]);
      }
    }
    std::vector<int64_t>& unused = unused_[size_of(kernel_.dtype_of(result))];
    if (unused.empty()) {
      unused.push_back(reserve(kernel_.dtype_of(result)));
    }
    program_.scratch_offsets[instruction.result] = unused.back();
    unused.pop_back();
    program_.instructions.push_back(instruction);
  }

  int64_t reserve(DType dtype) {
    const int64_t offset = program_.scratch_bytes;
    const int64_t bytes = program_.blocking.largest().size() * size_of(dtype);
    program_.scratch_bytes += (bytes + 63) / 64 * 64;
    return offset;
  }

  const Kernel& kernel_;
  Program& program_;
  std::vector<int> uses_;  // Of each slot, by what has not been lowered yet.
  std::map<int64_t, std::vector<int64_t>> unused_;  // Scratch, by element size.
};

}  // namespace

Program::Program(const Kernel& kernel) : blocking(kernel.loops) {
  Lowering lowering(kernel, *this);
  lowering.lower_inputs();
  lowering.lower_instructions();
  lowering.lower_outputs();
  lowering.find_streams();
}

}  // namespace tandem::internal::cpu
