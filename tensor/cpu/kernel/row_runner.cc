#include <algorithm>
#include <optional>
#include <vector>

#include "tensor/cpu/kernel/interpreter.h"
#include "tensor/cpu/kernel/runners.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/ir/layout.h"

namespace tandem::internal::cpu {
namespace {

// The target size of a tile, in elements. A tile has at least one row.
constexpr int64_t kTileElements = 12288;

// Each thread has its own part of the workspace, holding its temporaries, its
// partial results, and then the pointers and scratch that all stages reuse.
class RowRunner final : public Executable {
 public:
  RowRunner(const KernelGroup& group, PrepareSource prepare_source)
      : rows_(group.rows), stages_(group.stages.size()) {
    int64_t longest_row = 1;
    int64_t multiple = 1;
    for (size_t i = 0; i < stages_.size(); ++i) {
      const auto& [kernel, pointers, routine, cut] = group.stages[i];
      if (routine) {
        stages_[i].source = prepare_source(*routine, cut);
        const int64_t its = stages_[i].source->needs().row_multiple;
        multiple = std::max(multiple, cut.rows == rows_ ? its : 1);
        longest_row = std::max(longest_row,
                               cut.rows / rows_ * std::ranges::max(cut.steps));
      } else {
        longest_row = std::max(longest_row, numel(kernel.loops) / rows_);
      }
    }
    tile_rows_ = std::min(
        padded_to(std::max<int64_t>(kTileElements / longest_row, 1), multiple),
        rows_);

    // Temporaries count as cached from the start, and operands once a stage has
    // touched them.
    std::vector<Pointer> sources;
    sources.reserve(group.operands + group.temporaries.size());
    for (int number = 0; number < group.operands; ++number) {
      sources.push_back({number});
    }
    std::vector<bool> cached(sources.size());
    for (int64_t bytes : group.temporaries) {
      sources.push_back({kTemporary, reserve(bytes / rows_ * tile_rows_)});
      cached.push_back(true);
    }
    int64_t scratch_bytes = 0;
    int64_t most_pointers = 0;
    for (size_t i = 0; i < stages_.size(); ++i) {
      const KernelGroup::Stage& given = group.stages[i];
      if (given.routine) {
        place_routine(*given.routine, given, sources, stages_[i]);
      } else {
        scratch_bytes = std::max(
            scratch_bytes,
            place_kernel(given, sources, cached, stages_[i]).scratch_bytes);
      }
      for (const int number : given.pointers) {
        cached[number] = true;
      }
      most_pointers = std::max(most_pointers, std::ssize(given.pointers));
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
      for (const TiledStage& stage : stages_) {
        if (stage.source) {
          const int weights = stage.pointers[1].operand;
          stage.source->start(
              weights != kTemporary ? operands[weights] : nullptr,
              memory + stage.scratch);
        }
      }
      for (int64_t row = begin; row < end; row += tile_rows_) {
        const auto address = [&](const Pointer& pointer) {
          return pointer.operand == kTemporary
                     ? memory + pointer.bytes
                     : static_cast<std::byte*>(operands[pointer.operand]) +
                           row * pointer.bytes;
        };
        const int64_t count = std::min(tile_rows_, end - row);
        for (const TiledStage& stage : stages_) {
          std::ranges::transform(stage.pointers, pointers, address);
          if (stage.program) {
            run_tile(stage, *stage.program, row, count, pointers, memory);
          } else {
            stage.source->run(RowSource::Operands(pointers, 3),
                              memory + stage.scratch, row * stage.steps,
                              count * stage.steps);
          }
        }
      }
    });
    finish_routines(workspace.data(), parts, operands);
    for_each_total([&](const Program::Fold& fold, int64_t offset, int operand) {
      fold.reduction.finish(workspace.data() + offset, parts, part_bytes_, 0,
                            fold.size, operands[operand]);
    });
  }

 private:
  static constexpr int kTemporary = -1;

  struct Pointer {
    int operand;
    int64_t bytes = 0;  // An operand's row stride, or a temporary's offset.
  };

