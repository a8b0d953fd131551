#include "cuda/sweeps.h"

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
    pass_.kernel.loops = whole.loops;
  }

  Pass extract(const std::vector<size_t>& outputs) && {
    for (size_t index : outputs) {
      Kernel::Output output = whole_.outputs[index];
      pass_.stored.push_back(whole_.dtype_of(output.value));
      output.value = copy(output.value);
      pass_.kernel.outputs.push_back(output);
    }
    for (size_t index : outputs) {
      pass_.operands.push_back(pointers_before(whole_.inputs.size()) + index);
    }
    return std::move(pass_);
  }

 private:
  int pointers_before(size_t input) const {
    return input - std::ranges::count(
                       whole_.inputs.begin(), whole_.inputs.begin() + input,
                       Kernel::Source::kIndex, &Kernel::Input::source);
  }

  Kernel::Ref copy(Kernel::Ref ref) {
    Kernel& part = pass_.kernel;
    int& index = (ref.is_input ? inputs_ : instructions_)[ref.index];
    if (index < 0 && ref.is_input) {
      index = part.inputs.size();
      const Kernel::Input& input =
          part.inputs.emplace_back(whole_.inputs[ref.index]);
      pass_.operands.push_back(input.source == Kernel::Source::kIndex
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
  Pass pass_;
};

}  // namespace

std::vector<Pass> split_into_passes(const Kernel& kernel) {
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

  std::vector<Pass> passes;
  passes.reserve(groups.size());
  for (const std::vector<size_t>& outputs : groups) {
    passes.push_back(Extractor(kernel).extract(outputs));
  }
  return passes;
}

Pass combining_pass(const Pass& pass, int64_t splits, int64_t results,
                    int first) {
  const auto nest = [&](int64_t outer, int64_t inner) {
    return results == 1 ? Shape{outer} : Shape{outer, inner};
  };
  Pass combining{{.loops = nest(splits, results)}};
  std::vector<int> outputs;
  for (size_t i = 0; i < pass.stored.size(); ++i) {
    if (const Op op = pass.kernel.outputs[i].op; op != Op::kCopy) {
      const int input = outputs.size();
      combining.kernel.inputs.push_back({Kernel::Source::kArray,
                                         total_dtype(pass.stored[i]),
                                         nest(results, 1)});
      combining.kernel.outputs.push_back({op, {true, input}, nest(0, 1)});
      combining.operands.push_back(first + input);
      combining.stored.push_back(pass.stored[i]);
      outputs.push_back(pass.operands[pass.kernel.inputs.size() + i]);
    }
  }
  combining.operands.insert(combining.operands.end(), outputs.begin(),
                            outputs.end());
  return combining;
}

}  // namespace tandem::internal::cuda
