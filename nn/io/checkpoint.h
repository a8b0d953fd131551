// Saves everything needed to resume training in one safetensors file.
//
//   Checkpoint checkpoint;
//   checkpoint.add("model", model);
//   checkpoint.add("optimizer", optimizer);
//   checkpoint.add("batches", batches);
//   if (resuming) checkpoint.load(path);
//   ...
//   checkpoint.save(path);
//
// The state of the RNG is always part of it. docs/files.md gives the format.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "nn/state_dict.h"

namespace tandem {
namespace distributed {
class World;
}  // namespace distributed

namespace internal {

template <class T>
concept Stateful = requires(T& part, const StateDict& state) {
  { part.state_dict() } -> std::convertible_to<StateDict>;
  part.load_state_dict(state);
};

}  // namespace internal

// Holds references to its parts, which must outlive it. A part's name is not
// empty and has no dot.
class Checkpoint {
 public:
  Checkpoint();

  // A module, an optimizer, a schedule, batches, or a class of your own.
  template <internal::Stateful T>
  void add(const std::string& name, T& part) {
    add(name,
        {[&part] { return part.state_dict(); },
         [&part](const StateDict& state) { part.load_state_dict(state); }});
  }
  void add(const std::string& name, int64_t& number);
  void add(const std::string& name, double& number);

  // Syncs a new file to the disk and renames it, so that `path` holds a whole
  // checkpoint whenever the program stops.
  void save(const std::string& path) const;

  // The file must have the same parts. If this throws, no part is changed.
  void load(const std::string& path);

  // save() and load() in memory. Keys have the form "PART.KEY".
  StateDict state_dict() const;
  void load_state_dict(const StateDict& state) { restore("the state", state); }

 private:
  friend class distributed::World;

  struct Part {
    std::function<StateDict()> get;
    std::function<void(const StateDict&)> set;
  };

  static void write(const StateDict& all, const std::string& path);
  static StateDict read(const std::string& path);

  void add(const std::string& name, Part part);
  void restore(const std::string& source, const StateDict& all);

  std::map<std::string, Part> parts_;
};

}  // namespace tandem
