#include "tensor/cpu/block_runner.h"

#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "tensor/cpu/host_memory.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/program.h"

namespace tandem::internal::cpu {
namespace {

std::byte* thread_scratch(int64_t bytes) {
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  thread_local std::vector<Line> lines;
  if (std::ssize(lines) * 64 <= bytes) {
    lines.resize(bytes / 64 + 1);
  }
  return lines.data()->bytes;
}

int64_t partial_bytes(const Program::Output& output) {
  return (output.size * Reduction::kPartialSize + 63) / 64 * 64;
}

// Asks for the next block of each stream, a share before each step. A step that
// first touches a block would otherwise wait for memory, which would idle
// during the others.
class Prefetcher {
 public:
  Prefetcher(const Program& program, void* const* slots, int64_t size)
      : streams_(program.streams),
        share_(program.lines_per_step),
        slots_(slots),
        size_(size) {}

  void fetch_share() {
    for (int64_t line = 0; line < share_; ++line, next_ += kCacheLine) {
      if (next_ >= end_) {
        if (streams_.empty()) {
          return;
        }
        const int64_t bytes = size_ * streams_[0].element_size;
        next_ = reinterpret_cast<uintptr_t>(slots_[streams_[0].slot]) + bytes;
        end_ = next_ + bytes;
        streams_ = streams_.subspan(1);
      }
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<void*>(next_));
    }
  }

 private:
  std::span<const Program::Stream> streams_;
  int64_t share_;
  void* const* slots_;
  int64_t size_;
  uintptr_t next_ = 0, end_ = 0;  // They may lie beyond an array.
};

// One thread's run over a range of blocks.
class Worker {
 public:
  Worker(const Program& program, std::span<void* const> operands,
         std::byte* partials)
      : program_(program),
        inputs_(operands),
        outputs_(operands.last(program.outputs.size())),
        gathered_(program.inputs.size()) {
    std::byte* scratch = thread_scratch(program.scratch_bytes);
    for (int64_t offset : program.scratch_offsets) {
      slots_.push_back(scratch + offset);
    }
    for (const Program::Output& output : program.outputs) {
      if (output.reduction) {
        output.reduction->start(partials, output.size);
        partials_.push_back(partials);
        partials += partial_bytes(output);
      }
    }
  }

  void run(int64_t begin, int64_t end) {
    Shape position = program_.blocking.position(begin);
    for (int64_t number = begin; number < end; ++number) {
      const Block block = program_.blocking.block(position);
      load(position, block);
      compute(position, block);
      store(position, block);
      program_.blocking.advance(position);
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
    for (const auto& [function, result, operands] : program_.steps) {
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
        cost_(numel(kernel.loops) * (std::ssize(program_.steps) + 2)) {
    for (const Program::Output& output : program_.outputs) {
      partials_per_part_ += partial_bytes(output);
    }
  }

  void run(std::span<void* const> operands) const override {
    const int64_t blocks = program_.blocking.count();
    const int parts = count_parts(blocks, cost_);
    std::optional<Buffer> workspace;
    if (partials_per_part_ > 0) {
      workspace.emplace(host_allocator(), parts * partials_per_part_);
    }
    std::byte* partials = workspace ? workspace->data() : nullptr;
    for_each_part(parts, blocks, [&](int part, int64_t begin, int64_t end) {
      Worker(program_, operands, partials + part * partials_per_part_)
          .run(begin, end);
    });
    const auto outputs = operands.last(program_.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (const Program::Output& output = program_.outputs[i];
          output.reduction) {
        output.reduction->finish(partials, parts, partials_per_part_,
                                 output.size, outputs[i]);
        partials += partial_bytes(output);
      }
    }
  }

 private:
  Program program_;
  int64_t cost_;
  int64_t partials_per_part_ = 0;
};

}  // namespace

std::unique_ptr<Executable> prepare_kernel(const Kernel& kernel) {
  return std::make_unique<BlockRunner>(kernel);
}

}  // namespace tandem::internal::cpu
