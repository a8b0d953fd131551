#include "tensor/cpu/kernel/program.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "tensor/cpu/kernel/simd.h"
#include "tensor/cpu/kernel/widening_sums.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/ir/kernel_group.h"
#include "tensor/ir/layout.h"

namespace tandem::internal::cpu {
namespace {

// Smaller arrays fit in a core's own caches, and are not prefetched.
constexpr int64_t kMinPrefetchedElements = 1 << 16;

// A block of several rows of a wider array has to be copied. Long rows are
// better read in place, one at a time.
bool has_long_rows_apart(const Kernel& kernel) {
  constexpr int64_t kMinLength = 128;
  const size_t rank = kernel.loops.size();
  const auto are_apart = [&](const Shape& strides) {
    return strides.back() == 1 && strides[rank - 2] > kernel.loops.back();
  };
  return rank >= 2 && kernel.loops.back() >= kMinLength &&
         (std::ranges::any_of(kernel.inputs, are_apart,
                              &Kernel::Input::strides) ||
          std::ranges::any_of(kernel.outputs, are_apart,
                              &Kernel::Output::strides));
}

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
      // An input that is also an output must fill a whole block.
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
    const auto can_join = [&](const Kernel::Instruction& instruction) {
      return has_formula(instruction.op, instruction.dtype,
                         kernel_.dtype_of(instruction.operands[0]));
    };
    for (auto first = all.begin(); first != all.end();) {
      const auto end =
          std::max(std::find_if_not(first, all.end(), can_join), first + 1);
      lower_run(static_cast<int>(first - all.begin()),
                static_cast<int>(end - all.begin()));
      first = end;
    }
  }

