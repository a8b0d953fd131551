#include <algorithm>
#include <span>
#include <utility>

#include "compiler/passes/passes.h"
#include "tensor/runtime/hash_map.h"

namespace tandem::internal::compiler {
namespace {

bool is_read_after(const Kernel& kernel, Kernel::Ref input,
                   Kernel::Ref result) {
  const auto later = std::span(kernel.instructions)
                         .subspan(result.is_input ? 0 : result.index + 1);
  return std::ranges::count(kernel.outputs, input, &Kernel::Output::value) >
             0 ||
         std::ranges::any_of(
             later, [&](const Kernel::Instruction& instruction) {
               return std::ranges::count(instruction.operands, input) > 0;
             });
}

// Tells which inputs a task may write its outputs over, by the rules in
// kernel.h and kernel_group.h. A single kernel counts as one stage.
class Overwrites {
 public:
  Overwrites(const std::vector<Value>& values,
             const std::vector<bool>& survives, const Task& task)
      : values_(values), survives_(survives), by_rows_(task.rows > 1) {
    for (const Task& stage :
         task.stages.empty() ? std::span(&task, 1) : std::span(task.stages)) {
      if (!stage.kernel) {
        may_fail_midway_ |= stage.cut.by_images;
        for (const ValueRef& input : stage.inputs) {
          routine_inputs_.push_back(input.value);
        }
        continue;
      }
      const Kernel& kernel = *stage.kernel;
      for_each_read(stage, kernel, [&](const ValueRef& ref, int input) {
        reads_[ref.value].push_back({&kernel, input, ref});
      });
      for (int i = 0; i < std::ssize(stage.outputs); ++i) {
        writes_[stage.outputs[i].ref.value] = {&kernel, i,
                                               stage.outputs[i].ref};
      }
    }
  }

  bool allow(int result, int value) const {
    if (may_fail_midway_ && survives_[values_[value].storage]) {
      return false;
    }
    if (!writes_.contains(result) ||
        std::ranges::count(routine_inputs_, value) > 0) {
      return false;
    }
    const Access& write = writes_.at(result);
    const auto reads = reads_.find(value);
    return write.kernel->outputs[write.index].op == Op::kCopy &&
           (reads == reads_.end() ||
            std::ranges::all_of(reads->second, [&](const Access& read) {
              return comes_first(read, write);
            }));
  }

 private:
  struct Access {
    const Kernel* kernel;  // Those of later stages have higher addresses.
    int index;             // Into the kernel's inputs or outputs.
    ValueRef ref;
  };

  // Whether each element has been read by the time that it is written.
  bool comes_first(const Access& read, const Access& write) const {
    const Shape& strides = read.kernel->inputs[read.index].strides;
    const Kernel::Output& output = write.kernel->outputs[write.index];
    if (read.ref.immediate != write.ref.immediate) {
      return false;
    }
    if (read.kernel == write.kernel) {
      return strides == output.strides &&
             !is_read_after(*read.kernel, {true, read.index}, output.value);
    }
    const int64_t size = values_[read.ref.value].size;
    return by_rows_ && read.kernel < write.kernel &&
           keeps_rows_apart(read.kernel->loops, strides, size) &&
           keeps_rows_apart(write.kernel->loops, output.strides, size);
  }

  const std::vector<Value>& values_;
  const std::vector<bool>& survives_;
  bool by_rows_;
  bool may_fail_midway_ = false;  // See `RowCut::by_images`.
  std::vector<int> routine_inputs_;
  HashMap<int, std::vector<Access>> reads_;  // By value.
  HashMap<int, Access> writes_;              // By value; kernels' writes only.
};

void reuse_dying_values(const std::vector<Value>& values,
                        const std::vector<bool>& survives, Task& task) {
  // A value that this very task makes has no buffer yet.
  std::vector<int> free = task.releases;
  for (const Task::Output& output : task.outputs) {
    std::erase(free, output.ref.value);
  }
  if (free.empty()) {
    return;
  }
  const Overwrites overwrites(values, survives, task);
  const auto claim = [&](Task::Output& output, auto suits) {
    if (output.reuses != kNone) {
      return;
    }
    const auto found = std::ranges::find_if(free, [&](int value) {
      return suits(value) && overwrites.allow(output.ref.value, value);
    });
    if (found != free.end()) {
      output.reuses = *found;
      free.erase(found);
    }
  };
  // Storages get their own buffers back first, so that parameters stay put.
  // Bases are copied before the kernel starts, so sharing one is safe.
  for (bool any_storage : {false, true}) {
    for (Task::Output& output : task.outputs) {
      const Value& result = values[output.ref.value];
      claim(output, [&](int value) {
        if (!output.ref.is_whole()) {
          return value == output.base;
        }
        return values[value].size == result.size &&
               values[value].bytes() == result.bytes() &&
               (any_storage || values[value].storage == result.storage);
      });
    }
  }
}

// A routine that writes part of a value, and does not read it, does so in
// place.
void reuse_base(Task& task) {
  Task::Output& output = task.outputs[0];
  if (std::ranges::count(task.releases, output.base) > 0 &&
      std::ranges::count(task.inputs, output.base, &ValueRef::value) == 0) {
    output.reuses = output.base;
  }
}

// For each stored value of a storage that outlives the plan, the earlier value
// that it replaces. A storage's values are numbered in program order.
std::vector<int> find_superseded(const Schedule& schedule,
                                 const std::vector<bool>& survives) {
  std::vector<int> latest(schedule.values.size(), kNone);  // By storage.
  for (int value = 0; value < std::ssize(latest); ++value) {
    latest[value] = schedule.values[value].is_input ? value : kNone;
  }
  std::vector<int> superseded(schedule.values.size(), kNone);
  for (const Task& task : schedule.tasks) {
    for (const Task::Output& output : task.outputs) {
      const int value = output.ref.value;
      const int storage = schedule.values[value].storage;
      if (survives[storage] && value > latest[storage]) {
        superseded[value] = std::exchange(latest[storage], value);
      }
    }
  }
  return superseded;
}

}  // namespace

Schedule plan_memory(Schedule schedule) {
  const std::vector<bool> survives =
      surviving_storages(schedule.values, schedule.outputs);
  const std::vector<int> superseded = find_superseded(schedule, survives);
  std::vector<bool> needed(schedule.values.size());
  for (int value : schedule.outputs) {
    needed[value] = true;
  }
  for (auto task = schedule.tasks.rbegin(); task != schedule.tasks.rend();
       ++task) {
    const auto release = [&](int value) {
      if (value != kNone && !needed[value]) {
        needed[value] = true;
        task->releases.push_back(value);
      }
    };
    for (const ValueRef& input : task->inputs) {
      release(input.value);
    }
    for (const Task::Output& output : task->outputs) {
      release(output.base);
      release(superseded[output.ref.value]);
    }
    if (task->is_routine()) {
      reuse_base(*task);
    } else {
      reuse_dying_values(schedule.values, survives, *task);
    }
    for (const Task::Output& output : task->outputs) {
      release(output.ref.value);
    }
  }
  for (int value = 0; value < std::ssize(needed); ++value) {
    if (!needed[value] && schedule.values[value].is_input) {
      schedule.unused.push_back(value);
    }
  }
  return schedule;
}

}  // namespace tandem::internal::compiler
