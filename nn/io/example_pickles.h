// The files of torch.save, put together opcode by opcode.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace tandem::test::pickled {

// Each of these gives the opcodes that push one value.
std::string integer(int value);
std::string text(const std::string& value);
std::string tuple(const std::vector<std::string>& items);
std::string dict(const std::vector<std::pair<std::string, std::string>>& items);
// `callee` is a module and a name, with a line break between them.
std::string call(const std::string& callee,
                 const std::vector<std::string>& arguments);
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
