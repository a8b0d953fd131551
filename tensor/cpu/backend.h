// The CPU back end.
#pragma once

#include "tensor/backend.h"

namespace tandem::internal::cpu {

Backend& backend();

}  // namespace tandem::internal::cpu
