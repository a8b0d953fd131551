// Liveness and buffer reuse: releases each value at its last use, and lets a
// kernel write a result over an input that dies with it. That is also how an
// in-place op stays in place.
//
// A storage that outlives the plan keeps its latest value until a later one has
// been stored, so it has a value whichever task fails.
#pragma once

#include "compiler/schedule.h"

namespace tandem::internal::compiler {

Schedule plan_memory(Schedule schedule);

}  // namespace tandem::internal::compiler
