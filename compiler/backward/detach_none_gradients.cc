#include "compiler/backward/detach_none_gradients.h"

#include <algorithm>
#include <queue>

namespace tandem::internal::compiler {

// Edges lead to older members, so taking the newest first brings all the ways
// to a member up one after another.
Boundary detach_none_gradients(const TapeSlice& tape,
                               std::span<const int> outputs) {
  Boundary boundary;
  boundary.members.reserve(64);
  boundary.inputs.reserve(16);
  std::priority_queue<int, RecycledVector<int>> waiting(outputs.begin(),
                                                        outputs.end());
  while (!waiting.empty()) {
    const int newest = waiting.top();
    waiting.pop();
    if (!boundary.members.empty() && boundary.members.back() == newest) {
      continue;
    }
    boundary.members.push_back(newest);
    for (const int earlier : tape.members[newest].members) {
      waiting.push(earlier);
    }
    for (const int input : tape.members[newest].inputs) {
      boundary.inputs.push_back(input);
    }
  }
  std::ranges::sort(boundary.inputs);
  boundary.inputs.erase(std::ranges::unique(boundary.inputs).begin(),
                        boundary.inputs.end());
  return boundary;
}

}  // namespace tandem::internal::compiler
