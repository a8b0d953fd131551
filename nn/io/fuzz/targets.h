// A fuzz target for each reader. It may load the bytes or throw an Error, and
// anything else is a finding.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::test {

struct FuzzTarget {
  // Returns whether the bytes loaded.
  bool run(std::string_view bytes) const;

  void (*load)(const std::string& path);
  std::vector<std::string> seeds;  // Good files, to start from.
};

const std::map<std::string, FuzzTarget>& fuzz_targets();

}  // namespace tandem::test
