// Files, logs and pictures, for serialization, utils, onnx and vision.
#include "nn/io/file/atomic_file.h"
#include "python/bindings/table.h"
#include "tandem.h"

namespace tandem::python {
namespace {

// The exporter passes over the sizes at which `f` throws a std::exception, and
// may quote one. An interrupt has to get past that.
void export_function(const std::function<Tensors(Tensors)>& f,
                     const Tensors& inputs, const std::string& path,
                     const OnnxOptions& options) {
  struct Passing {
    PythonError error;
  };
  bool is_first = true;
  const auto call = [&](const Tensors& given) {
    const bool is_example = std::exchange(is_first, false);
    try {
      return f(given);
    } catch (const PythonError& error) {
      const Object& raised = error.exception();
      if (is_example ||
          PyErr_GivenExceptionMatches(raised.get(), PyExc_Exception) == 0) {
        throw Passing{error};
      }
      throw Error(raised.str());
    }
  };
  try {
    internal::export_onnx(call, nullptr, inputs, path, options);
  } catch (const Passing& passing) {
    throw passing.error;
  }
}

const Rows kFilesAndPictures(kPrivate, [](Table& t) {
  using S = const std::string&;
  using Names = const std::vector<std::string>&;
  using File = const Boxed<internal::AtomicFile>&;
  using Log = const Boxed<SummaryWriter>&;
  t("_load_idx(path)", load_idx);
  t("_open_atomic(path)",
    [](S path) { return box<internal::AtomicFile>("save", path); });
  t("_write_atomic(file, data)", [](File file, const Object& data) {
    const Py_ssize_t size = check(PyBytes_Size(data.get()));
    file->write(std::string_view(PyBytes_AsString(data.get()), size));
    return int64_t{size};
  });
  t("_commit_atomic(file)", [](File file) { file->commit(); });
  t("_export_onnx(call, inputs, path, input_names, output_names, axes)",
    [](const std::function<Tensors(Tensors)>& f, const Tensors& inputs, S path,
       Names in, Names out,
       const std::vector<std::tuple<std::string, int64_t, std::string>>& axes) {
      OnnxOptions options{in, out, /*dynamic_batch=*/false};
      for (const auto& [port, dim, name] : axes) {
        options.dynamic_axes[port][dim] = name;
      }
      export_function(f, inputs, path, options);
    });
  t("_open_log(folder, purge_step)", [](S folder, std::optional<int64_t> step) {
    return box<SummaryWriter>(folder, SummaryWriterOptions{step});
  });
  t("_flush_log(log)", [](Log log) { log->flush(); });
  t("_add_scalar(log, tag, x, step)",
    [](Log log, S tag, T x, int64_t i) { log->add_scalar(tag, x, i); });
  t("_add_text(log, tag, x, step)",
    [](Log log, S tag, S x, int64_t i) { log->add_text(tag, x, i); });
  t("_add_histogram(log, tag, x, step, bins=64)",
    [](Log log, S tag, T x, int64_t i, int64_t bins) {
      log->add_histogram(tag, x, i, {bins});
    });
  t("_add_audio(log, tag, x, step, sample_rate=44100)",
    [](Log log, S tag, T x, int64_t i, int64_t rate) {
      log->add_audio(tag, x, i, {rate});
    });
  t("_add_image(log, tag, x, step, dataformats)",
    [](Log log, S tag, T x, int64_t i, S order) {
      log->add_images(tag, x, i, {order});
    });

  using Bounds = std::pair<double, double>;
  t("_normalize_image(img, mean, std)", data::normalize);
  t("_rgb_to_grayscale(img, num_output_channels)", data::rgb_to_grayscale);
  t("_resize_image(img, size, cubic)", [](T x, Size2d size, bool cubic) {
    return data::resize(x, size, {data::InterpolationMode(cubic ? 1 : 0)});
  });
  t("_random_resized_crop(img, size, scale, ratio)",
    [](T x, Size2d size, Bounds scale, Bounds ratio) {
      return data::random_resized_crop(x, size, {scale, ratio});
    });
  t("_color_jitter(img, brightness, contrast, saturation, hue)",
    [](T x, double b, double c, double s, double h) {
      return data::color_jitter(x, {b, c, s, h});
    });
  t("_make_grid(tensor, nrow=8, padding=2, normalize=False, value_range=None, "
    "scale_each=False, pad_value=0.0)",
    [](T x, int64_t nrow, int64_t padding, bool normalize,
       const std::optional<std::vector<double>>& range, bool each, double pad) {
      return make_grid(x, {nrow, padding, normalize,
                           range.value_or(std::vector<double>()), each, pad});
    });
});

}  // namespace
}  // namespace tandem::python
