// Both of these, for programs that include them by this name.
#pragma once

#include "autograd/conv.h"  // IWYU pragma: export
#include "autograd/pool.h"  // IWYU pragma: export
