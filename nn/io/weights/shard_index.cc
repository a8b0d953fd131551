// The JSON that lists a model's shards:
//
//   {"metadata": {"total_size": 1024},
//    "weight_map": {"fc.weight": "model-00001-of-00002.safetensors"}}
#include <utility>

#include "nlohmann/json.hpp"
#include "nn/io/weights/weight_formats.h"

namespace tandem::internal {
namespace {

constexpr uint64_t kMaxIndexBytes = 64 << 20;
constexpr int kMaxIndexNesting = 64;

// Keeps the weight map as the parser passes it, and builds nothing else.
class IndexReader final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit IndexReader(const InputFile& file) : file_(file) {}

  bool null() override { return other(); }
  bool boolean(bool) override { return other(); }
  bool number_integer(number_integer_t) override { return other(); }
  bool number_unsigned(number_unsigned_t) override { return other(); }
  bool number_float(number_float_t, const string_t&) override {
    return other();
  }
  bool binary(binary_t&) override { return other(); }
  bool start_array(size_t) override { return open(); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool start_object(size_t) override {
    open();
    in_map_ = depth_ == 2 && key_ == "weight_map";
    return true;
  }

  bool key(string_t& name) override {
    key_ = std::move(name);
    return true;
  }

  bool string(string_t& name) override {
    if (in_map_ && !weight_map.emplace(key_, std::move(name)).second) {
      file_.fail("has the duplicate key ", in_quotes(key_));
    }
    return true;
  }

  bool parse_error(size_t position, const std::string&,
                   const nlohmann::detail::exception&) override {
    file_.fail("is cut off, or is not valid JSON, from its byte ", position);
  }

  std::map<std::string, std::string> weight_map;

 private:
  bool other() {
    if (in_map_) {
      file_.fail("has no file name for ", in_quotes(key_));
    }
    return true;
  }

  bool open() {
    if (++depth_ > kMaxIndexNesting) {
      file_.fail("is nested over the limit of ", kMaxIndexNesting, " deep");
    }
    return other();
  }

  bool close() {
    --depth_;
    in_map_ = false;
    return true;
  }

  const InputFile& file_;
  int depth_ = 0;
  bool in_map_ = false;
  std::string key_;
};

}  // namespace

std::map<std::string, std::string> read_shard_index(InputFile& file) {
  if (file.regular_size() > kMaxIndexBytes) {
    file.fail("is JSON, and over the limit of ", kMaxIndexBytes >> 20,
              " MiB for an index of shards");
  }
  IndexReader reader(file);
  nlohmann::json::sax_parse(file.read(kMaxIndexBytes), &reader);
  if (reader.weight_map.empty()) {
    file.fail("is JSON, but has no \"weight_map\" of shards");
  }
  return std::move(reader.weight_map);
}

}  // namespace tandem::internal
