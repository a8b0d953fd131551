// Builds messages, and throws them as `Error`:
//
//   fail("narrow: start ", start, " is outside shape ", shape);
#pragma once

#include <locale>
#include <sstream>
#include <string>

#include "tensor/error.h"

namespace tandem::internal {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <class Kind, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_as(const Parts&... parts) {
  throw Kind(concat(parts...));
}

template <class... Parts>
[[noreturn, gnu::cold]] void fail(const Parts&... parts) {
  fail_as<Error>(parts...);
}

}  // namespace tandem::internal
