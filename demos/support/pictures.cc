#include "demos/support/pictures.h"

#include <algorithm>
#include <iostream>
#include <optional>
#include <utility>

#include "demos/support/class_names.h"
#include "demos/support/picture_folders.h"
#include "tensor/fail.h"

namespace tandem::demos {
namespace {

using internal::fail;
using Names = std::vector<std::string>;

constexpr int64_t kHoldOutEvery = 10;

Names classes_of(const Folders& folders) {
  Names classes;
  for (const auto& [name, paths] : folders) {
    classes.push_back(name);
  }
  return classes;
}

enum class Share { kAll, kHeldOut, kNotHeldOut };

Pictures take(Share share, const Folders& folders, const Names& classes) {
  int64_t left = 0;
  for (const auto& [name, paths] : folders) {
    left += std::ssize(paths);
  }
  Names taken;
  std::vector<int64_t> labels;
  for (const auto& [name, paths] : folders) {
    const auto known = std::ranges::find(classes, name);
    for (const std::string& path : paths) {
      if (known == classes.end()) {
        fail("--data: ", path,
             " is of a class that the training pictures lack");
      }
      const bool held_out = --left % kHoldOutEvery == 0;
      if (share == Share::kAll || held_out == (share == Share::kHeldOut)) {
        taken.push_back(path);
        labels.push_back(known - classes.begin());
      }
    }
  }
  return {classes, std::move(taken), labels};
}

// A run that is resumed must read the folder as it did when it began.
SplitFolders read_for_classifier(const TrainingFlags& flags) {
  const auto read = [&](bool literal) {
    return read_folders(flags.data, {.out = flags.out, .literal = literal});
  };
  if (flags.resume.empty()) {
    return read(/*literal=*/false);
  }
  const std::optional<Names> saved = classes_in_checkpoint(flags.resume);
  SplitFolders folders = read(/*literal=*/!saved);
  if (saved && classes_of(folders.training) != *saved) {
    if (SplitFolders other = read(/*literal=*/true);
        classes_of(other.training) == *saved) {
      return other;
    }
  }
  return folders;
}

LabelledPictures open_folder(const TrainingFlags& flags) {
  const auto [training, test] = read_for_classifier(flags);
  const Names classes = classes_of(training);
  if (classes.size() < 2) {
    fail("--data: a classifier needs a subfolder for each of two or more ",
         "classes, but ", flags.data, " has only \"", classes[0], "\"");
  }
  if (!test.empty()) {
    return {take(Share::kAll, training, classes),
            take(Share::kAll, test, classes)};
  }
  return {take(Share::kNotHeldOut, training, classes),
          take(Share::kHeldOut, training, classes)};
}

}  // namespace

Pictures open_pictures(const TrainingFlags& flags) {
  if (!is_picture_folder(flags.data)) {
    return Pictures(load_fashion_mnist(Split::kTrain, flags.data));
  }
  const Folders folders =
      read_folders(flags.data, {.out = flags.out, .needs_classes = false})
          .training;
  return take(Share::kAll, folders, classes_of(folders));
}

LabelledPictures open_labelled_pictures(const TrainingFlags& flags) {
  LabelledPictures pictures =
      is_picture_folder(flags.data)
          ? open_folder(flags)
          : LabelledPictures{
                Pictures(load_fashion_mnist(Split::kTrain, flags.data)),
                Pictures(load_fashion_mnist(Split::kTest, flags.data))};
  if (!flags.resume.empty()) {
    check_classes(flags.resume, pictures.training.classes());
  }
  return pictures;
}

bool is_picture_folder(const std::string& data) {
  return !data.empty() && !has_idx_files(data);
}

Pictures::Pictures(const LabelledImages& stored)
    : classes_{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"},
      labels_(stored.labels),
      pixels_(stored.images) {}

Pictures::Pictures(Names classes, Names paths,
                   const std::vector<int64_t>& labels)
    : classes_(std::move(classes)),
      labels_(tensor(labels, {std::ssize(labels)})),
      paths_(std::move(paths)) {}

Tensor Pictures::image(int64_t index) const {
  return is_folder() ? load_image(paths_.at(index)) : pixels_[index];
}

Tensor Pictures::squares(int64_t side) const {
  if (!is_folder() && pixels_.size(-1) == side) {
    return pixels_;
  }
  std::cout << "Reading " << size() << " pictures at " << side << " by " << side
            << '\n';
  data::DataLoader loader(
      size(),
      [&](int64_t i) -> Tensors {
        return {data::center_crop(data::resize(image(i), side), side)};
      },
      {.batch_size = 16, .num_workers = reading_threads(), .seed = 0});
  const Tensor all =
      zeros({size(), is_folder() ? 3 : 1, side, side}, {DType::kUInt8});
  bool grey = true;
  for (int64_t done = 0; done < size();) {
    const Tensor batch = loader.next()[0];
    grey = grey && !(batch != batch.narrow(1, 0, 1)).amax().item<bool>();
    all.narrow(0, done, batch.size(0)).copy_(batch);
    done += batch.size(0);
  }
  return grey ? all.narrow(1, 0, 1).contiguous() : all;
}

}  // namespace tandem::demos
