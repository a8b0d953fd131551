// As library.h, with headers that cost every source half a second even when
// precompiled. It is for the packages that use them throughout.
#include <filesystem>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/precompiled/library.h"
