#include "demos/support/fashion_mnist.h"

#include <gtest/gtest.h>

#include "nn/io/test_files.h"

namespace tandem::demos {
namespace {

using test::idx_header;
using test::throws_with;
using test::write_file;
using testing::ElementsAre;

constexpr uint8_t kBytes = 0x08;

// Every pixel of an image is its index plus one.
std::string images(uint32_t count) {
  std::string bytes = idx_header(kBytes, {count, 28, 28});
  for (uint32_t i = 0; i < count; ++i) {
    bytes.append(28 * 28, static_cast<char>(i + 1));
  }
  return bytes;
}

std::string labels(const std::string& values) {
  return idx_header(kBytes, {static_cast<uint32_t>(values.size())}) + values;
}

class FashionMnistTest : public testing::Test {
 protected:
  auto loading(const std::string& image_bytes,
               const std::string& label_bytes) const {
    write_file(images_path_, image_bytes);
    write_file(labels_path_, label_bytes);
    return [this] { return load_fashion_mnist(Split::kTrain, folder_); };
  }

  const std::string folder_ = test::new_folder();
  const std::string images_path_ = folder_ + "/train-images-idx3-ubyte";
  const std::string labels_path_ = folder_ + "/train-labels-idx1-ubyte";
};

TEST_F(FashionMnistTest, GivesBytesAndInt64Labels) {
  const LabelledImages data = loading(images(2), labels({9, 0}))();
  EXPECT_EQ(data.images.dtype(), DType::kUInt8);
  EXPECT_EQ(data.images.shape(), Shape({2, 1, 28, 28}));
  EXPECT_THAT(data.images.narrow(0, 1, 1).to_vector<uint8_t>(),
              testing::Each(2));
  EXPECT_EQ(data.labels.dtype(), DType::kInt64);
  EXPECT_THAT(data.labels.to_vector<int64_t>(), ElementsAre(9, 0));
}

TEST_F(FashionMnistTest, FindsEachFormOfTheNames) {
  const std::pair<std::string, std::string> forms[] = {
      {"t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte"},
      {"t10k-images.idx3-ubyte", "t10k-labels.idx1-ubyte.gz"},
  };
  for (const char* below :
       {"/", "/raw/", "/FashionMNIST/raw/", "/MNIST/raw/"}) {
    for (const auto& [images_name, labels_name] : forms) {
      const std::string root = test::new_folder();
      const std::string folder = root + below;
      write_file(folder + images_name, test::gzip(images(1)));
      write_file(folder + labels_name, labels({7}));
      EXPECT_EQ(load_fashion_mnist(Split::kTest, root).labels.item<int64_t>(),
                7)
          << folder << images_name;
    }
  }
}

TEST_F(FashionMnistTest, NamesAMissingFile) {
  const auto load = [&] { load_fashion_mnist(Split::kTrain, folder_); };
  EXPECT_THAT(load, throws_with("found no train-images-idx3-ubyte", folder_));
  write_file(images_path_, images(1));
  write_file(folder_ + "/MNIST/raw/train-labels-idx1-ubyte", labels({1}));
  EXPECT_THAT(load,
              throws_with("found no train-labels-idx1-ubyte", images_path_));
}

TEST_F(FashionMnistTest, NamesAFileWithTheWrongContents) {
  EXPECT_THAT(loading(labels({1}), labels({1})),
              throws_with(images_path_, "holds uint8 [1]"));
  EXPECT_THAT(loading(idx_header(kBytes, {1, 2, 2}) + "abcd", labels({1})),
              throws_with(images_path_, "[N, 28, 28]", "[1, 2, 2]"));
  EXPECT_THAT(loading(images(0), labels("")),
              throws_with(images_path_, "no images"));
  EXPECT_THAT(loading(images(1).substr(0, 100), labels({1})),
              throws_with(images_path_, "cut off"));
  EXPECT_THAT(loading(images(1), images(1)),
              throws_with(labels_path_, "[1, 28, 28]"));
  EXPECT_THAT(loading(images(2), labels({1})),
              throws_with(images_path_ + " holds 2 images",
                          labels_path_ + " holds 1 labels"));
  EXPECT_THAT(loading(images(2), labels({9, 10})),
              throws_with(labels_path_, "label 10 at index 1"));
  EXPECT_THAT(loading(images(1), idx_header(0x09, {1}) + "\xff"),
              throws_with("label -1"));
}

}  // namespace
}  // namespace tandem::demos
