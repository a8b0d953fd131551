// A safetensors file is the header's length in eight little-endian bytes, the
// header, and then the tensors' bytes with no gaps. The header is JSON:
//
//   {"__metadata__": {"format": "pt"},
//    "weight": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}
#include "nn/io/safetensors.h"

#include <algorithm>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "nn/io/file/atomic_file.h"
#include "nn/io/file/input_file.h"
#include "nn/io/weights/stored_array.h"
#include "nn/io/weights/weight_formats.h"
#include "tensor/fail.h"

namespace tandem {
namespace internal {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kMetadataKey = "__metadata__";
constexpr size_t kMaxHeaderNesting = 8;  // The format needs 3.
constexpr size_t kMaxListSize = 64;
constexpr size_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

struct SafetensorsMember {
  std::string name;
  StoredArray array;
  // A sub-byte dtype such as F4, or "". If set, `array` is the raw bytes.
  std::string packed_type;
  uint64_t begin, end;  // Offsets into the data.
};

struct SafetensorsHeader {
  SafetensorsMetadata metadata;
  std::vector<SafetensorsMember> members;  // In the order of their data.
  uint64_t data_bytes = 0;
};

// The bits of an element, for the types that pack several into a byte, or 0.
uint64_t packed_bits(std::string_view type) {
  return type == "F4" ? 4 : type == "F6_E2M3" || type == "F6_E3M2" ? 6 : 0;
}

// A validating pass before the JSON tree is built. It rejects duplicate keys,
// which a tree would hide, and input whose tree would be far larger than it.
class JsonScreening final : public nlohmann::json_sax<Json> {
 public:
  explicit JsonScreening(const InputFile& file) : file_(file) {}

  bool null() override { return value(); }
  bool boolean(bool) override { return value(); }
  bool number_integer(number_integer_t) override { return value(); }
  bool number_unsigned(number_unsigned_t) override { return value(); }
  bool number_float(number_float_t, const string_t&) override {
    return value();
  }
  bool string(string_t&) override { return value(); }
  bool binary(binary_t&) override { return value(); }
  bool start_object(size_t) override { return open(/*is_list=*/false); }
  bool start_array(size_t) override { return open(/*is_list=*/true); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    if (!open_.back().keys.insert(name).second) {
      file_.fail("has the duplicate key ", in_quotes(name));
    }
    return true;
  }

  bool parse_error(size_t position, const std::string&,
                   const nlohmann::detail::exception&) override {
    file_.fail("has a header that is not valid JSON, from its byte ", position);
  }

 private:
  struct Container {
    bool is_list;
    size_t size = 0;
    absl::flat_hash_set<std::string> keys;
  };

  bool value() {
    if (!open_.empty() && open_.back().is_list &&
        ++open_.back().size > kMaxListSize) {
      file_.fail("has a list of over ", kMaxListSize,
                 " dimensions or offsets in its header");
    }
    return true;
  }

