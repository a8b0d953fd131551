// The one exception that Tandem throws.
#pragma once

#include <stdexcept>

namespace tandem {

// what() names the operation, the rule that was broken and the actual values.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tandem
