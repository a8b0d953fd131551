#include "compiler/record/excerpt.h"

#include <utility>

namespace tandem::internal::compiler {

size_t Excerpt::bytes() const {
  const auto of = [](const auto& items) {
    return items.capacity() * sizeof(items[0]);
  };
  return sizeof *this + of(words) + of(mentions) + of(values) + of(immediates) +
         of(holes) + of(slots) + of(written) + of(results);
}

ExcerptWriter::ExcerptWriter(const Arguments& arguments)
    : argument_slots_(arguments.storages.size()) {
  for (const auto& [storage, offset, consumable] : arguments.storages) {
    slots_.number(storage.get());
    excerpt_.slots.push_back({storage->device, storage->dtype, storage->size});
    seen_.push_back(
        {storage, consumable ? nullptr : storage, offset, storage->version});
  }
}

void ExcerptWriter::give_up(const char* obstacle) {
  if (excerpt_.obstacle == nullptr) {
    excerpt_.obstacle = obstacle;
  }
}

// It numbers and writes just as Trace::encode does.
void ExcerptWriter::note(const OpCall& call) {
  if (info(call.op).effect == Effect::kChecks) {
    give_up("it checks data");
  }
  RecycledVector<std::pair<int, int>> inputs;  // Their slots and values.
  for (const auto& [array, scalar] : call.inputs) {
    const int slot =
        array != nullptr ? slot_of(*array, /*may_be_new=*/false) : kNone;
    inputs.emplace_back(slot, slot != kNone ? value_in(slot) : kNone);
    if (info(call.op).kind == OpKind::kGenerator &&
        ScalarTag::get(scalar) == kNone) {
      give_up("it draws random numbers");
    }
  }
  RecycledVector<int> outputs;
  for (const Array& output : call.outputs) {
    outputs.push_back(slot_of(output, /*may_be_new=*/true));
  }
  if (excerpt_.obstacle != nullptr) {
    return;
  }
  call.encode(excerpt_.words);
  const int previous = value_in(outputs[0]);
  if (previous != kNone) {
    excerpt_.mentions.push_back(static_cast<int>(excerpt_.words.size()));
  }
  encode_target(call.output().device(), previous, excerpt_.words);
  const Reach reach = reach_of_output(call);
  last_offset_ =
      reach == Reach::kPart ? static_cast<int>(excerpt_.holes.size()) : kNone;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int slot = outputs[i];
    excerpt_.slots[slot].value =
        new_value({.previous = i == 0 ? previous : kNone});
    append_ref(call.outputs[i], slot, excerpt_.slots[slot].value, reach);
    if (!std::exchange(seen_[slot].is_written, true)) {
      excerpt_.written.push_back(slot);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [array, scalar] = call.inputs[i];
    if (array != nullptr) {
      append_ref(*array, inputs[i].first, inputs[i].second,
                 reach_of_input(call, *array));
      continue;
    }
    if (const int tag = ScalarTag::get(scalar); tag != kNone) {
      excerpt_.holes.push_back({static_cast<int>(excerpt_.immediates.size()),
                                tag, input_dtype(call.op, call.dtype, i)});
    }
    excerpt_.immediates.push_back(call.scalar_word(i));
  }
  ++excerpt_.ops;
}

void ExcerptWriter::append_ref(const Array& array, int slot, int value,
                               Reach reach) {
  excerpt_.mentions.push_back(static_cast<int>(excerpt_.words.size()));
  encode_ref(value, reach, array.storage()->size, excerpt_.words);
  if (reach == Reach::kPart) {
    excerpt_.holes.push_back(
        {.immediate = static_cast<int>(excerpt_.immediates.size()),
         .slot = std::cmp_less(slot, argument_slots_) ? slot : kNone});
    excerpt_.immediates.push_back(array.offset() - seen_[slot].offset);
  }
}

int ExcerptWriter::value_in(int slot) {
  if (excerpt_.slots[slot].value == kNone &&
      std::cmp_less(slot, argument_slots_)) {
    excerpt_.slots[slot].value = new_value({.argument = slot});
  }
  return excerpt_.slots[slot].value;
}

int ExcerptWriter::new_value(Excerpt::Value value) {
  excerpt_.values.push_back(value);
  return static_cast<int>(excerpt_.values.size()) - 1;
}

int ExcerptWriter::slot_of(const Array& array, bool may_be_new) {
  if (excerpt_.obstacle != nullptr) {
    return kNone;
  }
  const std::shared_ptr<Storage>& storage = array.storage();
  const int slot = slots_.number(storage.get());
  if (slot < std::ssize(seen_)) {
    return slot;
  }
  if (!may_be_new || storage->pending() || storage->buffer != nullptr) {
    give_up("it uses a tensor that it was not given");
    return kNone;
  }
  excerpt_.slots.push_back({storage->device, storage->dtype, storage->size});
  seen_.push_back({storage});
  return slot;
}

void ExcerptWriter::bind_tags(int first) {
  for (; bound_holes_ < excerpt_.holes.size(); ++bound_holes_) {
    if (Excerpt::Hole& hole = excerpt_.holes[bound_holes_]; hole.dtype) {
      hole.argument += first;
    }
  }
}

void ExcerptWriter::bind_last_offset(int argument, int64_t offset) {
  if (excerpt_.obstacle == nullptr && last_offset_ != kNone) {
    Excerpt::Hole& hole = excerpt_.holes[last_offset_];
    hole.argument = argument;
    excerpt_.immediates[hole.immediate] -= offset;
  }
}

Excerpt ExcerptWriter::finish(std::span<const Array> results) && {
  for (const Array& result : results) {
    // Nothing writes an empty array.
    if (const int slot = slot_of(result, /*may_be_new=*/true); slot != kNone) {
      excerpt_.results.push_back({slot, result.interned_layout(),
                                  result.offset() - seen_[slot].offset});
    }
  }
  if (excerpt_.obstacle != nullptr) {
    return {excerpt_.obstacle};
  }
  for (size_t slot = 0; slot < seen_.size(); ++slot) {
    if (const std::shared_ptr<Storage> storage = seen_[slot].storage.lock()) {
      excerpt_.slots[slot].versions = storage->version - seen_[slot].version;
      excerpt_.slots[slot].last_writer = storage->last_writer;
      excerpt_.slots[slot].shown = storage->shown;
    }
  }
  return std::move(excerpt_);
}

}  // namespace tandem::internal::compiler
