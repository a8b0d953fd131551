// The checkpoint in --out. It is saved so that the last good one is never lost.
#pragma once

#include <string>

namespace tandem::demos {

class CheckpointFile {
 public:
  explicit CheckpointFile(const std::string& folder);
  CheckpointFile(const CheckpointFile&) = delete;
  CheckpointFile& operator=(const CheckpointFile&) = delete;
  ~CheckpointFile() { forget_previous(); }

  const std::string& path() const { return path_; }

  // Gives it a second name, such as checkpoint.1.safetensors, that nothing ever
  // replaces.
  void keep_for_good() const;

  // Weights can be finite and yet so large that the next loss is not. So the
  // file that a save replaces is held until another step has gone well.
  void hold_previous();
  void forget_previous();
  void restore_previous();  // If one is held.

 private:
  std::string folder_, path_, previous_;
  bool holds_previous_ = false;
};

}  // namespace tandem::demos
