#include "cuda/codegen/sweeps.h"

#include <algorithm>
#include <utility>

namespace tandem::internal::cuda {
namespace {

bool reduce_alike(const Kernel::Output& a, const Kernel::Output& b) {
  return std::ranges::equal(a.strides, b.strides, [](int64_t x, int64_t y) {
    return (x == 0) == (y == 0);
  });
}

// Copies some outputs of a kernel, and only the work that they need.
class Extractor {
 public:
  explicit Extractor(const Kernel& whole)
      : whole_(whole),
        inputs_(whole.inputs.size(), -1),
        instructions_(whole.instructions.size(), -1) {
    sweep_.kernel.loops = whole.loops;
  }

  Sweep extract(const std::vector<size_t>& outputs) && {
    for (size_t index : outputs) {
      Kernel::Output output = whole_.outputs[index];
      sweep_.stored.push_back(whole_.dtype_of(output.value));
      output.value = copy(output.value);
      sweep_.kernel.outputs.push_back(output);
    }
    for (size_t index : outputs) {
      sweep_.operands.push_back(pointers_before(whole_.inputs.size()) + index);
    }
    return std::move(sweep_);
  }

 private:
  int pointers_before(size_t input) const {
    return input - std::ranges::count(
                       whole_.inputs.begin(), whole_.inputs.begin() + input,
                       Kernel::Source::kIndex, &Kernel::Input::source);
  }

  Kernel::Ref copy(Kernel::Ref ref) {
    Kernel& part = sweep_.kernel;
    int& index = (ref.is_input ? inputs_ : instructions_)[ref.index];
    if (index < 0 && ref.is_input) {
      index = part.inputs.size();
      const Kernel::Input& input =
          part.inputs.emplace_back(whole_.inputs[ref.index]);
      sweep_.operands.push_back(input.source == Kernel::Source::kIndex
                                    ? -1
                                    : pointers_before(ref.index));
    } else if (index < 0) {
      Kernel::Instruction instruction = whole_.instructions[ref.index];
      for (Kernel::Ref& operand : instruction.operands) {
        operand = copy(operand);
      }
      index = part.instructions.size();
      part.instructions.push_back(std::move(instruction));
    }
    return {ref.is_input, index};
  }

  const Kernel& whole_;
  std::vector<int> inputs_, instructions_;  // Their places in the copy.
  Sweep sweep_;
};

}  // namespace

std::vector<Sweep> split_into_sweeps(const Kernel& kernel) {
  std::vector<std::vector<size_t>> groups;
  std::vector<size_t> stores;
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const auto group = std::ranges::find_if(groups, [&](const auto& members) {
      return reduce_alike(kernel.outputs[members[0]], kernel.outputs[i]);
    });
    (kernel.outputs[i].op == Op::kCopy ? stores
     : group != groups.end()           ? *group
                                       : groups.emplace_back())
        .push_back(i);
  }
  std::vector<size_t>& last =
      groups.empty() ? groups.emplace_back() : groups.back();
  last.insert(last.end(), stores.begin(), stores.end());

  std::vector<Sweep> sweeps;
  sweeps.reserve(groups.size());
  for (const std::vector<size_t>& outputs : groups) {
    sweeps.push_back(Extractor(kernel).extract(outputs));
  }
  return sweeps;
}

Sweep combining_sweep(const Sweep& sweep, int64_t splits, int64_t results,
                      int first) {
  const auto nest = [&](int64_t outer, int64_t inner) {
    return results == 1 ? Shape{outer} : Shape{outer, inner};
  };
  Sweep combining{{.loops = nest(splits, results)}};
  std::vector<int> outputs;
  for (size_t i = 0; i < sweep.stored.size(); ++i) {
    if (const Op op = sweep.kernel.outputs[i].op; op != Op::kCopy) {
      const int input = outputs.size();
      combining.kernel.inputs.push_back({Kernel::Source::kArray,
                                         total_dtype(sweep.stored[i]),
                                         nest(results, 1)});
      combining.kernel.outputs.push_back({op, {true, input}, nest(0, 1)});
      combining.operands.push_back(first + input);
      combining.stored.push_back(sweep.stored[i]);
      outputs.push_back(sweep.operands[sweep.kernel.inputs.size() + i]);
    }
  }
  combining.operands.insert(combining.operands.end(), outputs.begin(),
                            outputs.end());
  return combining;
}

}  // namespace tandem::internal::cuda
