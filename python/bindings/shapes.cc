// Views, and ops that move elements without computing.
#include "autograd/arranging.h"
#include "autograd/factories.h"
#include "autograd/ops.h"
#include "python/bindings/table.h"

namespace tandem::python {
namespace {

const Rows kViews(kBoth, [](Table& t) {
  t("reshape(input, *shape)", &Tensor::reshape);
  t("flatten(input, start_dim=0, end_dim=-1)", &Tensor::flatten);
  t("ravel(input)", [](T x) { return x.contiguous().view({-1}); });
  t("unflatten(input, dim, sizes)", &Tensor::unflatten);
  t("squeeze(input)", [](T x) { return x.squeeze(); });
  t("squeeze(input, dim)", [](T x, int64_t dim) { return x.squeeze(dim); });
  t("squeeze(input, *dim)",
    [](T x, const Shape& dims) { return squeeze_dims(x, dims); });
  t("unsqueeze(input, dim)", &Tensor::unsqueeze);
  t("broadcast_to(input, *size)", &Tensor::expand);
  t("permute(input, *dims)",
    [](T x, const Shape& dims) { return x.permute(dims); });
  t("transpose(input, dim0, dim1)", &Tensor::transpose);
  t("swapaxes(input, axis0, axis1)", &Tensor::transpose);
  t("swapdims(input, dim0, dim1)", &Tensor::transpose);
  t("t(input)", &Tensor::t);
  t("diagonal(input, offset=0, dim1=0, dim2=1)",
    [](T x, int64_t offset, int64_t dim1, int64_t dim2) {
      return x.diagonal({offset, dim1, dim2});
    });
  t("narrow(input, dim, start, length)", &Tensor::narrow);
  t("select(input, dim, index)", &Tensor::select);
  t("as_strided(input, size, stride, storage_offset=None)", as_strided);
  t("unbind(input, dim=0)", &Tensor::unbind);
  t("chunk(input, chunks, dim=0)", &Tensor::chunk);
  for (const std::string name : {"split_size", "split_size_or_sections"}) {
    t("split(input, " + name + ", dim=0)",
      [](T x, int64_t size, int64_t dim) { return x.split(size, dim); });
    t("split(input, " + name + ", dim=0)",
      [](T x, const std::vector<int64_t>& sizes, int64_t dim) {
        return x.split(sizes, dim);
      });
  }
  t("flip(input, *dims)", [](T x, const Shape& dims) {
    return dims.empty() ? x.clone() : x.flip(dims);
  });
  t("roll(input, shifts, dims=None)", &Tensor::roll);
  t("repeat_interleave(input, repeats, dim=None)", &Tensor::repeat_interleave);
  t.with_in_place("tril(input, diagonal=0)", &Tensor::tril);
  t.with_in_place("triu(input, diagonal=0)", &Tensor::triu);
});

const Rows kViewMethods(kMethod, [](Table& t) {
  t("view(self, *size)", &Tensor::view);
  t("view_as(self, other)", &Tensor::view_as);
  t("reshape_as(self, other)", &Tensor::reshape_as);
  t("expand(self, *size)", &Tensor::expand);
  t("expand_as(self, other)", &Tensor::expand_as);
  t("repeat(self, *repeats)", &Tensor::repeat);
  t("unfold(self, dimension, size, step)", &Tensor::unfold);
});

const Rows kTransposes(kProperty, [](Table& t) {
  t("T(self)", [](T x) {
    Dims reversed;
    for (int64_t dim = x.dim(); dim-- > 0;) {
      reversed.push_back(dim);
    }
    return x.permute(reversed);
  });
  t("mT(self)", [](T x) { return x.dim() == 0 ? x : x.transpose(-2, -1); });
});

const Rows kJoins(kFunction, [](Table& t) {
  for (const std::string name : {"cat", "concat", "concatenate"}) {
    t(name + "(tensors, dim=0)", cat);
  }
  t("stack(tensors, dim=0)", stack);
});

const Rows kGrids(kPrivate, [](Table& t) {
  t("_broadcast_shapes(a, b)", [](const Shape& a, const Shape& b) {
    return internal::broadcast_shapes("broadcast_shapes", a, b);
  });
  t("_meshgrid(tensors, indexing)",
    [](const Tensors& all, const std::string& order) {
      return meshgrid(
          all,
          {choice<Indexing>("indexing", order,
                            {{"ij", Indexing::kIJ}, {"xy", Indexing::kXY}})});
    });
});

}  // namespace
}  // namespace tandem::python
