#include "nn/export/summary_writer.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <new>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "autograd/factories.h"
#include "autograd/ops.h"
#include "autograd/tape/tensor_impl.h"
#include "events.pb.h"
#include "nn/export/event_file.h"
#include "nn/io/images/codecs.h"
#include "tensor/core/out_of_memory.h"
#include "tensor/fail.h"
#include "tensor/warnings.h"
#include "utf8_validity.h"

namespace tandem {
namespace {

namespace events = internal::events;
using internal::array_of;
using internal::EventFile;
using internal::fail;
using internal::fail_out_of_host_memory;

constexpr int64_t kImagesPerRow = 8;
constexpr int64_t kMaxChannels = 4;  // The last of 2 or of 4 is alpha.
constexpr int64_t kMaxBins = 1 << 16;

void check_utf8(const char* op, const char* what, std::string_view text) {
  if (const size_t valid = utf8_range::SpanStructurallyValid(text);
      valid < text.size()) {
    fail(op, ": the ", what, " is not UTF-8, at byte ", valid);
  }
}

void append(EventFile& file, const char* op, int64_t step,
            events::Event& event) {
  event.set_wall_time(static_cast<double>(absl::GetCurrentTimeNanos()) / 1e9);
  event.set_step(step);
  if (const size_t size = event.ByteSizeLong(); size > INT_MAX) {
    fail(op, ": an event may take 2 GiB, but this takes ", size, " bytes");
  }
  file.append(op, event.SerializeAsString());
}

void append(EventFile& file, const char* op, const std::string& tag,
            int64_t step, events::Value value) {
  check_utf8(op, "tag", tag);
  if (tag.empty()) {
    fail(op, ": the tag is empty");
  }
  value.set_tag(tag);
  events::Event event;
  *event.mutable_summary()->mutable_value() = std::move(value);
  append(file, op, step, event);
}

// `x` as [N, H, W, C]. `asked` names its dimensions, which may lack N and C.
Tensor as_batch(const char* op, Tensor x, const std::string& asked) {
  constexpr std::string_view kWanted = "NHWC";
  const Shape shape = array_of(x, op).shape();
  std::string given = absl::AsciiStrToUpper(asked);
  for (const char optional : {'N', 'C'}) {
    if (given.find(optional) == std::string::npos) {
      given += optional;
      x = x.unsqueeze(-1);
    }
  }
  if (!std::ranges::is_permutation(given, kWanted)) {
    fail(op, ": dataformats is '", asked,
         "', but must be an order of NCHW, with or without N and C");
  }
  if (x.dim() != std::ssize(given) || x.numel() == 0 ||
      x.size(given.find('C')) > kMaxChannels) {
    fail(op, ": expected ", asked, " with pixels of 1 to ", kMaxChannels,
         " channels, but the shape is ", shape, "; see dataformats");
  }
  Dims order;
  for (const char letter : kWanted) {
    order.push_back(static_cast<int64_t>(given.find(letter)));
  }
  return x.detach().permute(order);
}

Tensor as_bytes(const Tensor& pixels) {
  return pixels.dtype() == DType::kUInt8
             ? pixels
             : (pixels.to(DType::kFloat32).nan_to_num().clamp(0, 1) * 255)
                   .to(DType::kUInt8);
}

// [N, H, W, C] as one [H, W, C].
Tensor tiled(const Tensor& batch) {
  const auto [count, height, width, channels] = batch.sizes<4>();
  const int64_t columns = std::min(count, kImagesPerRow);
  const int64_t rows = (count + columns - 1) / columns;
  return cat({batch, batch.new_zeros(
                         {rows * columns - count, height, width, channels})})
      .unflatten(0, {rows, columns})
      .transpose(1, 2)
      .reshape({rows * height, columns * width, channels});
}

events::Value image_value(const char* op, const Tensor& images,
                          const std::string& order) {
  const Tensor bytes = tiled(as_bytes(as_batch(op, images, order)));
  const auto [height, width, channels] = bytes.sizes<3>();
  events::Value value;
  events::Image& image = *value.mutable_image();
  image.set_png(internal::encode_png(
      {height, width, channels, bytes.to_vector<uint8_t>()}));
  image.set_height(height);
  image.set_width(width);
  image.set_channels(channels);
  return value;
}

events::Histogram histogram_of(const std::vector<double>& values,
                               int64_t bins) {
  const auto [min, max] = std::ranges::minmax(values);
  const double half_range = max / 2 - min / 2;  // Halved, it cannot overflow.
  bins = half_range > 0 ? bins : 1;
  std::vector<double> counts(bins);
  double sum = 0, squares = 0;
  for (const double x : values) {
    const double place = bins > 1 ? (x / 2 - min / 2) / half_range * bins : 0;
    ++counts[std::min(static_cast<int64_t>(place), bins - 1)];
    sum += x;
    squares += x * x;
  }
  events::Histogram histogram;
  histogram.set_min(min);
  histogram.set_max(max);
  histogram.set_count(values.size());
  histogram.set_sum(sum);
  histogram.set_sum_of_squares(squares);
  for (int64_t i = 0; i < bins; ++i) {
    histogram.add_right_edges(std::lerp(min, max, (i + 1.0) / bins));
    histogram.add_counts(counts[i]);
  }
  return histogram;
}

// Mono, in 16 bits.
std::string encode_wav(const std::vector<int32_t>& samples, uint32_t rate) {
  std::string wav;
  const auto put = [&](uint64_t number, size_t bytes) {
    wav.append(reinterpret_cast<const char*>(&number), bytes);
  };
  wav += "RIFF";
  put(36 + 2 * samples.size(), 4);
  wav += "WAVEfmt ";
  put(16, 4);  // The length of the next six fields.
  put(1, 2);   // PCM.
  put(1, 2);   // Channels.
  put(rate, 4);
  put(2 * rate, 4);  // Bytes in a second,
  put(2, 2);         // and in a sample.
  put(16, 2);        // Bits in a sample.
  wav += "data";
  put(2 * samples.size(), 4);
  for (const int32_t sample : samples) {
    put(sample, 2);
  }
  return wav;
}

}  // namespace

SummaryWriter::SummaryWriter(const std::string& log_dir,
                             SummaryWriterOptions options) try
    : file_(std::make_unique<EventFile>(log_dir)) {
  constexpr const char* kName = "SummaryWriter";
  events::Event version;
  version.set_file_version("brain.Event:2");
  append(*file_, kName, 0, version);
  if (options.purge_step) {
    // TensorBoard takes a folder's first start for the beginning of the run,
    // and purges only at a later one.
    events::Event start;
    start.mutable_session()->set_status(events::Session::START);
    append(*file_, kName, *options.purge_step, start);
    append(*file_, kName, *options.purge_step, start);
  }
} catch (const std::bad_alloc&) {
  fail_out_of_host_memory("SummaryWriter");
}

SummaryWriter::SummaryWriter(SummaryWriter&& other) noexcept = default;
SummaryWriter& SummaryWriter::operator=(SummaryWriter&& other) noexcept =
    default;
SummaryWriter::~SummaryWriter() = default;

EventFile& SummaryWriter::file(const char* op) const {
  if (file_ == nullptr) {
    fail(op, ": this SummaryWriter has been moved from");
  }
  return *file_;
}

void SummaryWriter::add_scalar(const std::string& tag,
                               const TensorOrScalar& value, int64_t step) try {
  constexpr const char* kName = "add_scalar";
  if (value.is_tensor() && array_of(value.tensor(), kName).numel() != 1) {
    fail(kName, ": '", tag, "' needs one number, but the shape is ",
         value.tensor().shape());
  }
  events::Value scalar;
  scalar.set_scalar(value.is_tensor() ? value.tensor().item<float>()
                                      : value.scalar().to<float>());
  append(file(kName), kName, tag, step, std::move(scalar));
} catch (const std::bad_alloc&) {
  fail_out_of_host_memory("add_scalar");
}

void SummaryWriter::add_image(const std::string& tag, const Tensor& image,
                              int64_t step,
                              const AddImageOptions& options) try {
  constexpr const char* kName = "add_image";
  const std::string& order = options.dataformats;
  append(file(kName), kName, tag, step,
         image_value(kName, image, order.empty() ? "CHW" : order));
} catch (const std::bad_alloc&) {
  fail_out_of_host_memory("add_image");
}

void SummaryWriter::add_images(const std::string& tag, const Tensor& images,
                               int64_t step,
                               const AddImageOptions& options) try {
  constexpr const char* kName = "add_images";
  const std::string& order = options.dataformats;
  append(file(kName), kName, tag, step,
         image_value(kName, images, order.empty() ? "NCHW" : order));
} catch (const std::bad_alloc&) {
  fail_out_of_host_memory("add_images");
}

void SummaryWriter::add_histogram(const std::string& tag, const Tensor& values,
                                  int64_t step,
                                  AddHistogramOptions options) try {
  constexpr const char* kName = "add_histogram";
  if (options.bins < 1 || options.bins > kMaxBins) {
    fail(kName, ": bins must be from 1 to ", kMaxBins, ", but is ",
         options.bins);
  }
  if (array_of(values, kName).numel() == 0) {
    fail(kName, ": '", tag, "' has no values; its shape is ", values.shape());
  }
  EventFile& out = file(kName);
  std::vector<double> finite = values.to_vector<double>();
  if (const size_t count =
          std::erase_if(finite, [](double x) { return !std::isfinite(x); });
      count > 0) {
    internal::warn(
        "add_histogram: not finite",
        internal::concat(kName, ": ", count, " of the ", values.numel(),
                         " values of '", tag, "' at step ", step,
                         " are not finite, and are left out"));
  }
  if (!finite.empty()) {
    events::Value value;
    *value.mutable_histogram() = histogram_of(finite, options.bins);
    append(out, kName, tag, step, std::move(value));
  }
} catch (const std::bad_alloc&) {
  fail_out_of_host_memory("add_histogram");
}

void SummaryWriter::add_text(const std::string& tag, const std::string& text,
                             int64_t step) try {
  constexpr const char* kName = "add_text";
  check_utf8(kName, "text", text);
  events::Value value;
  value.mutable_metadata()->mutable_plugin()->set_name("text");
  value.mutable_text()->set_type(events::Text::STRING);
  value.mutable_text()->set_text(text);
  // As in PyTorch, the suffix keeps it apart from a curve of the same tag.
  append(file(kName), kName, tag.empty() ? tag : tag + "/text_summary", step,
         std::move(value));
} catch (const std::bad_alloc&) {
  fail_out_of_host_memory("add_text");
}

void SummaryWriter::add_audio(const std::string& tag, const Tensor& sound,
                              int64_t step, AddAudioOptions options) try {
  constexpr const char* kName = "add_audio";
  const Shape& shape = array_of(sound, kName).shape();
  if (std::ranges::count(shape, sound.numel()) == 0) {
    fail(kName, ": expected one channel, as [L], [1, L] or [L, 1], but got ",
         shape);
  }
  if (options.sample_rate < 1 || options.sample_rate > INT_MAX) {
    fail(kName, ": sample_rate must be from 1 to ", INT_MAX, ", but is ",
         options.sample_rate);
  }
  const Tensor levels =
      sound.detach().to(DType::kFloat32).nan_to_num().clamp(-1, 1) * INT16_MAX;
  events::Value value;
  events::Audio& audio = *value.mutable_audio();
  audio.set_sample_rate(options.sample_rate);
  audio.set_channels(1);
  audio.set_frames(sound.numel());
  audio.set_encoded(
      encode_wav(levels.to_vector<int32_t>(), options.sample_rate));
  audio.set_content_type("audio/wav");
  append(file(kName), kName, tag, step, std::move(value));
} catch (const std::bad_alloc&) {
  fail_out_of_host_memory("add_audio");
}

void SummaryWriter::flush() {
  internal::using_host_memory("flush", [&] { file("flush").flush(); });
}

void SummaryWriter::close() {
  internal::using_host_memory("close", [&] { file("close").close(); });
}

}  // namespace tandem