  struct Partial {
    int64_t offset;
    int64_t per_row;  // Elements per row, or 0 for a *total* over all rows.
  };

  // A stage has either a kernel's program or a routine's source.
  struct TiledStage {
    int64_t steps = 0;  // Outer iterations, or routine rows, per group row.
    std::vector<Pointer> pointers;

    std::optional<Program> program;
    std::vector<Partial> partials;  // One for each fold.

    std::unique_ptr<RowSource> source;
    int64_t scratch = 0;     // Offset of the source's scratch.
    int64_t total_size = 0;  // Result elements, if it sums over all rows.
  };

  void place_routine(const OpSpec& routine, const KernelGroup::Stage& given,
                     const std::vector<Pointer>& sources, TiledStage& stage) {
    const RowCut& cut = given.cut;
    stage.steps = cut.rows / rows_;
    for (size_t i = 0; i < given.pointers.size(); ++i) {
      Pointer& pointer =
          stage.pointers.emplace_back(sources[given.pointers[i]]);
      if (pointer.operand != kTemporary) {
        pointer.bytes = stage.steps * cut.steps[i] * size_of(routine.dtype);
      }
    }
    stage.scratch = reserve(stage.source->needs().scratch_bytes);
    stage.total_size = cut.sums() ? numel(routine.output().layout.shape) : 0;
    cost_ += stage.source->needs().cost;
  }

  void finish_routines(std::byte* workspace, int parts,
                       std::span<void* const> operands) const {
    for (const TiledStage& stage : stages_) {
      if (stage.total_size > 0) {
        Reduction::find(Op::kSum, DType::kFloat32)
            .finish(workspace + stage.scratch, parts, part_bytes_, 0,
                    stage.total_size, operands[stage.pointers[2].operand]);
      }
    }
  }

  const Program& place_kernel(const KernelGroup::Stage& given,
                              const std::vector<Pointer>& sources,
                              const std::vector<bool>& cached,
                              TiledStage& stage) {
    const Kernel& kernel = given.kernel;
    const int64_t steps = stage.steps = kernel.loops[0] / rows_;
    std::vector<Pointer>& pointers = stage.pointers;
    std::vector<bool> its_cached;
    const auto add = [&](const Shape& strides, DType dtype) {
      const int number = given.pointers[pointers.size()];
      Pointer& pointer = pointers.emplace_back(sources[number]);
      if (pointer.operand != kTemporary) {
        pointer.bytes = steps * strides[0] * size_of(dtype);
      }
      its_cached.push_back(cached[number]);
    };
    for (const auto& [source, dtype, strides] : kernel.inputs) {
      if (source != Kernel::Source::kIndex) {
        add(strides, dtype);
      }
    }
    for (const Kernel::Output& output : kernel.outputs) {
      add(output.strides, kernel.dtype_of(output.value));
    }
    const Program& program = stage.program.emplace(kernel, its_cached);
    cost_ += program.cost;
    const size_t inputs = stage.pointers.size() - kernel.outputs.size();
    for (const Program::Fold& fold : program.folds) {
      const int64_t per_row =
          steps * kernel.outputs[fold.pointer - inputs].strides[0];
      stage.partials.push_back(
          {reserve(per_row == 0
                       ? fold.bytes
                       : tile_rows_ * per_row * Reduction::kPartialSize),
           per_row});
    }
    return program;
  }

  void run_tile(const TiledStage& stage, const Program& program, int64_t first,
                int64_t rows, void* const* pointers, std::byte* memory) const {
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
    for (const TiledStage& stage : stages_) {
      for (size_t i = 0; stage.program && i < stage.partials.size(); ++i) {
        if (const Program::Fold& fold = stage.program->folds[i];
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
  int64_t tile_rows_;
  int64_t cost_ = 0;
  std::vector<TiledStage> stages_;
  // Byte offsets in a thread's part of the workspace, and that part's size.
  int64_t pointers_ = 0;
  int64_t scratch_ = 0;
  int64_t part_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Executable> prepare_rows(const KernelGroup& group,
                                         PrepareSource source) {
  return std::make_unique<RowRunner>(group, source);
}

}  // namespace tandem::internal::cpu
