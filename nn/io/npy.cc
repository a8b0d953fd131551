// A .npy file is a signature, a version, the header's length, the header as a
// Python dict, and then the values. The length is little-endian, and has two
// bytes in version 1 and four in the later ones.
#include "nn/io/npy.h"

#include <algorithm>
#include <new>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "nn/io/atomic_file.h"
#include "nn/io/input_file.h"
#include "nn/io/stored_array.h"
#include "nn/io/weight_formats.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::InputFile;
using internal::Stored;

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr size_t kDataAlignment = 64;
constexpr uint64_t kMaxHeaderBytes = 1 << 20;

// A type's name follows a character for its byte order.
using TypeName = std::pair<std::string_view, Stored>;
constexpr TypeName kTypes[] = {
    {"b1", Stored::kBool},    {"u1", Stored::kUInt8},
    {"i1", Stored::kInt8},    {"u2", Stored::kUInt16},
    {"i2", Stored::kInt16},   {"u4", Stored::kUInt32},
    {"i4", Stored::kInt32},   {"u8", Stored::kUInt64},
    {"i8", Stored::kInt64},   {"f2", Stored::kFloat16},
    {"f4", Stored::kFloat32}, {"f8", Stored::kFloat64},
};

// Such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class Header {
 public:
  Header(const InputFile& file, std::string_view text)
      : file_(file), rest_(text) {
    expect("{");
    while (!take("}")) {
      read_entry();
      if (!not_numbers.empty()) {
        return;
      }
      if (!take(",")) {
        expect("}");
        break;
      }
    }
    if (!type || !fortran_order || !sizes) {
      file.fail("has a header that lacks descr, fortran_order or shape");
    }
    if (!absl::StripAsciiWhitespace(rest_).empty()) {
      malformed("its end");
    }
  }

  std::string not_numbers;  // What it holds instead. The rest is then unread.
  std::optional<Stored> type;
  bool big_endian = false;
  std::optional<bool> fortran_order;
  std::optional<std::vector<uint64_t>> sizes;

 private:
  void read_entry() {
    const std::string_view key = quoted();
    expect(":");
    if (key == "descr" && !type) {
      read_type();
    } else if (key == "fortran_order" && !fortran_order) {
      fortran_order = take("True");
      expect(*fortran_order ? "" : "False");
    } else if (key == "shape" && !sizes) {
      read_sizes();
    } else {
      file_.fail(absl::StrCat("has the unknown or repeated key '", shown(key),
                              "' in its header"));
    }
  }

  void read_type() {
    if (take("[")) {
      not_numbers = "holds records with named fields, which a tensor cannot";
      return;
    }
    const std::string_view full = quoted();
    const std::string_view name =
        full.substr(full.find_first_of("<>|=") == 0 ? 1 : 0);
    if (name.starts_with('O')) {
      not_numbers =
          "holds pickled Python objects; save a numeric array instead";
      return;
    }
    const TypeName* known = std::ranges::find(kTypes, name, &TypeName::first);
    if (known == std::end(kTypes)) {
      not_numbers = absl::StrCat("has the type '", shown(full),
                                 "', which a tensor cannot hold");
      const bool is_text_or_time = name.find_first_of("SUMm") == 0;
      return is_text_or_time ? void() : file_.fail(not_numbers);
    }
    type = known->second;
    big_endian = full[0] == '>';
  }

  void read_sizes() {
    sizes.emplace();
    expect("(");
    while (!take(")")) {
      const std::string_view digits =
          rest_.substr(0, rest_.find_first_not_of("0123456789"));
      if (!absl::SimpleAtoi(digits, &sizes->emplace_back())) {
        malformed("a size");
      }
      rest_.remove_prefix(digits.size());
      take("L");  // Python 2 wrote one.
      if (!take(",")) {
        return expect(")");
      }
    }
  }

  std::string_view quoted() {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) {
      malformed("a string");
    }
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  bool take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  void expect(std::string_view token) {
    if (!take(token)) {
      malformed(token);
    }
  }

  [[noreturn]] void malformed(std::string_view expected) const {
    file_.fail(absl::StrCat("has a malformed header: expected ", expected,
                            " at \"", shown(rest_), "\""));
  }

  static std::string shown(std::string_view text) {
    return absl::CHexEscape(text.substr(0, 24));
  }

  const InputFile& file_;
  std::string_view rest_;
};

