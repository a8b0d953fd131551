// Connects tensors to the tape. An op asks `track` for the edge of each input,
// computes its array, and, if any edge leads somewhere, attaches a node.
#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "autograd/tape/node.h"
#include "autograd/tape/tensor_impl.h"

namespace tandem::internal {

// The end of a view's chain of bases, or else the tensor itself, which must be
// defined.
const Tensor& root_of(const Tensor& tensor);

// Makes `alias` an alias (tensor_impl.h) of whatever owns the memory of `of`.
void mark_alias(const Tensor& alias, const Tensor& of, const char* kind);

// Makes a view or an alias a tensor in its own right.
void unlink_view(TensorImpl& self);

// Brings a view's history up to date with writes to its base.
TensorImpl& refreshed(const Tensor& tensor, const char* op);

// Whether a tensor with a history has had `retain_grad()` called.
bool retains_grad(const TensorImpl& self);

// Where this tensor's gradient goes, whatever the grad mode.
Edge gradient_edge(const Tensor& tensor);

// The history to show a watcher. Looking must not renew that of a view, which
// would move its retained gradient, so a view that lags shows its base's.
Edge watched_edge(const Tensor& tensor);

// The edge for an op's input: none under no-grad.
Edge track(const Tensor& input);

inline bool any_tracked(const Edges& edges) {
  return std::ranges::any_of(edges, &Edge::operator bool);
}

// Replaces the history. Hooks stay with the old one, but `retain_grad` moves.
void set_history(TensorImpl& self, Edge history);

// Makes `tensor` the node's next result.
void attach(const std::shared_ptr<Node>& node, const Tensor& tensor);

// Attaches each in turn, though only floating-point ones get a history.
void attach_all(const std::shared_ptr<Node>& node,
                std::span<const Tensor> tensors);

}  // namespace tandem::internal
