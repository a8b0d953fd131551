#include "compiler/backward/detach_none_gradients.h"

#include <bitset>

namespace tandem::internal::compiler {

// One scan from the newest node to the oldest carries, to each member and each
// input, the set of outputs that reach it.
Boundary detach_none_gradients(const TapeSlice& tape) {
  constexpr size_t kUnlisted = Boundary::kMaxOutputs;
  using Outputs = std::bitset<kUnlisted + 1>;
  std::vector<Outputs> reaching_member(tape.members.size());
  std::vector<Outputs> reaching_input(tape.input_count);
  Boundary boundary;
  for (int i = static_cast<int>(tape.members.size()) - 1; i >= 0; --i) {
    const TapeSlice::Member& member = tape.members[i];
    if (member.is_output) {
      reaching_member[i].set(boundary.outputs.size());
      if (boundary.outputs.size() < kUnlisted) {
        boundary.outputs.push_back({i});
      } else {
        ++boundary.unlisted_outputs;
      }
    }
    for (int earlier : member.members) {
      reaching_member[earlier] |= reaching_member[i];
    }
    for (int input : member.inputs) {
      reaching_input[input] |= reaching_member[i];
    }
  }
  for (int input = 0; input < tape.input_count; ++input) {
    if (reaching_input[input].none()) {
      boundary.detached.push_back(input);
    }
    for (size_t output = 0; output < boundary.outputs.size(); ++output) {
      if (reaching_input[input][output]) {
        boundary.outputs[output].inputs.push_back(input);
      }
    }
  }
  return boundary;
}

}  // namespace tandem::internal::compiler
