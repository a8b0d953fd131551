// Modules as text: their names, their paths in errors, printing and summary().
#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <ostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "nn/module_access.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::concat;
using internal::ModuleAccess;

struct ErrorWithPath : Error {
  using Error::Error;
};

// Strips scopes: "a::B<c::D>" becomes "B<D>", and "f(int)::B" becomes "B".
std::string without_scopes(std::string_view name) {
  std::string text;
  std::vector<size_t> starts{0};  // Of the name in each bracket that is open.
  for (size_t i = 0; i < name.size(); ++i) {
    const char c = name[i];
    if (name.substr(i, 2) == "::") {
      text.resize(starts.back());
      ++i;
      continue;
    }
    text += c;
    if (c == '<' || c == '(') {
      starts.push_back(text.size());
    } else if ((c == '>' || c == ')') && starts.size() > 1) {
      starts.pop_back();
    } else if (c == ' ' && i > 0 && name[i - 1] == ',') {
      starts.back() = text.size();
    }
  }
  return text;
}

void print(std::ostream& out, const nn::Module& module,
           const std::string& indent) {
  const std::string& extra = ModuleAccess::extra_repr(module);
  const nn::NamedModules children = module.named_children();
  out << ModuleAccess::type_name(module) << '(';
  if (children.empty()) {
    out << extra << ')';
    return;
  }
  if (!extra.empty()) {
    out << '\n' << indent << "  " << extra;
  }
  for (const auto& [name, child] : children) {
    out << '\n' << indent << "  (" << name << "): ";
    print(out, *child, indent + "  ");
  }
  out << '\n' << indent << ')';
}

std::string with_commas(int64_t count) {
  std::string text = std::to_string(count);
  for (auto i = std::ssize(text) - 3; i > 0; i -= 3) {
    text.insert(i, ",");
  }
  return text;
}

std::string count_values(const nn::Module& module,
                         bool only_trainable = false) {
  int64_t count = 0;
  for (const Tensor& parameter : module.parameters()) {
    count +=
        !only_trainable || parameter.requires_grad() ? parameter.numel() : 0;
  }
  return with_commas(count);
}

}  // namespace

const char* internal::in_python(bool value) { return value ? "True" : "False"; }

std::string internal::in_python(const Shape& sizes) {
  return concat('(', absl::StrJoin(sizes, ", "),
                sizes.size() == 1 ? ",)" : ")");
}

std::string internal::in_python(Size2d size) {
  return size.height == size.width ? concat(size.height)
                                   : in_python(Shape{size.height, size.width});
}

std::string ModuleAccess::type_name(const Module& module) {
  if (const char* name = module.printed_name()) {
    return name;
  }
  const char* mangled = typeid(module).name();
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  return without_scopes(name ? name.get() : mangled);
}

std::string ModuleAccess::path_of(const Module& module) {
  const Module* parent = module.parent_module_;
  if (parent == nullptr) {
    return "";
  }
  const auto own = std::ranges::find_if(
      parent->children_,
      [&](const auto& child) { return child.second.get() == &module; });
  const std::string above = path_of(*parent);
  return above.empty() ? own->first : concat(above, '.', own->first);
}

// Subclasses of Error are rethrown unchanged. A compiled call may raise a
// DataError or run out of memory after the layer has returned, and the message
// must be the same as in eager mode.
void internal::rethrow_from(const nn::Module& module, const Error& error) {
  const std::string path = ModuleAccess::path_of(module);
  if (typeid(error) != typeid(Error) || path.empty()) {
    throw;
  }
  throw ErrorWithPath(concat(error.what(), " (in layer ", path, ")"));
}

std::ostream& nn::operator<<(std::ostream& out, const Module& module) {
  print(out, module, "");
  return out;
}

std::string nn::summary(const Module& module) {
  std::vector<std::array<std::string, 3>> rows{
      {"Module", "Type", "Parameters"}};
  for (const auto& [path, part] : module.named_modules()) {
    rows.push_back({path.empty() ? "(all)" : path,
                    ModuleAccess::type_name(*part), count_values(*part)});
  }
  std::array<int, 3> widths{};
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max<int>(widths[i], row[i].size());
    }
  }
  std::string table;
  for (const auto& row : rows) {
    absl::StrAppendFormat(&table, "%-*s  %-*s  %*s\n", widths[0], row[0],
                          widths[1], row[1], widths[2], row[2]);
  }
  return concat(table, "Total parameters: ", count_values(module),
                "\nTrainable parameters: ", count_values(module, true), '\n');
}

}  // namespace tandem
