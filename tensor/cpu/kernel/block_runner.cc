#include "tensor/cpu/kernel/block_runner.h"

#include <cstdlib>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "tensor/cpu/host_memory.h"
#include "tensor/cpu/kernel/program.h"
#include "tensor/cpu/kernel/work_split.h"
#include "tensor/cpu/parallel.h"
#include "tensor/fail.h"

namespace tandem::internal::cpu {
namespace {

// Most programs' scratch fits on the stack. None is kept between runs: a
// thread's variables are destroyed before the last destructor that may run ops.
constexpr int64_t kStackScratch = 32 << 10;

// Prefetches the next block of each large operand, a few cache lines before
// each instruction. Otherwise the first instruction to touch a block would wait
// for memory, and memory would idle during the others.
class Prefetcher {
 public:
  Prefetcher(const Program& program, void* const* slots, int64_t size)
      : prefetched_(program.prefetched),
        share_(program.lines_per_instruction),
        slots_(slots),
        size_(size) {}

  void fetch_share() {
    for (int64_t line = 0; line < share_; ++line, next_ += kCacheLine) {
      if (next_ >= end_) {
        if (prefetched_.empty()) {
          return;
        }
        const int64_t bytes = size_ * prefetched_[0].element_size;
        next_ =
            reinterpret_cast<uintptr_t>(slots_[prefetched_[0].slot]) + bytes;
        end_ = next_ + bytes;
        prefetched_ = prefetched_.subspan(1);
      }
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<void*>(next_));
    }
  }

 private:
  std::span<const Program::Prefetched> prefetched_;
  int64_t share_;
  void* const* slots_;
  int64_t size_;
  uintptr_t next_ = 0, end_ = 0;  // They may lie beyond an array.
};

// One thread's run over its part of the blocks.
class Worker {
 public:
  Worker(const Program& program, std::span<void* const> operands,
         std::byte* scratch)
      : program_(program),
        inputs_(operands),
        outputs_(operands.last(program.outputs.size())),
        gathered_(program.inputs.size()) {
    for (int64_t offset : program.scratch_offsets) {
      slots_.push_back(scratch + offset);
    }
  }

  void run(const WorkSplit& split, int part, std::byte* partials) {
    for (const Program::Output& output : program_.outputs) {
      if (output.reduction) {
        const int64_t spacing = WorkSplit::spacing(output);
        partials_.push_back(partials + split.copy_of(part, output) * spacing);
        partials += split.copies(output) * spacing;
      }
    }
    const auto [slab, begin, end] = split.part(part);
    Shape position = program_.blocking.position(slab, begin);
    for (int64_t number = begin; number < end; ++number) {
      const Block block = program_.blocking.block(position);
      load(position, block);
      compute(position, block);
      store(position, block);
      program_.blocking.advance(slab, position);
    }
  }

 private:
  // What an input's scratch holds.
  struct Gathered {
    int64_t offset = 0;
    int64_t size = 0;
  };

  static void* at(void* base, const Placement& placement, int64_t offset) {
    return static_cast<std::byte*>(base) + offset * placement.element_size;
  }

  void load(const Shape& position, Block block) {
    for (size_t i = 0; i < program_.inputs.size(); ++i) {
      const auto& [placement, operand] = program_.inputs[i];
      const int64_t offset = placement.offset(position);
      if (operand < 0) {
        placement.enumerate(offset, block, static_cast<int64_t*>(slots_[i]));
      } else if (placement.contiguous) {
        slots_[i] = at(inputs_[operand], placement, offset);
      } else if (gathered_[i].offset != offset ||
                 gathered_[i].size < block.size()) {
        placement.gather(at(inputs_[operand], placement, offset), block,
                         slots_[i]);
        gathered_[i] = {offset, block.size()};
      }
    }
  }

  void compute(const Shape& position, Block block) {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (const Program::Output& output = program_.outputs[i]; output.direct) {
        slots_[output.slot] = at(outputs_[i], output.placement,
                                 output.placement.offset(position));
      }
    }
    void* const* slots = slots_.data();
    Prefetcher ahead(program_, slots, block.size());
    for (const auto& [function, result, operands] : program_.instructions) {
      ahead.fetch_share();
      function(block.size(), slots[result], slots[operands[0]],
               slots[operands[1]], slots[operands[2]]);
    }
  }

