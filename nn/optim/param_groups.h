// An optimizer's options, for each group of parameters. Its schedules share
// them, so they stay in place when the optimizer moves.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::internal {

// Options by their keys in a state, which are PyTorch's. A bool is 0 or 1.
using Numbers = std::map<std::string, double>;

struct OptimizerOption {
  enum Range { kNotNegative, kBelowOne, kUpToOne, kFlag };

  const char* key;  // Such as "betas.0".
  double value;
  Range range = kNotNegative;
};

struct ParamGroups {
  struct Group {
    double& lr() { return options[0]; }
    double lr() const { return options[0]; }

    std::vector<double> options;  // In the order of ParamGroups::options.
    // What schedules store in a group: initial_lr, and OneCycleLR's bounds.
    Numbers schedule_values;
  };

  // Returns the option's value, or throws if that is out of its range.
  double checked(const OptimizerOption& option) const;
  bool has(std::string_view key) const;
  size_t place_of(std::string_view key) const;  // Throws if there is none.
  void set(Group& group, std::string_view key, double value) const;

  const char* name;                      // The optimizer's.
  std::vector<OptimizerOption> options;  // With the values for a new group.
  std::vector<Group> groups;
  bool has_stepped = false;
};

}  // namespace tandem::internal
