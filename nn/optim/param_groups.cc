#include "nn/optim/param_groups.h"

#include <cmath>
#include <string_view>

#include "tensor/fail.h"

namespace tandem::internal {

double ParamGroups::checked(const OptimizerOption& option) const {
  const double x = option.value;
  const auto require = [&](bool holds, const char* range) {
    if (!holds) {
      const std::string_view key = option.key;
      fail(name, ": ", key.substr(0, key.find('.')), " must be ", range,
           ", but is ", x);
    }
  };
  switch (option.range) {
    case OptimizerOption::kNotNegative:
      require(std::isfinite(x) && x >= 0, "finite and not negative");
      break;
    case OptimizerOption::kBelowOne:
      require(x >= 0 && x < 1, "at least 0 and below 1");
      break;
    case OptimizerOption::kUpToOne:
      require(x >= 0 && x <= 1, "between 0 and 1");
      break;
    case OptimizerOption::kFlag:
      require(x == 0 || x == 1, "true or false");
      break;
  }
  return x;
}

std::optional<size_t> ParamGroups::place_of(std::string_view key) const {
  for (size_t i = 0; i < options.size(); ++i) {
    if (options[i].key == key) {
      return i;
    }
  }
  return std::nullopt;
}

}  // namespace tandem::internal