  bool open(bool is_list) {
    if (open_.size() == kMaxHeaderNesting ||
        (!open_.empty() && open_.back().is_list)) {
      file_.fail("has a header that is nested too deeply");
    }
    open_.push_back({is_list});
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  const InputFile& file_;
  std::vector<Container> open_;
};

SafetensorsMetadata metadata_of(const InputFile& file, const Json& json) {
  if (!json.is_null() &&
      !(json.is_object() && std::ranges::all_of(json, &Json::is_string))) {
    file.fail("has metadata that is not a map of strings");
  }
  return json.is_null() ? SafetensorsMetadata()
                        : json.get<SafetensorsMetadata>();
}

SafetensorsMember member_of(const InputFile& file, const std::string& name,
                            const Json& json) {
  const std::string where = absl::StrCat(" for ", in_quotes(name));
  const auto numbers = [&](const char* field) {
    if (!json.contains(field) || !json[field].is_array() ||
        !std::ranges::all_of(json[field], &Json::is_number_unsigned)) {
      file.fail("has no ", field, where,
                " that is a list of whole numbers from 0");
    }
    return json[field].get<std::vector<uint64_t>>();
  };
  if (!json.contains("dtype") || !json["dtype"].is_string()) {
    file.fail("has no dtype", where);
  }
  const auto type = json["dtype"].get<std::string>();
  const std::optional<ElementType> known =
      type_named(TypeNaming::kSafetensors, type);
  const uint64_t bits = packed_bits(type);
  if (!known && bits == 0) {
    file.fail("has the type ", in_quotes(type), where,
              ", which a tensor cannot hold");
  }
  StoredArray array(file, known.value_or(ElementType{Stored::kUInt8}),
                    numbers("shape"), where);
  if (bits != 0) {
    array = StoredArray(file, array.type, {array.bytes * bits / 8});
  }
  const std::vector<uint64_t> offsets = numbers("data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1] ||
      offsets[1] - offsets[0] != array.bytes) {
    file.fail(concat("has the data_offsets ", json["data_offsets"].dump(),
                     where, ", but ", type, " ", array.shape, " takes ",
                     array.bytes, " bytes"));
  }
  return {name, array, bits == 0 ? "" : type, offsets[0], offsets[1]};
}

SafetensorsHeader parse_header(const InputFile& file,
                               std::span<const uint8_t> text) {
  JsonScreening screening(file);
  Json::sax_parse(text.begin(), text.end(), &screening);
  const Json json = Json::parse(text.begin(), text.end());
  if (!json.is_object()) {
    file.fail("has a header that is not a JSON object");
  }

  SafetensorsHeader header;
  for (const auto& [name, value] : json.items()) {
    if (name == kMetadataKey) {
      header.metadata = metadata_of(file, value);
    } else {
      header.members.push_back(member_of(file, name, value));
    }
  }
  std::ranges::sort(header.members, {}, [](const SafetensorsMember& member) {
    return std::pair(member.begin, member.end);
  });
  for (const auto& [name, array, packed_type, begin, end] : header.members) {
    if (begin != header.data_bytes) {
      file.fail(begin < header.data_bytes ? "has an overlap" : "has a gap",
                " in its data: ", in_quotes(name), " starts at the offset ",
                begin, ", not ", header.data_bytes);
    }
    header.data_bytes = end;
  }
  return header;
}

// Returns a new file's header, and lists its tensors in `order`.
std::string write_header(const StateDict& state, SafetensorsMetadata metadata,
                         std::vector<Tensor>& order) {
  metadata.emplace("format", "pt");
  Json json{{kMetadataKey, metadata}};
  uint64_t offset = 0;
  // With the widest elements first, every tensor is aligned.
  for (const int64_t width : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : state) {
      if (!tensor.defined() || name == kMetadataKey) {
        fail(in_quotes(name),
             tensor.defined() ? " is a reserved name" : " is undefined");
      }
      if (size_of(tensor.dtype()) != width) {
        continue;
      }
      const Shape shape = tensor.shape();
      const uint64_t begin =
          std::exchange(offset, offset + tensor.numel() * width);
      json[name] = {
          {"dtype", name_of(TypeNaming::kSafetensors, tensor.dtype())},
          {"shape", std::vector(shape.begin(), shape.end())},
          {"data_offsets", {begin, offset}}};
      order.push_back(tensor);
    }
  }
  try {
    std::string text = json.dump();
    text.resize((text.size() + 7) / 8 * 8, ' ');
    return text;
  } catch (const Json::type_error&) {
    fail("a name or a piece of metadata is not valid UTF-8");
  }
}

SafetensorsHeader read_header(InputFile& file) {
  std::vector<uint8_t> head = file.read(kLengthBytes + 1);
  if (head.size() <= kLengthBytes) {
    head.empty() ? file.fail("is empty")
                 : file.fail("is cut off after ", head.size(), " bytes");
  }
  const uint64_t length = little_endian(std::span(head).first(kLengthBytes));
  const char first = static_cast<char>(head.back());
  // Text, and every other format's signature, make a length far beyond 32 bits.
  if (length == 0 || length >> 32 != 0 ||
      std::string_view("{ \t\r\n").find(first) == std::string_view::npos) {
    file.fail_as_not("a safetensors file", std::move(head));
  }
  file.check_header_length(length, kMaxHeaderBytes);
  std::vector<uint8_t> text = file.read_promised(length - 1);
  text.insert(text.begin(), first);
  return parse_header(file, text);
}

}  // namespace

Entries read_safetensors(InputFile& file, SafetensorsMetadata& metadata) {
  SafetensorsHeader header = read_header(file);
  file.expect_at_least(header.data_bytes);
  Entries entries;
  for (const auto& [name, array, packed_type, begin, end] : header.members) {
    if (packed_type.empty()) {
      entries.add(name, array.read(file));
    } else {
      file.skip(array.bytes);
      entries.add(name, Entry::left_out("has the type " + packed_type));
    }
  }
  file.expect_end();
  metadata = std::move(header.metadata);
  return entries;
}

StateDict read_safetensors(const char* operation, const std::string& path,
                           SafetensorsMetadata& metadata) try {
  InputFile file(operation, path);
  return read_safetensors(file, metadata).finish(operation, path);
} catch (const std::bad_alloc&) {
  fail_as<OutOfMemoryError>(operation, ": out of memory for ", path);
}

void write_safetensors(const char* operation, const StateDict& state,
                       const std::string& path,
                       const SafetensorsMetadata& metadata) try {
  std::vector<Tensor> order;
  std::string header;
  try {
    header = write_header(state, metadata, order);
  } catch (const Error& error) {
    fail(operation, ": cannot write ", path, ": ", error.what());
  }
  if (header.size() > kMaxHeaderBytes) {
    fail(operation, ": cannot write ", path, ": its header of ", header.size(),
         " bytes would be over the limit of ", kMaxHeaderBytes);
  }
  std::string length;
  for (size_t i = 0; i < kLengthBytes; ++i) {
    length += static_cast<char>(header.size() >> 8 * i);
  }
  AtomicFile file(operation, path);
  file.write(length + header);
  for (const Tensor& tensor : order) {
    write_stored(file, tensor);
  }
  file.commit();
} catch (const std::bad_alloc&) {
  fail_as<OutOfMemoryError>(operation, ": out of memory for ", path);
}

}  // namespace internal

StateDict load_safetensors(const std::string& path) {
  SafetensorsMetadata unused;
  return internal::read_safetensors("load_safetensors", path, unused);
}

SafetensorsMetadata load_safetensors_metadata(const std::string& path) try {
  internal::InputFile file("load_safetensors_metadata", path);
  return internal::read_header(file).metadata;
} catch (const std::bad_alloc&) {
  internal::fail_as<OutOfMemoryError>(
      "load_safetensors_metadata: out of memory for ", path);
}

void save_safetensors(const StateDict& state, const std::string& path,
                      const SafetensorsMetadata& metadata) {
  internal::write_safetensors("save_safetensors", state, path, metadata);
}

}  // namespace tandem
