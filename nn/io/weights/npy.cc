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
#include "nn/io/file/atomic_file.h"
#include "nn/io/file/input_file.h"
#include "nn/io/weights/pickled_tensors.h"
#include "nn/io/weights/stored_array.h"
#include "nn/io/weights/weight_formats.h"
#include "tensor/fail.h"

namespace tandem {
namespace {

using internal::Entry;
using internal::InputFile;

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr size_t kDataAlignment = 64;
constexpr uint64_t kMaxNpyHeaderBytes = 1 << 20;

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

  std::string unfit_type() const {
    return absl::StrCat("has the type '", shown(type_code),
                        "', which a tensor cannot hold");
  }

  std::string not_numbers;  // What it holds instead. The rest is then unread.
  bool holds_objects = false;
  std::string type_code;  // Such as "<f4".
  std::optional<internal::ElementType> type;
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
      file_.fail("has the unknown or repeated key '", shown(key),
                 "' in its header");
    }
  }

  void read_type() {
    if (take("[")) {
      not_numbers = "holds records with named fields, which a tensor cannot";
      return;
    }
    type_code = quoted();
    const std::string_view name = std::string_view(type_code).substr(
        type_code.find_first_of("<>|=") == 0 ? 1 : 0);
    type = type_named(internal::TypeNaming::kNumPy, name);
    holds_objects = name.starts_with('O');
    if (holds_objects) {
      not_numbers =
          "holds pickled Python objects; save a numeric array instead";
    } else if (!type) {
      not_numbers = unfit_type();
    }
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
      take("L");  // Python 2's suffix for a long integer.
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
    file_.fail("has a malformed header: expected ", expected, " at \"",
               shown(rest_), "\"");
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
    file.fail("has version ", version, " of the format, not 1 to 3");
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  const std::vector<uint8_t> digits = file.read(length_bytes);
  if (digits.size() < length_bytes) {
    file.fail("is cut off inside its header");
  }
  const uint64_t length = internal::little_endian(digits);
  file.check_header_length(length, kMaxNpyHeaderBytes);
  const std::vector<uint8_t> text = file.read_promised(length);
  return {text.begin(), text.end()};
}

Entry read_values(InputFile& file, const Header& header) {
  std::vector<uint64_t> sizes = *header.sizes;
  if (*header.fortran_order) {
    std::ranges::reverse(sizes);
  }
  const internal::StoredArray stored(file, *header.type, sizes);
  const Entry entry = stored.decode(file.read_promised(stored.bytes),
                                    header.type_code.starts_with('>'));
  file.expect_end();
  return *header.fortran_order ? from_fortran_order(entry, sizes.size())
                               : entry;
}

std::string make_header(const Tensor& tensor) {
  const std::string_view type =
      name_of(internal::TypeNaming::kNumPy, tensor.dtype());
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

void internal::read_npz_member(const InputFile& file, InputFile& member,
                               const std::string& key, Entries& entries) {
  const std::string text = read_header_text(member);
  const Header header(member, text);
  if (header.holds_objects) {
    const Pickle pickle(member, file.regular_size());
    member.expect_end();
    const auto no_storage = [&](const PickledStorage&) -> std::vector<uint8_t> {
      member.fail("names a storage, which only torch.save writes");
    };
    list_pickle(file, pickle, {no_storage}, key, entries);
  } else if (!entries.add(key, header.not_numbers.empty()
                                   ? read_values(member, header)
                                   : Entry::left_out(header.not_numbers))) {
    file.fail("has two tensors with the key ", in_quotes(key));
  }
}

Tensor load_npy(const std::string& path) try {
  InputFile file("load_npy", path);
  const std::string text = read_header_text(file);
  const Header header(file, text);
  if (!header.not_numbers.empty()) {
    file.fail(header.not_numbers);
  }
  if (header.type->is_complex) {
    file.fail(header.unfit_type());
  }
  const Entry entry = read_values(file, header);
  if (!entry.tensor.defined()) {
    file.fail(entry.remark);
  }
  return entry.tensor;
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
