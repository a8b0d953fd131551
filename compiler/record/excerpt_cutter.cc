#include "compiler/record/excerpt_cutter.h"

#include <algorithm>
#include <utility>

#include "tensor/runtime/thread_state.h"
#include "tensor/trace/replay.h"

namespace tandem::internal::compiler {
namespace {

constexpr const char* kNotGiven = "it uses a tensor that it was not given";

}  // namespace

ExcerptCutter::ExcerptCutter(const Recording& recording,
                             const Arguments& arguments)
    : recording_(recording),
      trace_(recording.pending().trace()),
      mark_(trace_.end()),
      disturbances_(recording.disturbances()),
      eager_fingerprint_(eager_fingerprint),
      bound_tags_(trace_.tagged.size()) {
  for (const auto& [storage, offset, consumable] : arguments.storages) {
    const int number = static_cast<int>(given_.size());
    given_.push_back({storage, consumable ? nullptr : storage, storage->buffer,
                      offset, storage->version});
    by_address_[storage.get()] = number;
    if (storage->pending()) {
      by_value_[storage->value] = number;
    } else if (storage->buffer != nullptr) {
      by_address_[storage->buffer.get()] = number;
    }
  }
}

void ExcerptCutter::bind_tags(int first, int first_replayed) {
  for (; is_intact() && bound_tags_ < trace_.tagged.size(); ++bound_tags_) {
    const auto [immediate, tag] = trace_.tagged[bound_tags_];
    scalar_arguments_[immediate] =
        tag >= 0 ? first + tag : first_replayed + replay_tag(tag);
  }
}

void ExcerptCutter::bind_last_offset(int argument, int64_t offset) {
  if (is_intact() && trace_.end().word > mark_.word) {
    TracePosition at = trace_.origins.back().op;
    if (const ValueRef output = read_op(trace_.words, at).outputs[0];
        !output.is_whole()) {
      offset_arguments_[output.immediate] = {argument, offset};
    }
  }
}

Excerpt ExcerptCutter::cut(std::span<const Array> results) && {
  bind_tags(0);
  const char* obstacle = !is_intact() ? recording_.last_disturbance()
                         : eager_fingerprint != eager_fingerprint_
                             ? "it looks at data"
                             : cut_ops();
  obstacle = obstacle != nullptr ? obstacle : cut_results(results);
  return obstacle != nullptr ? Excerpt{obstacle} : std::move(excerpt_);
}

// Values get their numbers in the order that a trace would give them, so a
// splice writes the very words that the code would.
const char* ExcerptCutter::cut_ops() {
  using enum Excerpt::Hole::Kind;
  excerpt_.words.assign(trace_.words.begin() + mark_.word, trace_.words.end());
  excerpt_.immediates.assign(trace_.immediates.begin() + mark_.immediate,
                             trace_.immediates.end());
  const auto mention = [&](int word, int number) {
    excerpt_.mentions.push_back(word - mark_.word);
    rename_value(excerpt_.words[word - mark_.word], number);
  };
  const auto add_hole = [&](int immediate, Excerpt::Hole::Kind kind,
                            int argument, int64_t offset) {
    excerpt_.holes.push_back({immediate - mark_.immediate, kind, argument});
    excerpt_.immediates[immediate - mark_.immediate] -= offset;
  };
  const auto add_array = [&](const TracedOp::Use& use, bool owns_offset) {
    const int number = numbers_.at(use.value);
    mention(use.word, number);
    const int argument = excerpt_.values[first_values_[number]].argument;
    if (!use.is_whole() && owns_offset && argument != kNone) {
      add_hole(use.immediate, kAddsOffset, argument, given_[argument].offset);
    }
  };
  for (TracePosition at = mark_; at.word < trace_.end().word; ++excerpt_.ops) {
    const TracedOp op = read_op(trace_.words, at);
    const OpInfo& about = info(op.spec.op);
    if (about.effect == Effect::kChecks) {
      return "it looks at data";
    }
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      const TracedOp::Use& use = op.inputs[i];
      if (use.is_array()) {
        if (number_of(use.value) == kNone) {
          return kNotGiven;
        }
        add_array(use, use.immediate != op.outputs[0].immediate);
      } else if (scalar_arguments_.contains(use.immediate)) {
        add_hole(use.immediate, kScalar, scalar_arguments_[use.immediate], 0);
        excerpt_.holes.back().dtype = op.spec.inputs[i].dtype;
      } else if (about.kind == OpKind::kGenerator) {
        return "it draws random numbers";
      }
    }
    int previous = op.previous;
    if (previous != kNone) {
      previous = number_of(previous);
      if (previous == kNone) {
        return kNotGiven;
      }
      mention(op.previous_word, previous);
    }
    for (const TracedOp::Use& use : op.outputs) {
      add_value(use.value, {.previous = std::exchange(previous, kNone)});
      add_array(use, true);
    }
    if (const auto bound = offset_arguments_.find(op.outputs[0].immediate);
        bound != offset_arguments_.end()) {
      add_hole(bound->first, kAddsScalar, bound->second.argument,
               bound->second.offset);
    }
  }
  return nullptr;
}

int ExcerptCutter::add_value(int value, Excerpt::Value origin) {
  const int number = static_cast<int>(excerpt_.values.size());
  excerpt_.values.push_back(origin);
  first_values_.push_back(
      origin.previous != kNone ? first_values_[origin.previous] : number);
  return numbers_[value] = number;
}

// Returns kNone for a value from before the mark that no argument held.
int ExcerptCutter::number_of(int value) {
  if (const auto found = numbers_.find(value); found != numbers_.end()) {
    return found->second;
  }
  const Buffer* buffer = recording_.pending().buffer_of(value);
  return by_value_.contains(value) ? add_value(value, {by_value_[value]})
         : by_address_.contains(buffer)
             ? add_value(value, {by_address_[buffer]})
             : kNone;
}

const char* ExcerptCutter::cut_results(std::span<const Array> results) {
  const auto is_written = [&](const Storage& storage) {
    return storage.pending() && numbers_.contains(storage.value) &&
           excerpt_.values[numbers_[storage.value]].argument == kNone;
  };
  const auto add_write = [&](int number, const Storage& storage,
                             int64_t version) {
    if (is_written(storage)) {
      excerpt_.writes.push_back({number, numbers_[storage.value],
                                 storage.version - version,
                                 storage.last_writer});
    }
  };
  const int given = static_cast<int>(given_.size());
  for (int number = 0; number < given; ++number) {
    if (const auto storage = given_[number].storage.lock()) {
      add_write(number, *storage, given_[number].version);
    }
  }
  for (const Array& result : results) {
    const Storage& storage = *result.storage();
    const auto [found, is_new] = by_address_.try_emplace(
        &storage, given + std::ssize(excerpt_.new_storages));
    const int number = found->second;
    if (is_new) {
      if (storage.size > 0 && !is_written(storage)) {
        return kNotGiven;
      }
      excerpt_.new_storages.push_back(
          {storage.device, storage.dtype, storage.size, storage.shown});
      add_write(number, storage, 0);
    }
    excerpt_.results.push_back(
        {number, result.interned_layout(),
         result.offset() - (number < given ? given_[number].offset : 0)});
  }
  std::ranges::sort(excerpt_.writes, {}, [&](const Excerpt::Write& write) {
    int first = write.value;
    for (int value = first; value != kNone;
         value = excerpt_.values[value].previous) {
      first = excerpt_.values[value].argument == kNone ? value : first;
    }
    return first;
  });
  return nullptr;
}

}  // namespace tandem::internal::compiler
