// The base class of nn.Module, with its `__call__` and `__getattr__`.
#pragma once

#include "python/bindings/object.h"

namespace tandem::python {

Object make_module_base();

}  // namespace tandem::python