std::string read_header_text(InputFile& file) {
  const std::vector<uint8_t> head = file.read(kSignature.size() + 2);
  const std::string start(head.begin(), head.end());
  if (head.empty() ||
      !kSignature.starts_with(start.substr(0, kSignature.size()))) {
    file.fail_as_not("a .npy file", head);
  }
  const bool has_version = head.size() == kSignature.size() + 2;
  const int version = has_version ? head[kSignature.size()] : 1;
  if (version < 1 || version > 3) {
    file.fail(
        absl::StrCat("has version ", version, " of the format, not 1 to 3"));
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  const std::vector<uint8_t> digits = file.read(length_bytes);
  if (digits.size() < length_bytes) {
    file.fail("is cut off inside its header");
  }
  const uint64_t length = internal::little_endian(digits);
  if (length > kMaxHeaderBytes) {
    file.fail(absl::StrCat("claims a header of ", length,
                           " bytes, which is over the limit of ",
                           kMaxHeaderBytes));
  }
  const std::vector<uint8_t> text = file.read_promised(length);
  return {text.begin(), text.end()};
}

Tensor read_values(InputFile& file, const Header& header) {
  internal::StoredArray stored(file, *header.type, *header.sizes);
  Dims order;
  for (int64_t d = 0; d < std::ssize(stored.shape); ++d) {
    order.push_back(d);
  }
  if (*header.fortran_order) {
    std::ranges::reverse(stored.shape);
    std::ranges::reverse(order);
  }
  const Tensor array = stored.read(file, header.big_endian);
  file.expect_end();
  return array.permute(order).detach();
}

std::string make_header(const Tensor& tensor) {
  const std::string_view type =
      std::ranges::find(kTypes, internal::stored_as(tensor.dtype()),
                        &TypeName::second)
          ->first;
  // Python spells a tuple of one as (5,).
  std::string dict =
      absl::StrCat("{'descr': '", type.ends_with('1') ? "|" : "<", type,
                   "', 'fortran_order': False, 'shape': (",
                   absl::StrJoin(tensor.shape(), ", "),
                   tensor.dim() == 1 ? "," : "", "), }");
  std::string header = std::string(kSignature) + '\1' + '\0';
  while ((header.size() + 2 + dict.size() + 1) % kDataAlignment != 0) {
    dict += ' ';
  }
  dict += '\n';
  header += static_cast<char>(dict.size() % 256);
  header += static_cast<char>(dict.size() / 256);
  return header + dict;
}

}  // namespace

Tensor internal::read_npz_member(InputFile& file) {
  const std::string text = read_header_text(file);
  const Header header(file, text);
  return header.not_numbers.empty() ? read_values(file, header) : Tensor();
}

Tensor load_npy(const std::string& path) try {
  InputFile file("load_npy", path);
  const std::string text = read_header_text(file);
  const Header header(file, text);
  if (!header.not_numbers.empty()) {
    file.fail(header.not_numbers);
  }
  return read_values(file, header);
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>("load_npy: out of memory for ", path);
}

void save_npy(const Tensor& tensor, const std::string& path) try {
  if (!tensor.defined()) {
    internal::fail("save_npy: the tensor for ", path, " is undefined");
  }
  if (tensor.dtype() == DType::kBFloat16) {
    internal::fail("save_npy: NumPy has no bfloat16; convert the tensor for ",
                   path, " to float32, or use save_safetensors");
  }
  internal::AtomicFile file("save_npy", path);
  file.write(make_header(tensor));
  write_stored(file, tensor);
  file.commit();
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>("save_npy: out of memory for ", path);
}

}  // namespace tandem
