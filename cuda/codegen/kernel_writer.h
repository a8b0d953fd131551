// Collects a kernel's source line by line, and its arguments with it.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "cuda/codegen/print_kernel.h"
#include "cuda/device/sources.h"

namespace tandem::internal::cuda {

class KernelWriter {
 public:
  // No offset in the kernel exceeds `extent`.
  explicit KernelWriter(int64_t extent) : extent_(extent) {}

  template <class... Parts>
  void line(std::string_view format, const Parts&... parts) {
    absl::StrAppend(&body_, std::string(2 * depth_, ' '),
                    absl::Substitute(format, parts...), "\n");
  }
  template <class... Parts>
  void open(std::string_view format, const Parts&... parts) {
    line(absl::StrCat(format, " {"), parts...);
    ++depth_;
  }
  void close(std::string_view text = "}") {
    --depth_;
    line(text);
  }

  // Each of these three adds an argument, unless it has one of that name, and
  // returns how to read it.
  std::string size(std::string_view name, int64_t value) {
    return field("Index", name, value);
  }
  std::string divisor(std::string_view name, int64_t value) {
    return field("Divisor<Index>", name, divisor_word(value));
  }
  // The address of an operand, or the value of a scalar of so many bytes.
  std::string operand(std::string_view type, std::string_view name, int operand,
                      int64_t scalar_bytes = 0) {
    if (!names_.contains(name)) {
      printed_.late_arguments.push_back(
          {printed_.arguments.size(), operand, scalar_bytes,
           /*writes=*/!type.starts_with("const ")});
    }
    return field(type, name, 0);
  }

  PrintedKernel finish(std::string_view heading, int width) && {
    printed_.source = absl::Substitute(
        "using Index = $0;\nconstexpr int kWidth = $1;\n\nstruct Given "
        "{\n$2};\n\n$3 {\n$4}\n",
        index_type(extent_), width, fields_, heading, body_);
    return std::move(printed_);
  }

 private:
  std::string field(std::string_view type, std::string_view name,
                    int64_t value) {
    if (names_.emplace(name).second) {
      absl::StrAppend(&fields_, "  alignas(8) ", type, " ", name, ";\n");
      printed_.arguments.push_back(value);
    }
    return absl::StrCat("a.", name);
  }

  int64_t extent_;
  PrintedKernel printed_;
  std::set<std::string, std::less<>> names_;
  std::string fields_, body_;
  int depth_ = 1;
};

}  // namespace tandem::internal::cuda
