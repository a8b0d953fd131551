// Writes logs for TensorBoard.
//
//   SummaryWriter writer("runs/first");
//   writer.add_scalar("loss", loss, step);
//
// and then `tensorboard --logdir runs`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "autograd/tensor.h"

namespace tandem {

namespace internal {
class EventFile;
}  // namespace internal

struct SummaryWriterOptions {
  // For a resumed run: the first step that it will log. TensorBoard hides what
  // earlier runs logged in this folder from that step on.
  std::optional<int64_t> purge_step;
};

struct AddImageOptions {
  // The order of the dimensions: "CHW" by default, and "NCHW" for add_images.
  // Any order of those letters will do, and N and C may be left out.
  std::string dataformats;
};

struct AddHistogramOptions {
  int64_t bins = 64;  // Of equal width, and at most 65,536.
};

struct AddAudioOptions {
  int64_t sample_rate = 44100;
};

// Each call appends to the file before it returns, so a killed program loses
// nothing that it logged. Threads may share a writer. Tags and text are UTF-8.
//
// Tensors may be on any device. They are read at once, which inside a compiled
// call is a graph break.
class SummaryWriter {
 public:
  // Creates the folder if need be, and a new file in it.
  explicit SummaryWriter(const std::string& log_dir,
                         SummaryWriterOptions options = {});
  SummaryWriter(SummaryWriter&& other) noexcept;
  SummaryWriter& operator=(SummaryWriter&& other) noexcept;
  ~SummaryWriter();

  // A number, or a tensor of one element. It is stored as float32.
  void add_scalar(const std::string& tag, const TensorOrScalar& value,
                  int64_t step = 0);

  // Grey or RGB, and then perhaps alpha: uint8, or else from 0 to 1, and
  // clamped to that. A batch is laid out in rows of 8.
  void add_image(const std::string& tag, const Tensor& image, int64_t step = 0,
                 const AddImageOptions& options = {});
  void add_images(const std::string& tag, const Tensor& images,
                  int64_t step = 0, const AddImageOptions& options = {});

  // Values that are not finite are left out, with a warning.
  void add_histogram(const std::string& tag, const Tensor& values,
                     int64_t step = 0, AddHistogramOptions options = {});

  // TensorBoard shows it as Markdown.
  void add_text(const std::string& tag, const std::string& text,
                int64_t step = 0);

  // [L], [1, L] or [L, 1], from -1 to 1, and clamped to that.
  void add_audio(const std::string& tag, const Tensor& sound, int64_t step = 0,
                 AddAudioOptions options = {});

  // Waits until the disk has the log, so that it also survives a power cut.
  void flush();
  // Flushes. Adding anything afterwards is an Error.
  void close();

 private:
  internal::EventFile& file(const char* op) const;

  std::unique_ptr<internal::EventFile> file_;
};

}  // namespace tandem
