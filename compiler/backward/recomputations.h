// The `recompute` calls that one pass through a FusedNode may have to repeat.
// The first rule to need a stand-in runs its recomputation, so those ops become
// part of the backward plan, and what they depend on is among its arguments.
#pragma once

#include <forward_list>
#include <memory>
#include <mutex>
#include <vector>

#include "autograd/tape/node.h"
#include "compiler/record/arguments.h"
#include "tensor/trace/recomputation.h"

namespace tandem::internal::compiler {

class Recomputations {
 public:
  // Numbers it, if it is new and has yet to run.
  void add(const std::shared_ptr<Recomputation>& recomputation,
           Arguments& arguments);

  // Where, among the arguments' scalars, those of the recomputation start that
  // the member's rule may run.
  int first_scalar(const Node& member);

  std::vector<int> done() const;  // The numbers of those that have run since.
  void mark_done(const std::vector<int>& numbers);

 private:
  struct Entry {
    std::shared_ptr<Recomputation> recomputation;
    std::unique_lock<std::recursive_mutex> lock;
    int first_scalar;
  };

  Numbering<const Recomputation*> numbers_;
  RecycledVector<Entry> entries_;
  std::forward_list<Array> stand_ins_;  // For the arguments to borrow.
};

}  // namespace tandem::internal::compiler