  // `given` is empty, or may replace the reduction of each output.
  void lower_outputs(std::span<const std::optional<Reduction>> given) {
    for (size_t i = 0; i < kernel_.outputs.size(); ++i) {
      const auto& [op, value, strides] = kernel_.outputs[i];
      const DType dtype = kernel_.dtype_of(value);
      const Program::Operand operand{
          program_.blocking.place(strides, size_of(dtype)), slot(value),
          pointers_++};
      if (op != Op::kCopy) {
        const int64_t size = extent({kernel_.loops, strides});
        const int64_t bytes = whole_lines(size * Reduction::kPartialSize);
        const Reduction usual = Reduction::find(op, dtype);
        program_.folds.push_back(
            {operand, given.empty() ? usual : given[i].value_or(usual), size,
             bytes});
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
    // The hardware prefetcher keeps up with a kernel of a single op.
    if (kernel_.instructions.size() <= 1 ||
        extent({kernel_.loops, strides}) < kMinPrefetchedElements ||
        (!cached_.empty() && cached_[operand.pointer])) {
      return;
    }
    const int64_t element_size = operand.placement.element_size;
    const int64_t bytes = program_.blocking.largest().size() * element_size;
    for (int64_t at = 0; at < bytes; at += Program::Prefetch::kBytes) {
      program_.prefetches.push_back({operand.slot, element_size, at});
    }
  }

  // Casts to or from a half type are vectorized only in generated loops.
  bool converts_halves(const Kernel::Instruction& instruction) const {
    const DType from = kernel_.dtype_of(instruction.operands[0]);
    return (is_half(instruction.dtype) || is_half(from)) &&
           has_formula(instruction.op, instruction.dtype, from);
  }

  // A run that needs too many registers for one loop is cut in two.
  void lower_run(int begin, int end) {
    const bool is_single = end - begin == 1;
    if ((!is_single || converts_halves(kernel_.instructions[begin])) &&
        add_loop(begin, end)) {
      return;
    }
    if (is_single) {
      return add_block_function(begin);
    }
    lower_run(begin, (begin + end) / 2);
    lower_run((begin + end) / 2, end);
  }

  void add_block_function(int index) {
    const auto& [op, dtype, operands] = kernel_.instructions[index];
    Program::Instruction instruction{
        .function = find_block_op(op, dtype, kernel_.dtype_of(operands[0])),
        .result = slot({false, index})};
    for (size_t i = 0; i < operands.size(); ++i) {
      instruction.operands[i] = slot(operands[i]);
      instruction.uniform |= uniform_[slot(operands[i])] ? 1U << i : 0;
      count_use(operands[i], index);
    }
    give_scratch({false, index});
    program_.instructions.push_back(instruction);
  }

  bool add_loop(int begin, int end) {
    const auto run = std::span(kernel_.instructions).first(end).subspan(begin);
    std::vector<int> uses_after = uses_;
    for (const Kernel::Instruction& instruction : run) {
      for (const Kernel::Ref operand : instruction.operands) {
        --uses_after[slot(operand)];
      }
    }
    std::vector<bool> touched(uses_.size());
    auto loop = assemble(write_loop(begin, end, uses_after, touched));
    if (loop == nullptr) {
      return false;
    }
    program_.instructions.push_back({std::move(loop)});
    std::erase_if(program_.prefetches, [&](const Program::Prefetch& prefetch) {
      return touched[prefetch.slot];
    });
    for (int i = begin; i < end; ++i) {
      for (const Kernel::Ref operand : kernel_.instructions[i].operands) {
        count_use(operand, begin);
      }
      if (uses_after[slot({false, i})] > 0) {
        give_scratch({false, i});
      }
    }
    return true;
  }

  // Emits a loop for instructions [begin, end) that stores only values used
  // later. It does its own prefetches, for the slots that it sets in `touched`.
  VectorCode write_loop(int begin, int end, const std::vector<int>& uses_after,
                        std::vector<bool>& touched) const {
    VectorCode code;
    const auto touch = [&](Kernel::Ref ref) {
      touched[slot(ref)] = true;
      if (std::ranges::count(program_.prefetches, slot(ref),
                             &Program::Prefetch::slot) > 0) {
        code.prefetch(slot(ref), kernel_.dtype_of(ref));
      }
      return slot(ref);
    };
    std::vector<int> values(uses_.size(), VectorCode::kAbsent);  // By slot.
    for (int i = begin; i < end; ++i) {
      const auto& [op, dtype, refs] = kernel_.instructions[i];
      std::vector<int> operands;
      for (const Kernel::Ref ref : refs) {
        int& value = values[slot(ref)];
        if (value == VectorCode::kAbsent) {
          value =
              code.load(touch(ref), kernel_.dtype_of(ref), uniform_[slot(ref)]);
        }
        operands.push_back(value);
      }
      const Kernel::Ref result{false, i};
      values[slot(result)] =
          op == Op::kCopy
              ? code.convert(operands[0], kernel_.dtype_of(refs[0]), dtype)
              : code.apply(op, operands);
      if (uses_after[slot(result)] > 0) {
        code.store(touch(result), kernel_.dtype_of(result),
                   values[slot(result)]);
      }
    }
    return code;
  }

  // Frees a value's scratch for reuse after its last use, which keeps the
  // program in the L1 cache. Results from `begin` on have no scratch to free:
  // they stay in a loop's registers.
  void count_use(Kernel::Ref ref, int begin) {
    if (--uses_[slot(ref)] == 0 && !ref.is_input && ref.index < begin) {
      unused_[size_of(kernel_.dtype_of(ref))].push_back(
          program_.scratch_offsets[slot(ref)]);
    }
  }

  void give_scratch(Kernel::Ref result) {
    std::vector<int64_t>& unused = unused_[size_of(kernel_.dtype_of(result))];
    if (unused.empty()) {
      unused.push_back(reserve(block_bytes(kernel_.dtype_of(result))));
    }
    program_.scratch_offsets[slot(result)] = unused.back();
    unused.pop_back();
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
  int pointers_ = 0;           // Kernel pointers assigned so far.
  std::vector<int> uses_;      // Each slot's uses that are not yet lowered.
  std::vector<bool> uniform_;  // For each slot.
  std::map<int64_t, std::vector<int64_t>> unused_;  // Scratch, by element size.
};

}  // namespace

int64_t whole_lines(int64_t bytes) {
  return divide_up(bytes, kCacheLine) * kCacheLine;
}

Program::Program(const Kernel& kernel, const std::vector<bool>& cached)
    : blocking(kernel.loops, has_long_rows_apart(kernel)),
      cost(cost_of(kernel)) {
  const std::optional<WideningSums> sums = find_widening_sums(kernel);
  Lowering lowering(sums ? sums->kernel : kernel, cached, *this);
  lowering.lower_inputs();
  lowering.lower_outputs(sums ? sums->reductions
                              : decltype(sums->reductions)());
  lowering.lower_instructions();
  lowering.share_prefetches();
}

}  // namespace tandem::internal::cpu
