#include "demos/support/class_names.h"

#include <filesystem>
#include <fstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "nn/io/file/atomic_file.h"
#include "tensor/fail.h"

namespace tandem::demos {
namespace {

using Names = std::vector<std::string>;

constexpr const char* kTextFile = "classes.txt";
constexpr const char* kKey = "names";
constexpr const char* kSeparator = "/";  // No folder's name has one.

Names as_lines(Names names) {
  for (std::string& name : names) {
    if (name.find_first_of("\r\n") != std::string::npos) {
      name = absl::Utf8SafeCEscape(name);
    }
  }
  return names;
}

void require_same(const std::string& source, const Names& saved,
                  const Names& classes) {
  if (saved != classes) {
    internal::fail("--resume: ", source, " is for the classes \"",
                   absl::StrJoin(saved, "\", \""), "\", but --data has \"",
                   absl::StrJoin(classes, "\", \""), "\"");
  }
}

}  // namespace

StateDict ClassNames::state_dict() const {
  const std::string text = absl::StrJoin(names, kSeparator);
  return {{kKey, tensor(std::vector<uint8_t>(text.begin(), text.end()),
                        {std::ssize(text)})}};
}

void ClassNames::save_text(const std::string& folder) const {
  internal::write_file("classes", folder + "/" + kTextFile,
                       absl::StrJoin(as_lines(names), "\n") + '\n');
}

std::optional<Names> classes_in_checkpoint(const std::string& path) {
  const StateDict part = strip_prefix(load_safetensors(path),
                                      std::string(ClassNames::kPart) + '.');
  if (!part.contains(kKey)) {
    return std::nullopt;
  }
  const std::vector<uint8_t> text = part.at(kKey).to_vector<uint8_t>();
  return Names(
      absl::StrSplit(std::string(text.begin(), text.end()), kSeparator));
}

void check_classes(const std::string& path, const Names& classes) {
  if (const std::optional<Names> saved = classes_in_checkpoint(path)) {
    return require_same(path, *saved, classes);
  }
  // A list of another length is another run's, or else the model will not fit.
  const std::string beside =
      std::filesystem::path(path).replace_filename(kTextFile);
  std::ifstream file(beside);
  Names lines;
  for (std::string line; std::getline(file, line);) {
    lines.push_back(line);
  }
  if (lines.size() == classes.size()) {
    require_same(beside, lines, as_lines(classes));
  }
}

}  // namespace tandem::demos
