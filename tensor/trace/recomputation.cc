#include "tensor/trace/recomputation.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "tensor/core/apply.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/fail.h"
#include "tensor/ops/copy.h"
#include "tensor/runtime/recorder.h"
#include "tensor/runtime/thread_state.h"

namespace tandem::internal {
namespace {

// A copy with the same strides, which no log sees.
Array snapshot(const Array& array) {
  const absl::Cleanup resume = [log = std::exchange(this_thread.log, nullptr)] {
    this_thread.log = log;
  };
  const Layout span = row_major({array.interned_layout().extent()});
  return copy(array.view(span), span, array.dtype()).view(array.layout());
}

std::shared_ptr<Storage> snapshot(const std::shared_ptr<Storage>& storage) {
  return snapshot(Array(storage, row_major({storage->size}), 0)).storage();
}

bool is_blank(const Storage& storage) {
  return storage.buffer == nullptr && !storage.pending() && !storage.failed();
}

// Other code may write it, and no op would tell.
bool is_foreign(const Storage& storage) {
  return storage.buffer != nullptr && storage.buffer->shared;
}

}  // namespace

OpLog::OpLog() { this_thread.log = this; }
OpLog::~OpLog() { this_thread.log = nullptr; }

std::optional<int> OpLog::find(const std::shared_ptr<Storage>& storage) const {
  const auto found = known_.find(storage.get());
  return found != known_.end() && !found->second.storage.expired()
             ? std::optional(found->second.slot)
             : std::nullopt;
}

bool OpLog::made(const std::shared_ptr<Storage>& storage) const {
  const int slot = find(storage).value_or(-1);
  return slot >= 0 && replay_->slots_[slot].input == nullptr &&
         !is_foreign(*storage);
}

int OpLog::add_slot(const Storage& like, std::shared_ptr<Storage> input) {
  const int64_t version = input != nullptr ? input->version : 0;
  replay_->slots_.push_back(
      {like.device, like.dtype, like.size, std::move(input), version});
  return static_cast<int>(replay_->slots_.size()) - 1;
}

Replay::Use OpLog::read(const Operand& input) {
  if (input.array == nullptr) {
    return {.scalar = input.scalar};
  }
  const std::shared_ptr<Storage>& storage = input.array->storage();
  std::optional<int> slot = find(storage);
  if (slot == -1 || is_foreign(*storage)) {  // It may well change again.
    const Array now = snapshot(*input.array);
    return {add_slot(*now.storage(), now.storage()), now.interned_layout()};
  }
  if (!slot) {
    slot = add_slot(*storage, storage);
    known_[storage.get()] = {storage, *slot};
  }
  return {*slot, input.array->interned_layout(), input.array->offset()};
}

void OpLog::note(const OpCall& call) {
  const std::shared_ptr<Storage>& target = call.output().storage();
  if (!is_blank(*target) && !made(target)) {
    // An older tensor, whose reads so far must go on seeing its old value.
    if (const int slot = find(target).value_or(-1); slot >= 0) {
      if (Replay::Slot& old = replay_->slots_[slot]; old.input != nullptr) {
        old.input = snapshot(target);
        old.version = 0;
      }
    }
    known_[target.get()] = {target, -1};
    return;
  }
  Replay::Step step{call.op, call.dtype, call.attributes};
  for (const Operand& input : call.inputs) {
    step.inputs.push_back(read(input));
  }
  for (const Array& output : call.outputs) {
    const std::shared_ptr<Storage>& storage = output.storage();
    if (!made(storage)) {
      known_[storage.get()] = {storage, add_slot(*storage, nullptr)};
    }
    step.outputs.push_back(
        {*find(storage), output.interned_layout(), output.offset()});
  }
  replay_->steps_.push_back(std::move(step));
}

std::shared_ptr<Storage> OpLog::stand_in(
    const std::shared_ptr<Storage>& storage) {
  Replay::Slot& slot = replay_->slots_[find(storage).value()];
  std::shared_ptr<Storage> blank = replay_->storage_for(slot);
  slot.stand_in = blank;
  return blank;
}

void Replay::prune() {
  std::vector<bool> needed(slots_.size());
  for (size_t i = 0; i < slots_.size(); ++i) {
    needed[i] = !slots_[i].stand_in.expired();
  }
  std::vector<Step> kept;
  for (const Step& step : std::views::reverse(steps_)) {
    if (std::ranges::any_of(step.outputs, [&](const Use& use) -> bool {
          return needed[use.slot];
        })) {
      for (const Use& input : kept.emplace_back(step).inputs) {
        if (input.slot >= 0) {
          needed[input.slot] = true;
        }
      }
    }
  }
  std::ranges::reverse(kept);
  steps_ = std::move(kept);
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (!needed[i]) {
      slots_[i].input = nullptr;
    }
  }
}

