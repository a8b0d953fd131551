#include "tensor/trace/recomputation.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "tensor/core/out_of_memory.h"
#include "tensor/fail.h"
#include "tensor/ops/ops.h"
#include "tensor/trace/replay.h"

namespace tandem::internal {
namespace {

// A copy with the same strides, which no tracer sees.
Array replica(const Array& array) {
  const ThreadScope<&ThreadState::recompute_tracer> untraced(nullptr);
  const Layout span = row_major({array.interned_layout().extent()});
  return copy(array.view(span), span, array.dtype()).view(array.layout());
}

}  // namespace

void Recomputation::run() {
  const std::lock_guard lock(mutex);
  if (is_done()) {
    return;
  }
  using_host_memory("recompute", [&] {
    HashMap<int, Array> arrays;
    std::vector<int> wanted;
    for (const auto& [value, stand_in] : stand_ins) {
      if (const std::shared_ptr<Storage> storage = stand_in.lock()) {
        arrays[value] = Array::whole(storage);
        wanted.push_back(value);
      }
    }
    const std::vector<TracedOp> ops = ops_behind(trace_, std::move(wanted));
    std::map<int, const Input*> needed;
    for (const TracedOp& op : ops) {
      for (const TracedOp::Use& use : op.inputs) {
        if (use.is_array() && trace_.is_input(use.value)) {
          needed[use.value] = &inputs.at(use.value);
        }
      }
    }
    // If the first run is in this very recording, common-subexpression
    // elimination would merge the two. Starting from copies keeps them apart:
    // of the inputs that the recording has computed, or else of the first.
    const auto is_pending = [](const Input* input) {
      return input->array.storage()->pending();
    };
    bool copies_next =
        current_recorder() != nullptr &&
        std::ranges::none_of(std::views::values(needed), is_pending);
    for (const auto& [value, input] : needed) {
      if (const Storage& storage = *input->array.storage();
          input->has_changed()) {
        fail("recompute: a ", storage.dtype, " tensor of ", storage.size,
             " elements that the function read has since been modified by an "
             "in-place op, last by ",
             storage.last_writer,
             ". Run the backward pass before the change, or change a clone()");
      }
      arrays[value] = std::exchange(copies_next, false) || is_pending(input)
                          ? replica(input->array)
                          : input->array;
    }
    replay(trace_, ops, std::move(arrays));
  });
  mark_done();
}

void Recomputation::mark_done() {
  stand_ins.clear();
  inputs.clear();
}

const RecomputeTracer::Known* RecomputeTracer::find(
    const std::shared_ptr<Storage>& storage) const {
  const auto found = known_.find(storage.get());
  return found != known_.end() && !found->second.storage.expired()
             ? &found->second
             : nullptr;
}

bool RecomputeTracer::made(const std::shared_ptr<Storage>& storage) const {
  const Known* known = find(storage);
  return known != nullptr && known->value != kNone &&
         !trace_.is_input(known->value) && !storage->is_shared();
}

int RecomputeTracer::value_of(const std::shared_ptr<Storage>& storage) {
  if (const Known* known = find(storage)) {
    return known->value;
  }
  const int value = trace_.add_input();
  recomputation->inputs[value] = {Array::whole(storage), storage->version};
  known_[storage.get()] = {storage, value};
  return value;
}

void RecomputeTracer::note(const OpCall& call) {
  const std::shared_ptr<Storage>& target = call.output().storage();
  const bool is_blank =
      target->buffer == nullptr && !target->pending() && !target->failed();
  if (!is_blank && !made(target)) {
    // An older tensor, whose reads so far must go on seeing its old value.
    if (const Known* known = find(target);
        known != nullptr && recomputation->inputs.contains(known->value)) {
      recomputation->inputs[known->value] = {replica(Array::whole(target))};
    }
    known_[target.get()] = {target, kNone};
    return;
  }
  RecycledVector<Operand> operands(call.inputs.begin(), call.inputs.end());
  RecycledVector<Array> snapshots(operands.size());
  RecycledVector<int> values(operands.size(), kNone);
  for (size_t i = 0; i < operands.size(); ++i) {
    const Array*& array = operands[i].array;
    if (array == nullptr) {
      continue;
    }
    const Known* known = find(array->storage());
    if ((known != nullptr && known->value == kNone) ||
        array->storage()->is_shared()) {  // It may well change again.
      array = &(snapshots[i] = replica(*array));
    }
    values[i] = value_of(array->storage());
  }
  int value = trace_.append(
      {call.op, call.dtype, operands, call.outputs, call.attributes}, values,
      made(target) ? value_of(target) : kNone);
  for (const Array& output : call.outputs) {
    known_[output.storage().get()] = {output.storage(), value++};
  }
}

std::shared_ptr<Storage> RecomputeTracer::stand_in(
    const std::shared_ptr<Storage>& storage) {
  auto blank =
      make_recycled<Storage>(storage->device, storage->dtype, storage->size);
  recomputation->stand_ins[value_of(storage)] = blank;
  return blank;
}

// It narrows each input to the run that is read, and counts offsets from the
// start of that. So another batch of one large tensor gives the same key.
void RecomputeTracer::finish() {
  Recomputation& kept = *recomputation;
  const auto wanted = std::views::keys(kept.stand_ins);
  const std::vector<TracedOp> ops =
      ops_behind(trace_, {wanted.begin(), wanted.end()});
  struct Run {
    int64_t begin = INT64_MAX, end = 0;
    std::vector<int> offsets;  // The immediates that point into it.
  };
  std::map<int, Run> runs;
  kept.scalars.resize(trace_.immediates.size(), 0);
  for (const TracedOp& op : ops) {
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      const TracedOp::Use& use = op.inputs[i];
      if (!use.is_array()) {
        kept.scalars[use.immediate] = scalar_operand(trace_, op, i);
      } else if (trace_.is_input(use.value)) {
        Run& run = runs[use.value];
        const int64_t offset =
            use.is_whole()
                ? 0
                : trace_.immediates[run.offsets.emplace_back(use.immediate)];
        run.begin = std::min(run.begin, offset);
        run.end = std::max(run.end, offset + extent(op.spec.inputs[i].layout));
      }
    }
  }
  std::erase_if(kept.inputs,
                [&](const auto& input) { return !runs.contains(input.first); });
  for (const auto& [value, run] : runs) {
    Array& array = kept.inputs.at(value).array;
    array = array.view(row_major({run.end - run.begin}), run.begin);
    for (const int immediate : run.offsets) {
      trace_.immediates[immediate] -= run.begin;
    }
  }
  kept.key = trace_.words;
  for (const TracedOp& op : ops) {
    for (const auto* uses : {&op.outputs, &op.inputs}) {
      for (const TracedOp::Use& use : *uses) {
        if (use.is_array() && !use.is_whole()) {
          kept.key.push_back(trace_.immediates[use.immediate]);
        }
      }
    }
  }
}

}  // namespace tandem::internal
