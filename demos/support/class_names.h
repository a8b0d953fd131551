// A classifier's classes, as its checkpoint and classes.txt record them. A
// label is a place in their sorted list, so renaming one folder can change them
// all.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tandem.h"

namespace tandem::demos {

// A part for a Checkpoint, under kPart. Loading it changes nothing.
struct ClassNames {
  static constexpr const char* kPart = "classes";

  StateDict state_dict() const;
  void load_state_dict(const StateDict&) const {}

  void save_text(const std::string& folder) const;  // As classes.txt.

  std::vector<std::string> names;
};

// Nothing, if the checkpoint at `path` does not record them.
std::optional<std::vector<std::string>> classes_in_checkpoint(
    const std::string& path);

// Throws, with both lists, if the run that wrote that checkpoint had others.
void check_classes(const std::string& path,
                   const std::vector<std::string>& classes);

}  // namespace tandem::demos
