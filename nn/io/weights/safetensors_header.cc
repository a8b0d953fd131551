#include "nn/io/weights/safetensors_header.h"

#include <algorithm>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "tensor/fail.h"

namespace tandem::internal {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kMetadataKey = "__metadata__";
constexpr size_t kMaxHeaderNesting = 8;  // The format needs 3.
constexpr size_t kMaxListSize = 64;

using TypeName = std::pair<std::string_view, ElementType>;
constexpr TypeName kTypes[] = {
    {"BOOL", {Stored::kBool}},
    {"U8", {Stored::kUInt8}},
    {"I8", {Stored::kInt8}},
    {"U16", {Stored::kUInt16}},
    {"I16", {Stored::kInt16}},
    {"U32", {Stored::kUInt32}},
    {"I32", {Stored::kInt32}},
    {"U64", {Stored::kUInt64}},
    {"I64", {Stored::kInt64}},
    {"F16", {Stored::kFloat16}},
    {"BF16", {Stored::kBFloat16}},
    {"F32", {Stored::kFloat32}},
    {"F64", {Stored::kFloat64}},
    {"F8_E4M3", {Stored::kFloat8E4M3FN}},
    {"F8_E4M3FNUZ", {Stored::kFloat8E4M3FNUZ}},
    {"F8_E5M2", {Stored::kFloat8E5M2}},
    {"F8_E5M2FNUZ", {Stored::kFloat8E5M2FNUZ}},
    {"F8_E8M0", {Stored::kFloat8E8M0FNU}},
    {"C64", {Stored::kFloat32, /*is_complex=*/true}},
};

// The bits of an element, for the types that pack several into a byte, or 0.
uint64_t packed_bits(std::string_view type) {
  return type == "F4" ? 4 : type == "F6_E2M3" || type == "F6_E3M2" ? 6 : 0;
}

// A first reading, which builds nothing. It finds what a tree would hide, a
// repeated key, and what would make a tree far larger than its text.
class Screening final : public nlohmann::json_sax<Json> {
 public:
  explicit Screening(const InputFile& file) : file_(file) {}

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
      file_.fail(absl::StrCat("has the duplicate key ", in_quotes(name)));
    }
    return true;
  }

  bool parse_error(size_t position, const std::string&,
                   const nlohmann::detail::exception&) override {
    file_.fail(absl::StrCat(
        "has a header that is not valid JSON, from its byte ", position));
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
      file_.fail(absl::StrCat("has a list of over ", kMaxListSize,
                              " dimensions or offsets in its header"));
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

struct Extent {
  SafetensorsHeader::Member member;
  uint64_t begin, end;
};

Extent extent_of(const InputFile& file, const std::string& name,
                 const Json& json) {
  const std::string where = absl::StrCat(" for ", in_quotes(name));
  const auto numbers = [&](const char* field) {
    if (!json.contains(field) || !json[field].is_array() ||
        !std::ranges::all_of(json[field], &Json::is_number_unsigned)) {
      file.fail(absl::StrCat("has no ", field, where,
                             " that is a list of whole numbers from 0"));
    }
    return json[field].get<std::vector<uint64_t>>();
  };
  if (!json.contains("dtype") || !json["dtype"].is_string()) {
    file.fail(absl::StrCat("has no dtype", where));
  }
  const auto type = json["dtype"].get<std::string>();
  const TypeName* known = std::ranges::find(kTypes, type, &TypeName::first);
  const uint64_t bits = packed_bits(type);
  if (known == std::end(kTypes) && bits == 0) {
    file.fail(absl::StrCat("has the type ", in_quotes(type), where,
                           ", which a tensor cannot hold"));
  }
  StoredArray array(file,
                    bits == 0 ? known->second : ElementType{Stored::kUInt8},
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
  return {{name, array, bits == 0 ? "" : type}, offsets[0], offsets[1]};
}

}  // namespace

SafetensorsHeader SafetensorsHeader::parse(const InputFile& file,
                                           std::span<const uint8_t> text) {
  Screening screening(file);
  Json::sax_parse(text.begin(), text.end(), &screening);
  const Json json = Json::parse(text.begin(), text.end());
  if (!json.is_object()) {
    file.fail("has a header that is not a JSON object");
  }

  SafetensorsHeader header;
  std::vector<Extent> extents;
  for (const auto& [name, value] : json.items()) {
    if (name == kMetadataKey) {
      header.metadata = metadata_of(file, value);
    } else {
      extents.push_back(extent_of(file, name, value));
    }
  }
  std::ranges::sort(extents, {}, [](const Extent& extent) {
    return std::pair(extent.begin, extent.end);
  });
  for (auto& [member, begin, end] : extents) {
    if (begin != header.data_bytes) {
      file.fail(absl::StrCat(
          begin < header.data_bytes ? "has an overlap" : "has a gap",
          " in its data: ", in_quotes(member.name), " starts at the offset ",
          begin, ", not ", header.data_bytes));
    }
    header.data_bytes = end;
    header.arrays.push_back(std::move(member));
  }
  return header;
}

std::string SafetensorsHeader::describe(const StateDict& state,
                                        SafetensorsMetadata metadata,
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
          {"dtype",
           std::ranges::find(kTypes, ElementType{stored_as(tensor.dtype())},
                             &TypeName::second)
               ->first},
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

}  // namespace tandem::internal
