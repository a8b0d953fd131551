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

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(concat(parts...));
}

}  // namespace tandem::internal
