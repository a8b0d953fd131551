#include <algorithm>
#include <vector>

#include "tensor/cpu/kernel/interpreter.h"
#include "tensor/cpu/kernel/runners.h"
#include "tensor/cpu/parallel.h"
#include "tensor/cpu/process/host_memory.h"

namespace tandem::internal::cpu {
namespace {

// Small tensors are best left in one core's cache for their next reader, so a
// batch needs this many times the usual work before it is multithreaded.
constexpr int64_t kReluctance = 4;

class BatchRunner final : public Executable {
 public:
  explicit BatchRunner(const KernelGroup& group) : operands_(group.operands) {
    for (int64_t bytes : group.temporaries) {
      temporaries_.push_back(temporary_bytes_);
      temporary_bytes_ += whole_lines(bytes);
    }
    for (const auto& [kernel, pointers, no_routine, no_cut] : group.stages) {
      const Program& program =
          stages_.emplace_back(Program(kernel), pointers).program;
      scratch_bytes_ = std::max(scratch_bytes_,
                                program.scratch_bytes + program.partial_bytes);
      pointer_bytes_ =
          std::max(pointer_bytes_,
                   whole_lines(std::ssize(pointers) * int64_t{sizeof(void*)}));
    }
    find_cuts(group);
  }

  void run(std::span<void* const> operands) const override {
    const int parts =
        count_parts(std::ssize(cuts_) - 1, cuts_.back().cost / kReluctance);
    const int64_t part_bytes = pointer_bytes_ + scratch_bytes_;
    const int64_t bytes = temporary_bytes_ + parts * part_bytes;
    alignas(kCacheLine) std::byte stack[kStackBytes];
    const Buffer workspace = take_workspace(bytes > kStackBytes ? bytes : 0);
    std::byte* memory = bytes > kStackBytes ? workspace.data() : stack;
    for_each_part(
        parts, cuts_.back().cost, [&](int part, int64_t begin, int64_t end) {
          std::byte* own = memory + temporary_bytes_ + part * part_bytes;
          auto* pointers = reinterpret_cast<void**>(own);
          for (size_t i = stage_at(begin), last = stage_at(end); i < last;
               ++i) {
            std::ranges::transform(
                stages_[i].pointers, pointers, [&](int number) -> void* {
                  return number < operands_
                             ? operands[number]
                             : memory + temporaries_[number - operands_];
                });
            interpret_all(stages_[i].program, pointers, own + pointer_bytes_);
          }
        });
  }

 private:
  struct BatchedKernel {
    Program program;
    std::vector<int> pointers;
  };

  // A stage boundary that no value crosses, and the total cost before it.
  struct Cut {
    size_t stage;
    int64_t cost;
  };

  void find_cuts(const KernelGroup& group) {
    std::vector<size_t> last_user(operands_ + temporaries_.size());
    for (size_t i = 0; i < stages_.size(); ++i) {
      for (int number : stages_[i].pointers) {
        last_user[number] = i;
      }
    }
    cuts_.push_back({0, 0});
    int64_t cost = 0;
    for (size_t i = 0, reach = 0; i < stages_.size(); ++i) {
      cost += stages_[i].program.cost;
      for (int number : std::span(stages_[i].pointers)
                            .last(group.stages[i].kernel.outputs.size())) {
        reach = std::max(reach, last_user[number]);
      }
      if (reach == i) {
        cuts_.push_back({i + 1, cost});
      }
    }
  }

  size_t stage_at(int64_t cost) const {
    return std::ranges::lower_bound(cuts_, cost, {}, &Cut::cost)->stage;
  }

  int operands_;
  std::vector<BatchedKernel> stages_;
  std::vector<Cut> cuts_;
  std::vector<int64_t> temporaries_;  // Byte offsets in the workspace.
  int64_t temporary_bytes_ = 0;
  int64_t scratch_bytes_ = 0;  // For each thread.
  int64_t pointer_bytes_ = 0;  // For each thread.
};

}  // namespace

std::unique_ptr<Executable> prepare_batch(const KernelGroup& group) {
  return std::make_unique<BatchRunner>(group);
}

}  // namespace tandem::internal::cpu