  void store(const Shape& position, Block block) {
    void* const* partial = partials_.data();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Program::Output& output = program_.outputs[i];
      if (output.direct) {
        continue;
      }
      const int64_t offset = output.placement.offset(position);
      if (output.reduction) {
        output.reduction->fold(slots_[output.slot], block, output.placement,
                               offset, *partial++);
      } else {
        output.placement.scatter(slots_[output.slot], block,
                                 at(outputs_[i], output.placement, offset));
      }
    }
  }

  const Program& program_;
  std::span<void* const> inputs_;
  std::span<void* const> outputs_;
  absl::InlinedVector<void*, 64> slots_;
  absl::InlinedVector<Gathered, 32> gathered_;
  absl::InlinedVector<void*, 4> partials_;  // One for each reduction.
};

class BlockRunner final : public Executable {
 public:
  explicit BlockRunner(const Kernel& kernel)
      : program_(kernel),
        cost_(numel(kernel.loops) * (std::ssize(program_.instructions) + 2)) {}

  void run(std::span<void* const> operands) const override {
    const WorkSplit split(program_,
                          count_parts(program_.blocking.count(), cost_));
    const Buffer partials = take_workspace(split.workspace_bytes());
    const HeapScratch heap = heap_scratch(split.parts());

    for_each_reduction(
        split, partials.data(),
        [&](size_t i, std::byte* copies, int64_t begin, int64_t end) {
          const Program::Output& output = program_.outputs[i];
          for (int copy = 0; copy < split.copies(output); ++copy) {
            output.reduction->start(copies + copy * WorkSplit::spacing(output),
                                    begin, end);
          }
        });
    for_each_part(split.parts(), split.parts(), [&](int part, auto, auto) {
      alignas(kCacheLine) std::byte stack[kStackScratch];
      Worker(program_, operands,
             heap ? heap.get() + part * program_.scratch_bytes : stack)
          .run(split, part, partials.data());
    });
    const auto results = operands.last(program_.outputs.size());
    for_each_reduction(
        split, partials.data(),
        [&](size_t i, std::byte* copies, int64_t begin, int64_t end) {
          const Program::Output& output = program_.outputs[i];
          output.reduction->finish(copies, split.copies(output),
                                   WorkSplit::spacing(output), begin, end,
                                   results[i]);
        });
  }

 private:
  using HeapScratch = std::unique_ptr<std::byte, void (*)(void*)>;

  // Null if the stack will do.
  HeapScratch heap_scratch(int parts) const {
    HeapScratch scratch(nullptr, std::free);
    if (program_.scratch_bytes > kStackScratch) {
      const int64_t bytes = parts * program_.scratch_bytes;
      scratch.reset(
          static_cast<std::byte*>(std::aligned_alloc(kCacheLine, bytes)));
      if (!scratch) {
        fail("out of memory: cannot allocate ", bytes, " bytes for a kernel");
      }
    }
    return scratch;
  }

  // Calls visit(output's index, its copies, begin, end) for ranges of each
  // reduction's elements, on several threads if there are many.
  template <class Visit>
  void for_each_reduction(const WorkSplit& split, std::byte* partials,
                          Visit visit) const {
    for (size_t i = 0; i < program_.outputs.size(); ++i) {
      if (const Program::Output& output = program_.outputs[i];
          output.reduction) {
        const int copies = split.copies(output);
        for_each_part(count_parts(output.size, output.size * copies),
                      output.size, [&](int, int64_t begin, int64_t end) {
                        visit(i, partials, begin, end);
                      });
        partials += copies * WorkSplit::spacing(output);
      }
    }
  }

  Program program_;
  int64_t cost_;
};

}  // namespace

std::unique_ptr<Executable> prepare_kernel(const Kernel& kernel) {
  return std::make_unique<BlockRunner>(kernel);
}

}  // namespace tandem::internal::cpu
