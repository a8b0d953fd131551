// Reads the text of a PTX module into a syntax tree. The tree points into the
// text, which must outlive it. Names mean nothing until decoder.h binds them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

namespace tandem::internal::cuda::ptx {

// PTX's state spaces. A generic address may point into any of the others.
enum class Space { kGeneric, kGlobal, kConst, kShared, kLocal, kParam };

// The space called `name`, such as "shared", or else kGeneric.
Space space_named(std::string_view name);

// The bits of a literal: 7, -1, 0xffU, or a float's, such as 0f3F800000.
uint64_t parse_literal(std::string_view word);

namespace syntax {

// .shared .align 8 .b8 totals[64];
struct Variable {
  std::string_view name;
  Space space;
  size_t bytes, alignment;
  std::string initial;  // Its first bytes. The rest start as zeros.
};

// `.reg .b32 %r<3>;` declares %r0, %r1 and %r2. A plain name has the count 0.
struct Registers {
  std::string_view name;
  int count = 0;
};

// `again:` marks a place, and `cases: .branchtargets a, b;` is a jump table.
struct Label {
  std::string_view name;
  std::vector<std::string_view> table;
};

// One of  a  {a, b}  (a, b)  a|b  [a+offset]
struct Operand {
  absl::InlinedVector<std::string_view, 1> terms;
  int64_t offset = 0;
};

// @!%p1 add.s32 %r1, %r2, 4;
struct Operation {
  std::string_view text;
  std::string_view guard;  // Empty if it has none.
  bool guard_is_negated = false;
  std::string_view opcode;
  std::vector<Operand> operands;
};

struct Statement;
using Scope = std::vector<Statement>;  // What a pair of braces holds.
struct Statement {
  std::variant<Operation, Label, Registers, Variable, Scope> what;
};

// A kernel, or a device function.
struct Function {
  std::vector<Variable> parameters;  // Its result comes first, if it has one.
  uint64_t max_threads = 1024;       // Of a block.
  Scope body;
};

struct Module {
  absl::flat_hash_map<std::string_view, Variable> variables;
  absl::flat_hash_map<std::string_view, Function> functions;
};

}  // namespace syntax

// Throws an Error that quotes any line which it cannot read.
syntax::Module parse(std::string_view text);

}  // namespace tandem::internal::cuda::ptx
