#include "nn/io/checkpoint.h"

#include <algorithm>
#include <new>
#include <ranges>
#include <utility>
#include <vector>

#include "autograd/factories.h"
#include "autograd/tape/tensor_impl.h"
#include "nn/io/safetensors.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::fail;

constexpr const char* kVersionKey = "tandem_checkpoint_version";
constexpr const char* kVersion = "1";

// A part that is one tensor, under the key "value".
template <class Part, class Get, class Set>
Part single(Get get, Set set) {
  return {[=] { return StateDict{{"value", get()}}; },
          [=](const StateDict& state) {
            internal::require_fit("part", {{"value", get()}}, state);
            set(state.at("value"));
          }};
}

template <class Part, class T>
Part number_part(T& number) {
  return single<Part>([&number] { return tensor(std::vector{number}, {}); },
                      [&number](const Tensor& t) { number = t.item<T>(); });
}

void check_version(const std::string& path,
                   const SafetensorsMetadata& metadata) {
  const auto version = metadata.find(kVersionKey);
  if (version == metadata.end()) {
    internal::fail_as<FileError>("Checkpoint::load: ", path,
                                 " holds tensors, but is not a checkpoint; ",
                                 "load_safetensors() reads plain weights");
  }
  if (version->second != kVersion) {
    internal::fail_as<FileError>(
        "Checkpoint::load: ", path, " has format version ",
        version->second.substr(0, 20), ", but this Tandem reads version ",
        kVersion, "; use a newer one");
  }
}

bool is_readable(const Tensor& tensor) try {
  internal::array_of(tensor, "Checkpoint")
      .storage()
      ->check_access(/*reads=*/true);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

Checkpoint::Checkpoint() {
  add("random", single<Part>(get_rng_state, set_rng_state));
}

void Checkpoint::add(const std::string& name, int64_t& number) {
  add(name, number_part<Part>(number));
}

void Checkpoint::add(const std::string& name, double& number) {
  add(name, number_part<Part>(number));
}

void Checkpoint::add(const std::string& name, Part part) {
  if (name.empty() || name.find('.') != std::string::npos) {
    fail("Checkpoint: the name \"", name,
         "\" must not be empty or contain a dot");
  }
  if (!parts_.emplace(name, std::move(part)).second) {
    fail("Checkpoint: the name \"", name, "\" is taken");
  }
}

StateDict Checkpoint::state_dict() const try {
  StateDict all;
  for (const auto& [name, part] : parts_) {
    const std::string prefix = name + '.';
    for (auto& [key, tensor] : part.get()) {
      all[prefix + key] = std::move(tensor);
    }
  }
  return all;
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>(
      "Checkpoint: out of memory for the state of its parts");
}

void Checkpoint::save(const std::string& path) const {
  write(state_dict(), path);
}

void Checkpoint::load(const std::string& path) { restore(path, read(path)); }

void Checkpoint::write(const StateDict& all, const std::string& path) {
  internal::write_safetensors("Checkpoint::save", all, path,
                              {{kVersionKey, kVersion}});
}

StateDict Checkpoint::read(const std::string& path) {
  SafetensorsMetadata metadata;
  StateDict all =
      internal::read_safetensors("Checkpoint::load", path, metadata);
  check_version(path, metadata);
  return all;
}

void Checkpoint::restore(const std::string& source, const StateDict& all) try {
  for (const auto& [key, tensor] : all) {
    if (const size_t dot = key.find('.');
        dot == std::string::npos || !parts_.contains(key.substr(0, dot))) {
      fail("Checkpoint::load: ", source, " has the part \"", key.substr(0, dot),
           "\", which this program has not added");
    }
  }

  // Snapshot every part for rollback before changing any: copying can fail too.
  std::map<std::string, StateDict> before;
  for (const auto& [name, part] : parts_) {
    // A part with unreadable tensors gets no snapshot, but is still loaded.
    if (StateDict old = part.get();
        std::ranges::all_of(std::views::values(old), is_readable)) {
      for (Tensor& tensor : std::views::values(old)) {
        tensor = tensor.detach().clone();
      }
      before[name] = std::move(old);
    }
  }
  // Rolls back, including the part that threw, which may be half loaded. Goes
  // in reverse, since parts may share state, such as the learning rate.
  const auto undo_up_to = [&](const std::string& last) {
    for (const auto& [name, state] : std::views::reverse(before)) {
      try {
        if (name <= last) {
          parts_.at(name).set(state);
        }
      } catch (...) {  // NOLINT(bugprone-empty-catch)
        // One failed rollback must not stop the others.
      }
    }
  };
  for (const auto& [name, part] : parts_) {
    try {
      part.set(strip_prefix(all, name + '.'));
    } catch (const Error& error) {
      undo_up_to(name);
      fail("Checkpoint::load: ", source, " does not fit the part \"", name,
           "\": ", error.what());
    } catch (...) {
      undo_up_to(name);
      throw;
    }
  }
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>("Checkpoint::load: out of memory for ",
                                      source);
}

}  // namespace tandem
