// Interpolation and padding, as gathers of whole lines. The graph computes the
// places that tensor/ir/resampling.cc tabulates, so the sizes may be free.
#include "nn/export/onnx/steps.h"

namespace tandem::internal::onnx {
namespace {

class Lines {
 public:
  Lines(OnnxGraph& graph, int64_t dim, const ResampledAxis& axis)
      : graph_(graph),
        dim_(dim),
        axis_(axis),
        places_(graph.range(axis.to)),
        last_(whole(axis.from - 1)) {}

  OnnxValue copied(const OnnxValue& x, Resampling mode) {
    const OnnxValue i = op("Sub", {places_, whole(axis_.before)});
    switch (mode) {
      case Resampling::kReflect:
        return gather(
            x, op("Min",
                  {op("Abs", {i}), op("Sub", {op("Add", {last_, last_}), i})}));
      case Resampling::kReplicate:
        return gather(x, op("Min", {op("Max", {i, whole(0)}), last_}));
      case Resampling::kCircular: {
        const int64_t first = std::max<int64_t>(-axis_.before, 0);
        const int64_t kept =
            std::min(axis_.from, axis_.to - axis_.before) - first;
        return gather(
            x, op("Add", {whole(first), op("Mod", {op("Sub", {i, whole(first)}),
                                                   whole(kept)})}));
      }
      default:
        return gather(
            x,
            line_at(op("Mul", {graph_.cast(i, DType::kFloat32),
                               graph_.scalar(axis_.step, DType::kFloat32)})));
    }
  }

  OnnxValue blended(const OnnxValue& x, bool aligns_corners) {
    const OnnxValue place =
        aligns_corners
            ? op("Div", {real(op("Mul", {places_, last_})),
                         real(op("Max", {whole(axis_.to - 1), whole(1)}))})
            : op("Max",
                 {op("Sub", {op("Mul", {op("Add", {real(places_), real(0.5)}),
                                        real(axis_.step)}),
                             real(0.5)}),
                  real(0)});
    const OnnxValue line = line_at(place);
    Shape along = Shape::filled(x.shape.size() - dim_, 1);
    along[0] = axis_.to;
    const OnnxValue weights = graph_.reshape(
        graph_.cast(op("Sub", {place, real(line)}), x.dtype), along);
    const OnnxValue lower = gather(x, line);
    const OnnxValue upper =
        gather(x, op("Min", {op("Add", {line, whole(1)}), last_}));
    return op("Add", {lower, op("Mul", {op("Sub", {upper, lower}), weights})});
  }

 private:
  OnnxValue op(const char* type, const std::vector<OnnxValue>& in) {
    return graph_.map(type, in);
  }
  OnnxValue whole(int64_t number) {
    return graph_.scalar(number, DType::kInt64);
  }
  OnnxValue real(double number) {
    return graph_.scalar(number, DType::kFloat64);
  }
  OnnxValue real(const OnnxValue& x) { return graph_.cast(x, DType::kFloat64); }
  OnnxValue line_at(const OnnxValue& place) {
    return op("Min", {graph_.cast(place, DType::kInt64), last_});
  }

  OnnxValue gather(const OnnxValue& x, const OnnxValue& lines) {
    Shape shape = x.shape;
    shape[dim_] = axis_.to;
    return graph_.add("Gather", {x, lines}, x.dtype, shape, {{"axis", dim_}});
  }

  OnnxGraph& graph_;
  int64_t dim_;
  ResampledAxis axis_;
  OnnxValue places_, last_;
};

}  // namespace

OnnxValue add_resampling(OnnxValue planes, const ResampleAttributes& attributes,
                         OnnxGraph& graph) {
  const Resampling mode = attributes.mode;
  for (const int64_t dim : {2, 1}) {
    const ResampledAxis& axis = dim == 2 ? attributes.width : attributes.height;
    if (axis.from == 1 && axis.to == 1 && axis.before == 0 && axis.step == 0) {
      continue;  // Only one dimension is resampled.
    }
    Lines lines(graph, dim, axis);
    planes = mode == Resampling::kLinear || mode == Resampling::kLinearAligned
                 ? lines.blended(planes, mode == Resampling::kLinearAligned)
                 : lines.copied(planes, mode);
  }
  return planes;
}

}  // namespace tandem::internal::onnx
