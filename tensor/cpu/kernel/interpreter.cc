#include "tensor/cpu/kernel/interpreter.h"

#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

class Interpreter {
 public:
  Interpreter(const Program& program, const Frame& frame)
      : program_(program),
        frame_(frame),
        slots_(reinterpret_cast<void**>(frame.scratch)) {
    void** slot = slots_;
    for (int64_t offset : program.scratch_offsets) {
      *slot++ = frame_.scratch + offset;
    }
    for (const auto& [placement, slot, pointer] : program.constants) {
      placement.gather(frame_.pointers[pointer], {1, kUniformCopies},
                       slots_[slot]);
    }
    for (const Program::Gather& input : program.gathers) {
      held(input) = {};
    }
  }

  void run(const Shape& position, Block block) const {
    load(position, block);
    compute(block.size());
    store(position, block);
  }

 private:
  void* at(const Program::Operand& operand, int64_t offset) const {
    return static_cast<std::byte*>(frame_.pointers[operand.pointer]) +
           offset * operand.placement.element_size;
  }

  Program::Gather::Held& held(const Program::Gather& input) const {
    return *reinterpret_cast<Program::Gather::Held*>(frame_.scratch +
                                                     input.held);
  }

  void load(const Shape& position, Block block) const {
    for (const Program::Operand& operand : program_.direct) {
      slots_[operand.slot] = at(operand, operand.placement.offset(position));
    }
    for (const Program::Gather& input : program_.gathers) {
      const int64_t offset = input.placement.offset(position);
      const Block needed =
          input.placement.uniform ? Block{1, kUniformCopies} : block;
      if (auto& has = held(input);
          has.offset != offset || has.size < needed.size()) {
        input.placement.gather(at(input, offset), needed, slots_[input.slot]);
        has = {offset, needed.size()};
      }
    }
    for (const auto& [placement, slot, stride] : program_.indices) {
      placement.enumerate(frame_.skipped * stride + placement.offset(position),
                          block, static_cast<int64_t*>(slots_[slot]));
    }
  }

  void compute(int64_t size) const {
    void* const* slots = slots_;
    const Program::Prefetch* next = program_.prefetches.data();
    for (const Program::Instruction& instruction : program_.instructions) {
      const auto& [loop, function, result, operands, uniform, prefetches] =
          instruction;
      for (const auto* end = next + prefetches; next != end; ++next) {
        prefetch(reinterpret_cast<uintptr_t>(slots[next->slot]) +
                 size * next->element_size + next->offset);
      }
      if (loop != nullptr) {
        loop->run(size, slots);
      } else {
        function(size, slots[result], slots[operands[0]], slots[operands[1]],
                 slots[operands[2]], uniform);
      }
    }
  }

  // `address` is an integer because it may point past the end of an array.
  [[gnu::always_inline]] static void prefetch(uintptr_t address) {
#pragma GCC unroll 4
    for (int64_t at = 0; at < Program::Prefetch::kBytes; at += kCacheLine) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<void*>(address + at));
    }
  }

  void store(const Shape& position, Block block) const {
    void* const* partial = program_.partials(frame_.scratch);
    for (const Program::Fold& fold : program_.folds) {
      fold.reduction.fold(slots_[fold.slot], block, fold.placement,
                          fold.placement.offset(position), *partial++);
    }
    for (const Program::Operand& output : program_.scatters) {
      output.placement.scatter(slots_[output.slot], block,
                               at(output, output.placement.offset(position)));
    }
  }

  const Program& program_;
  const Frame frame_;
  void** const slots_;
};

}  // namespace

void interpret(const Program& program, const Blocking& blocking,
               const BlockRange& range, const Frame& frame) {
  const Interpreter interpreter(program, frame);
  Shape position = blocking.position(range.slab, range.begin);
  for (int64_t left = range.end - range.begin; left > 0; --left) {
    interpreter.run(position, blocking.block(position));
    blocking.advance(range.slab, position);
  }
}

void interpret_all(const Program& program, void* const* pointers,
                   std::byte* scratch) {
  void** partial = program.partials(scratch);
  std::byte* next = scratch + program.scratch_bytes;
  for (const Program::Fold& fold : program.folds) {
    *partial++ = next;
    fold.reduction.start(next, 0, fold.size);
    next += fold.bytes;
  }
  interpret(program, program.blocking, program.blocking.all(),
            {pointers, scratch});
  next = scratch + program.scratch_bytes;
  for (const Program::Fold& fold : program.folds) {
    fold.reduction.finish(next, 1, 0, 0, fold.size, pointers[fold.pointer]);
    next += fold.bytes;
  }
}

}  // namespace tandem::internal::cpu
