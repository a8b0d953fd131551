// The large headers that most sources include. Parsing them once nearly halves
// a build, and cuts clang-tidy's time by more. Sources still include what they
// use.
#ifndef TOOLS_PRECOMPILED_LIBRARY_H_
#define TOOLS_PRECOMPILED_LIBRARY_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <deque>
#include <functional>
#include <list>
#include <locale>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"

#endif  // TOOLS_PRECOMPILED_LIBRARY_H_