std::shared_ptr<Storage> Replay::storage_for(const Slot& slot) const {
  if (const std::shared_ptr<Storage>& input = slot.input) {
    if (input->version != slot.version) {
      fail("recompute: a ", slot.dtype, " tensor of ", slot.size,
           " elements that the function read has since been modified by an "
           "in-place op, last by ",
           input->last_writer,
           ". Run the backward pass before the change, or change a clone()");
    }
    return input;
  }
  std::shared_ptr<Storage> stand_in = slot.stand_in.lock();
  return stand_in != nullptr
             ? stand_in
             : make_recycled<Storage>(slot.device, slot.dtype, slot.size);
}

// If the first run is in this very recording, common-subexpression elimination
// would merge the two. Starting from copies keeps them apart: of the inputs
// that the recording has computed, or else of the first.
std::vector<bool> Replay::inputs_to_copy() const {
  std::vector<bool> copied(slots_.size());
  std::optional<size_t> first;
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (const std::shared_ptr<Storage>& input = slots_[i].input) {
      copied[i] = input->pending();
      first = first.value_or(i);
    }
  }
  if (first && current_recorder() != nullptr &&
      std::ranges::count(copied, true) == 0) {
    copied[*first] = true;
  }
  return copied;
}

void Replay::run() {
  const std::lock_guard lock(mutex_);
  if (steps_.empty()) {
    return;
  }
  // A slot while the steps run. They touch its elements from `begin` to `end`.
  struct Live {
    std::shared_ptr<Storage> storage;
    int uses_left = 0;
    int64_t begin = INT64_MAX, end = 0;
  };
  using_host_memory("recompute", [&] {
    prune();
    std::vector<Live> lives(slots_.size());
    for (const Step& step : steps_) {
      for (const auto* uses : {&step.inputs, &step.outputs}) {
        for (const Use& use : *uses) {
          if (use.slot >= 0) {
            Live& live = lives[use.slot];
            ++live.uses_left;
            live.begin = std::min(live.begin, use.offset);
            live.end = std::max(live.end, use.offset + use.layout.extent());
          }
        }
      }
    }
    const std::vector<bool> copied = inputs_to_copy();
    const auto array_for = [&](const Use& use) {
      auto& [storage, uses_left, begin, end] = lives[use.slot];
      if (storage == nullptr) {
        storage = storage_for(slots_[use.slot]);
        if (copied[use.slot]) {
          storage = snapshot(Array(storage, row_major({end - begin}), begin))
                        .storage();
        }
      }
      return Array(--uses_left > 0 ? storage : std::move(storage), use.layout,
                   use.offset - (copied[use.slot] ? begin : 0));
    };
    for (const Step& step : steps_) {
      std::vector<Array> arrays, outputs;
      std::vector<Operand> inputs;
      arrays.reserve(step.inputs.size());  // The operands point into it.
      inputs.reserve(step.inputs.size());
      for (const Use& use : step.inputs) {
        inputs.push_back(use.slot < 0
                             ? Operand(use.scalar)
                             : Operand(arrays.emplace_back(array_for(use))));
      }
      std::ranges::transform(step.outputs, std::back_inserter(outputs),
                             array_for);
      apply({step.op, step.dtype, inputs, Outputs(outputs), step.attributes});
    }
  });
  steps_.clear();
  slots_.clear();
}

}  // namespace tandem::internal
