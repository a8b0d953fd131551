// Makes a `RowSource` of any routine that is cut into images.
#pragma once

#include <memory>

#include "tensor/cpu/row_source.h"
#include "tensor/ir/routine_rows.h"
#include "tensor/runtime/backend.h"

namespace tandem::internal::cpu {

std::unique_ptr<RowSource> prepare_image_rows(const OpSpec& routine,
                                              const RowCut& cut,
                                              Backend& backend);

}  // namespace tandem::internal::cpu
