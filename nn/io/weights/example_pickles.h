// The files of torch.save, put together opcode by opcode.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace tandem::test::pickled {

// Each of these gives the opcodes that push one value.
std::string integer(int value);
std::string text(const std::string& value);
std::string bytes(const std::string& value);
std::string integers(const std::vector<int>& values);
std::string tuple(const std::vector<std::string>& items);
std::string dict(const std::vector<std::pair<std::string, std::string>>& items);
// `callee` is a module and a name, with a line break between them.
std::string call(const std::string& callee,
                 const std::vector<std::string>& arguments);
// An instance of the class `type`, which is then given `state`.
std::string object(const std::string& type, const std::string& state);
std::string numpy_dtype(const std::string& code,
                        const std::string& byte_order = "<");
std::string numpy_array(const std::string& dtype, const std::vector<int>& shape,
                        const std::string& data, bool fortran = false);
std::string storage(const std::string& type, int length,
                    const std::string& key = "0");
std::string view(const std::string& storage, int offset,
                 const std::vector<int>& shape,
                 const std::vector<int>& strides);

// Whole files of either form, whose storage "0" holds `data`.
std::string torch_zip(const std::string& object, const std::string& data);
std::string torch_stream(const std::string& object, int length,
                         const std::string& data);

}  // namespace tandem::test::pickled
