// Calls from Python: matches their arguments to the rows of one name.
#pragma once

#include "python/bindings/table.h"

namespace tandem::python {

// The definition of a function or method that calls these rows. It lasts for
// good.
PyMethodDef* define(Places place, const std::string& name,
                    std::vector<Row> rows);

}  // namespace tandem::python
