#include "nn/io/weights/example_pickles.h"

#include "nn/io/example_files.h"

namespace tandem::test::pickled {
namespace {

std::string pickle(const std::string& value) { return "\x80\2" + value + "."; }

}  // namespace

std::string integers(const std::vector<int>& values) {
  std::string opcodes = "(";
  for (const int value : values) {
    opcodes += integer(value);
  }
  return opcodes + "t";
}

std::string integer(int value) { return "J" + little_endian(value, 4); }

std::string text(const std::string& value) {
  return "X" + little_endian(value.size(), 4) + value;
}

std::string bytes(const std::string& value) {
  return "B" + little_endian(value.size(), 4) + value;
}

std::string tuple(const std::vector<std::string>& items) {
  std::string opcodes = "(";
  for (const std::string& item : items) {
    opcodes += item;
  }
  return opcodes + "t";
}

std::string dict(
    const std::vector<std::pair<std::string, std::string>>& items) {
  std::string opcodes = "}(";
  for (const auto& [key, value] : items) {
    opcodes += text(key) + value;
  }
  return opcodes + "u";
}

std::string call(const std::string& callee,
                 const std::vector<std::string>& arguments) {
  return "c" + callee + "\n" + tuple(arguments) + "R";
}

std::string object(const std::string& type, const std::string& state) {
  return "c" + type + "\n)\x81" + state + "b";
}

std::string numpy_dtype(const std::string& code,
                        const std::string& byte_order) {
  return call("numpy\ndtype", {text(code), "\x89", "\x88"}) +
         tuple({integer(3), text(byte_order), "N", "N", "N"}) + "b";
}

std::string numpy_array(const std::string& dtype, const std::vector<int>& shape,
                        const std::string& data, bool fortran) {
  return call("numpy._core.multiarray\n_reconstruct",
              {"cnumpy\nndarray\n", integers({0}), bytes("b")}) +
         tuple({integer(1), integers(shape), dtype, fortran ? "\x88" : "\x89",
                data}) +
         "b";
}

std::string storage(const std::string& type, int length,
                    const std::string& key) {
  return tuple({text("storage"), "ctorch\n" + type + "Storage\n", text(key),
                text("cpu"), integer(length)}) +
         "Q";
}

std::string view(const std::string& storage, int offset,
                 const std::vector<int>& shape,
                 const std::vector<int>& strides) {
  return call("torch._utils\n_rebuild_tensor_v2",
              {storage, integer(offset), integers(shape), integers(strides),
               "\x89", "}"});
}

std::string torch_zip(const std::string& object, const std::string& data) {
  return zip_file({{"model/data.pkl", pickle(object)}, {"model/data/0", data}});
}

std::string torch_stream(const std::string& object, int length,
                         const std::string& data) {
  return pickle("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") +
         pickle(integer(1001)) + pickle("}") + pickle(object) +
         pickle(tuple({text("0")})) + little_endian(length, 8) + data;
}

}  // namespace tandem::test::pickled
