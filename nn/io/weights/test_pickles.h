// What the tests of load_weights share: a storage of six bytes, and its views.
#pragma once

#include <string>
#include <vector>

#include "nn/io/test_files.h"
#include "nn/io/weights.h"
#include "nn/io/weights/example_pickles.h"

namespace tandem::test::pickled {

inline const std::string kSix("\0\1\2\3\4\5", 6);

inline std::string six(const std::vector<int>& shape = {6},
                       const std::vector<int>& strides = {1}, int offset = 0) {
  return view(storage("Byte", 6), offset, shape, strides);
}

// Loads a file that holds `contents`.
inline StateDict loaded(const std::string& contents) {
  const std::string path = new_folder() + "/weights.bin";
  write_file(path, contents);
  return load_weights(path);
}

}  // namespace tandem::test::pickled
