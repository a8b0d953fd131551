// Writes the table of ops as type stubs.
#include "absl/strings/str_join.h"
#include "python/bindings/table.h"

namespace tandem::python {
namespace {

// Overloads overlap, as an int is a float to a type checker.
constexpr char kPrologue[] =
    R"(# mypy: disable-error-code="overload-overlap, overload-cannot-match, override, misc"
import builtins
from collections.abc import Callable, Sequence
from typing import Any, overload

from tandem import _types
from tandem._tensor import Tensor
from tandem.random import Generator
)";

constexpr char kClasses[] = R"(from tandem._C import _nn as _nn
class DataError(IndexError, RuntimeError, ValueError): ...
class OutOfMemoryError(RuntimeError): ...
class ModuleBase:
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __getattr__(self, name: str) -> Any: ...
class TensorBase:
)";

// What a result is, where a parameter may be any of several things.
std::string result_hint(const std::string& hint) {
  if (hint == Python<Device>::hint()) {
    return "_types.device";
  }
  return hint == Python<Shape>::hint() ? "_types.Size" : hint;
}

std::string stub_of(Places place, const Row& row) {
  const std::vector<std::string> hints = row.hints();
  const bool has_self = place == kMethod || place == kProperty;
  std::vector<std::string> parts;
  bool by_keyword = false;
  size_t next = 1;
  for (const std::string& parameter : row.parameters()) {
    const size_t equals = parameter.find('=');
    const std::string name = parameter.substr(0, equals);
    by_keyword |= name[0] == '*';
    if (name == "*") {
      parts.push_back(name);
      continue;
    }
    const std::string& hint = hints.at(next++);
    const bool spreads = name[0] == '*' && name[1] != '*';
    parts.push_back(has_self && parts.empty()
                        ? "self"
                        : concat(name, spreads ? ": builtins.int | " : ": ",
                                 hint,
                                 equals == std::string::npos ? "" : " = ..."));
  }
  if (next != hints.size()) {
    internal::fail(row.signature, " does not name each of its parameters");
  }
  if (place == kFunction && hints[0] == "Tensor" &&
      !row.signature.ends_with("**options)")) {
    parts.emplace_back(by_keyword ? "out: Tensor | None = ..."
                                  : "*, out: Tensor | None = ...");
  }
  return concat("def ", row.name(), "(", absl::StrJoin(parts, ", "), ") -> ",
                result_hint(hints[0]), ": ...\n");
}

}  // namespace

Object type_stubs() {
  std::string methods, functions, functional;
  for (const auto& [key, rows] : collect_rows()) {
    const auto& [place, name] = key;
    const bool in_class = place == kMethod || place == kProperty;
    std::string& text = in_class               ? methods
                        : place == kFunctional ? functional
                                               : functions;
    const char* indent = in_class ? "    " : "";
    for (const Row& row : rows) {
      if (place == kProperty) {
        text += &row == rows.data() ? "    @property\n"
                                    : "    @" + name + ".setter\n";
      } else if (rows.size() > 1) {
        text += concat(indent, "@overload\n");
      }
      text += indent + stub_of(place, row);
    }
  }
  Object files = Object::own(PyDict_New());
  for (const auto& [name, text] :
       {std::pair("_C/__init__.pyi", concat(kClasses, methods, functions)),
        std::pair("_C/_nn.pyi", functional)}) {
    check(PyDict_SetItemString(files.get(), name,
                               to_python(kPrologue + text).get()));
  }
  return files;
}

}  // namespace tandem::python
