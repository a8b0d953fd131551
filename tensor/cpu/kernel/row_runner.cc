#include "tensor/cpu/kernel/row_runner.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "tensor/cpu/host_memory.h"
#include "tensor/cpu/kernel/interpreter.h"
#include "tensor/cpu/parallel.h"
#include "tensor/ir/layout.h"
#include "tensor/ir/routine_rows.h"

namespace tandem::internal::cpu {
namespace {

// A tile has as many rows as make this many elements, and at least one.
constexpr int64_t kTileElements = 4096;

// Each thread has a stretch of the workspace. That holds its temporaries, its
// partial results, and then the pointers and scratch that the stages use in
// turn.
class RowRunner final : public Executable {
 public:
  RowRunner(const KernelGroup& group, std::unique_ptr<RowSource> source)
      : rows_(group.rows), head_{std::move(source)} {
    int64_t longest_row = 1;
    for (const KernelGroup::Stage& stage : group.stages) {
      longest_row = std::max(longest_row, numel(stage.kernel.loops) / rows_);
    }
    tile_rows_ = std::clamp<int64_t>(kTileElements / longest_row, 1, rows_);
    if (group.head && independent_rows(group.head->routine) == rows_) {
      tile_rows_ = std::min(
          padded_to(tile_rows_, head_.source->needs().row_multiple), rows_);
    }

    // A temporary is in a cache from the start, and the others once a stage has
    // touched them.
    std::vector<Pointer> sources;
    for (int number = 0; number < group.operands; ++number) {
      sources.push_back({number});
    }
    std::vector<bool> cached(sources.size());
    for (int64_t bytes : group.temporaries) {
      sources.push_back({kTemporary, reserve(bytes / rows_ * tile_rows_)});
      cached.push_back(true);
    }
    if (group.head) {
      add_head(*group.head, sources, cached);
    }
    int64_t scratch_bytes = 0;
    int64_t most_pointers = 0;
    for (const KernelGroup::Stage& stage : group.stages) {
      const Program& program = add_stage(stage, sources, cached).program;
      cost_ += program.cost;
      scratch_bytes = std::max(scratch_bytes, program.scratch_bytes);
      most_pointers = std::max(most_pointers, std::ssize(stage.pointers));
    }
    pointers_ = reserve(most_pointers * int64_t{sizeof(void*)});
    scratch_ = reserve(scratch_bytes);
  }

  void run(std::span<void* const> operands) const override {
    const int parts = count_parts(rows_, cost_);
    const Buffer workspace = take_workspace(parts * part_bytes_);
    for_each_part(parts, rows_, [&](int part, int64_t begin, int64_t end) {
      std::byte* memory = workspace.data() + part * part_bytes_;
      for_each_total([&](const Program::Fold& fold, int64_t offset, int) {
        fold.reduction.start(memory + offset, 0, fold.size);
      });
      auto* pointers = reinterpret_cast<void**>(memory + pointers_);
      if (head_.source) {
        head_.source->start(operands[head_.weights], memory + head_.scratch);
      }
      for (int64_t row = begin; row < end; row += tile_rows_) {
        const auto address = [&](const Pointer& pointer) {
          return pointer.operand == kTemporary
                     ? memory + pointer.bytes
                     : static_cast<std::byte*>(operands[pointer.operand]) +
                           row * pointer.bytes;
        };
        if (head_.source) {
          head_.source->run(operands[head_.input], memory + head_.scratch,
                            row * head_.steps,
                            std::min(tile_rows_, end - row) * head_.steps,
                            address(head_.result));
        }
        for (const Stage& stage : stages_) {
          std::ranges::transform(stage.pointers, pointers, address);
          run_tile(stage, row, std::min(tile_rows_, end - row), pointers,
                   memory);
        }
      }
    });
    for_each_total([&](const Program::Fold& fold, int64_t offset, int operand) {
      fold.reduction.finish(workspace.data() + offset, parts, part_bytes_, 0,
                            fold.size, operands[operand]);
    });
  }

 private:
  static constexpr int kTemporary = -1;

  struct Pointer {
    int operand;
    int64_t bytes = 0;  // From row to row, or to where a temporary starts.
  };

  struct Partial {
    int64_t offset;
    int64_t per_row;  // Elements, or 0 if it is a *total* over all rows.
  };

  struct Stage {
    Program program;
    int64_t steps;  // Of its outermost loop, for each row.
    std::vector<Pointer> pointers;
    std::vector<Partial> partials;  // One for each fold.
  };

