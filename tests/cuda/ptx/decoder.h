// Turns one kernel of a parsed module into a Program: it binds names, inlines
// calls, and looks up each opcode, so that running it needs no strings.
#pragma once

#include <string_view>

#include "tests/cuda/ptx/parser.h"
#include "tests/cuda/ptx/program.h"

namespace tandem::internal::cuda::ptx {

// The kernel must take one parameter. It gets its own copy of each of the
// module's variables that it uses. Throws an Error with the text of an
// instruction that the interpreter does not know.
Program decode(const syntax::Module& module, std::string_view kernel);

}  // namespace tandem::internal::cuda::ptx
