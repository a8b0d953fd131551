#include "demos/support/text.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <locale>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "nn/io/file/atomic_file.h"
#include "tensor/fail.h"

namespace tandem::demos {
namespace {

constexpr size_t kMostBytes = size_t{1} << 30;

constexpr char kSources[] =
#include "demos/support/sources.inc"
    ;

template <class... Parts>
[[noreturn]] void refuse(const std::string& path, const Parts&... parts) {
  internal::fail_as<FileError>("--data: ", path, " ", parts...);
}

std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::error_code is_a_pipe;
  const uintmax_t size = std::filesystem::file_size(path, is_a_pipe);
  std::string text, chunk(1 << 16, 0);
  while (file.read(chunk.data(), std::ssize(chunk)).gcount() > 0) {
    const std::string_view part(chunk.data(), file.gcount());
    if ((!is_a_pipe && size > kMostBytes) ||
        text.size() + part.size() > kMostBytes) {
      refuse(path, "is larger than 1 GiB, which is the limit");
    }
    if (const size_t zero = part.find('\0'); zero != std::string_view::npos) {
      refuse(path, "has a zero at byte ", text.size() + zero,
             ", so it is UTF-16, or packed, or no text; save it as UTF-8");
    }
    text += part;
  }
  if (!file.eof()) {
    refuse(path, "cannot be read: ", std::strerror(errno));
  }
  return absl::StrReplaceAll(
      text, {{"\xEF\xBB\xBF", ""}, {"\r\n", "\n"}, {"\r", "\n"}});
}

// Of the character that `text` starts with, or 0 if that is not UTF-8.
size_t character_bytes(std::u8string_view text) {
  using Utf8 = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  std::mbstate_t state{};
  return std::use_facet<Utf8>(std::locale::classic())
      .length(state, text.data(), text.data() + text.size(), 1);
}

}  // namespace

Tensor load_text(const std::string& path, int64_t least_bytes) {
  std::string text = path.empty() ? std::string(kSources) : read_text(path);
  if (!text.empty() && text.back() != '\n') {
    text += '\n';
  }
  if (std::ssize(text) < least_bytes) {
    refuse(path, "has ", text.size(), " bytes of text, but at least ",
           least_bytes, " are needed");
  }
  return from_blob(reinterpret_cast<uint8_t*>(text.data()), {std::ssize(text)})
      .clone();
}

std::string save_text(const Tensor& bytes, const std::string& path) {
  const std::vector<uint8_t> values = bytes.to_vector<uint8_t>();
  internal::write_file("save_text", path,
                       std::string(values.begin(), values.end()));
  const std::u8string text(values.begin(), values.end());
  std::string shown;
  for (std::u8string_view rest = text; !rest.empty();) {
    const size_t size = character_bytes(rest);
    const bool is_control =
        size == 1
            ? absl::ascii_iscntrl(rest[0]) && rest[0] != '\n' && rest[0] != '\t'
            : size == 2 && rest[0] == 0xC2 && rest[1] < 0xA0;
    if (size == 0 || is_control) {
      shown += '?';
    } else {
      shown.append(rest.begin(), rest.begin() + size);
    }
    rest.remove_prefix(std::max<size_t>(size, 1));
  }
  return shown;
}

}  // namespace tandem::demos