  struct Head {
    std::unique_ptr<RowSource> source;  // Null if the group has no head.
    int input = 0, weights = 0;         // Operands.
    Pointer result{};
    int64_t steps = 0;    // Its own rows, for each of the group's.
    int64_t scratch = 0;  // Where that starts.
  };

  void add_head(const KernelGroup::Head& given,
                const std::vector<Pointer>& sources,
                std::vector<bool>& cached) {
    const OperandType& result = given.routine.output();
    const RowSource::Needs needs = head_.source->needs();
    head_.input = given.pointers[0];
    head_.weights = given.pointers[1];
    head_.result = sources[given.pointers[2]];
    if (head_.result.operand != kTemporary) {
      head_.result.bytes =
          numel(result.layout.shape) / rows_ * size_of(result.dtype);
    }
    head_.steps = independent_rows(given.routine) / rows_;
    head_.scratch = reserve(needs.scratch_bytes);
    cached[given.pointers[2]] = true;
    cost_ += needs.cost;
  }

  const Stage& add_stage(const KernelGroup::Stage& given,
                         const std::vector<Pointer>& sources,
                         std::vector<bool>& cached) {
    const Kernel& kernel = given.kernel;
    const int64_t steps = kernel.loops[0] / rows_;
    std::vector<Pointer> pointers;
    std::vector<bool> its_cached;
    const auto add = [&](const Shape& strides, DType dtype) {
      const int number = given.pointers[pointers.size()];
      Pointer& pointer = pointers.emplace_back(sources[number]);
      if (pointer.operand != kTemporary) {
        pointer.bytes = steps * strides[0] * size_of(dtype);
      }
      its_cached.push_back(cached[number]);
      cached[number] = true;
    };
    for (const auto& [source, dtype, strides] : kernel.inputs) {
      if (source != Kernel::Source::kIndex) {
        add(strides, dtype);
      }
    }
    for (const Kernel::Output& output : kernel.outputs) {
      add(output.strides, kernel.dtype_of(output.value));
    }
    Stage& stage = stages_.emplace_back(Program(kernel, its_cached), steps,
                                        std::move(pointers));
    const size_t inputs = stage.pointers.size() - kernel.outputs.size();
    for (const Program::Fold& fold : stage.program.folds) {
      const int64_t per_row =
          steps * kernel.outputs[fold.pointer - inputs].strides[0];
      stage.partials.push_back(
          {reserve(per_row == 0
                       ? fold.bytes
                       : tile_rows_ * per_row * Reduction::kPartialSize),
           per_row});
    }
    return stage;
  }

  void run_tile(const Stage& stage, int64_t first, int64_t rows,
                void* const* pointers, std::byte* memory) const {
    const Program& program = stage.program;
    void** partials = program.partials(memory + scratch_);
    for (size_t i = 0; i < program.folds.size(); ++i) {
      const auto [offset, per_row] = stage.partials[i];
      partials[i] = memory + offset;
      program.folds[i].reduction.start(partials[i], 0, rows * per_row);
    }
    const Blocking tile = program.blocking.shortened(rows * stage.steps);
    interpret(program, tile, tile.all(),
              {pointers, memory + scratch_, first * stage.steps});
    for (size_t i = 0; i < program.folds.size(); ++i) {
      const auto [offset, per_row] = stage.partials[i];
      const Program::Fold& fold = program.folds[i];
      fold.reduction.finish(memory + offset, 1, 0, 0, rows * per_row,
                            pointers[fold.pointer]);
    }
  }

  // Calls visit(fold, offset of its partial results, its operand).
  template <class Visit>
  void for_each_total(Visit visit) const {
    for (const Stage& stage : stages_) {
      for (size_t i = 0; i < stage.partials.size(); ++i) {
        if (const Program::Fold& fold = stage.program.folds[i];
            stage.partials[i].per_row == 0) {
          visit(fold, stage.partials[i].offset,
                stage.pointers[fold.pointer].operand);
        }
      }
    }
  }

  int64_t reserve(int64_t bytes) {
    const int64_t offset = part_bytes_;
    part_bytes_ += whole_lines(bytes);
    return offset;
  }

  int64_t rows_;
  Head head_;
  int64_t tile_rows_;
  int64_t cost_ = 0;
  std::vector<Stage> stages_;
  // Where those start in a thread's stretch.
  int64_t pointers_ = 0;
  int64_t scratch_ = 0;
  int64_t part_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Executable> prepare_rows(const KernelGroup& group,
                                         std::unique_ptr<RowSource> source) {
  return std::make_unique<RowRunner>(group, std::move(source));
}

}  // namespace tandem::internal::cpu
