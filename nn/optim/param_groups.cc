#include "nn/optim/param_groups.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_join.h"
#include "tensor/fail.h"

namespace tandem::internal {

double ParamGroups::checked(const OptimizerOption& option) const {
  const double x = option.value;
  const std::pair<bool, const char*> ranges[] = {
      // In the order of Range.
      {std::isfinite(x) && x >= 0, "finite and not negative"},
      {x >= 0 && x < 1, "at least 0 and below 1"},
      {x >= 0 && x <= 1, "between 0 and 1"},
      {x == 0 || x == 1, "true or false"}};
  if (const auto [holds, range] = ranges[option.range]; !holds) {
    const std::string_view key = option.key;
    fail(name, ": ", key.substr(0, key.find('.')), " must be ", range,
         ", but is ", x);
  }
  return x;
}

bool ParamGroups::has(std::string_view key) const {
  return std::ranges::count(options, key, &OptimizerOption::key) > 0;
}

size_t ParamGroups::place_of(std::string_view key) const {
  const auto found = std::ranges::find(options, key, &OptimizerOption::key);
  if (found == options.end()) {
    fail(name, " has no option \"", key, "\", but only ",
         absl::StrJoin(options, ", ", [](std::string* out, const auto& option) {
           *out += option.key;
         }));
  }
  return found - options.begin();
}

void ParamGroups::set(Group& group, std::string_view key, double value) const {
  const size_t k = place_of(key);
  group.options[k] = checked({options[k].key, value, options[k].range});
}

}  // namespace tandem::internal
