#include <cstdlib>
#include <memory>

#include "tensor/cpu/kernel/interpreter.h"
#include "tensor/cpu/kernel/program.h"
#include "tensor/cpu/kernel/runners.h"
#include "tensor/cpu/kernel/work_split.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"
#include "tensor/fail.h"

namespace tandem::internal::cpu {
namespace {

class BlockRunner final : public Executable {
 public:
  explicit BlockRunner(const Kernel& kernel) : program_(kernel) {}

  void run(std::span<void* const> operands) const override {
    const int parts = count_parts(program_.blocking.count(), program_.cost);
    if (parts == 1 &&
        program_.scratch_bytes + program_.partial_bytes <= kStackBytes) {
      run_alone(operands.data());
    } else {
      run_parts(WorkSplit(program_, parts), operands.data());
    }
  }

 private:
  using HeapScratch = std::unique_ptr<std::byte, void (*)(void*)>;

  // Not inlined, or its scratch array would stay on the stack in `run_parts`.
  [[gnu::noinline]] void run_alone(void* const* pointers) const {
    alignas(kCacheLine) std::byte stack[kStackBytes];
    interpret_all(program_, pointers, stack);
  }

  void run_parts(const WorkSplit& split, void* const* pointers) const {
    const Buffer workspace = take_workspace(split.workspace_bytes());
    const HeapScratch heap = heap_scratch(split.parts());

    for_each_fold(split, workspace.data(),
                  [&](const Program::Fold& fold, std::byte* copies,
                      int64_t begin, int64_t end) {
                    for (int copy = 0; copy < split.copies(fold); ++copy) {
                      fold.reduction.start(copies + copy * fold.bytes, begin,
                                           end);
                    }
                  });
    for_each_part(split.parts(), split.parts(), [&](int part, auto, auto) {
      alignas(kCacheLine) std::byte stack[kStackBytes];
      std::byte* scratch =
          heap ? heap.get() + part * program_.scratch_bytes : stack;
      void** partial = program_.partials(scratch);
      std::byte* copies = workspace.data();
      for (const Program::Fold& fold : program_.folds) {
        *partial++ = copies + split.copy_of(part, fold) * fold.bytes;
        copies += split.copies(fold) * fold.bytes;
      }
      interpret(program_, program_.blocking, split.part(part),
                {pointers, scratch});
    });
    for_each_fold(split, workspace.data(),
                  [&](const Program::Fold& fold, std::byte* copies,
                      int64_t begin, int64_t end) {
                    fold.reduction.finish(copies, split.copies(fold),
                                          fold.bytes, begin, end,
                                          pointers[fold.pointer]);
                  });
  }

  // Returns null if the scratch fits on the stack.
  HeapScratch heap_scratch(int parts) const {
    HeapScratch scratch(nullptr, std::free);
    if (program_.scratch_bytes > kStackBytes) {
      const int64_t bytes = parts * program_.scratch_bytes;
      scratch.reset(
          static_cast<std::byte*>(std::aligned_alloc(kCacheLine, bytes)));
      if (!scratch) {
        fail_as<OutOfMemoryError>("out of memory: cannot allocate ", bytes,
                                  " bytes for a kernel");
      }
    }
    return scratch;
  }

  // Calls visit(fold, its copies, begin, end) for ranges of each reduction's
  // elements, on several threads if there are many.
  template <class Visit>
  void for_each_fold(const WorkSplit& split, std::byte* partials,
                     Visit visit) const {
    for (const Program::Fold& fold : program_.folds) {
      const int copies = split.copies(fold);
      for_each_part(count_parts(fold.size, 4 * fold.size * copies), fold.size,
                    [&](int, int64_t begin, int64_t end) {
                      visit(fold, partials, begin, end);
                    });
      partials += copies * fold.bytes;
    }
  }

  Program program_;
};

}  // namespace

std::unique_ptr<Executable> prepare_kernel(const Kernel& kernel) {
  return std::make_unique<BlockRunner>(kernel);
}

}  // namespace tandem::internal::cpu
