// compile(), for a Python function. Other threads run while its plans do.
#include "compiler/compile.h"

#include "python/bindings/table.h"

namespace tandem::python {
namespace {

class CompiledPython : public internal::CompiledBase {
 public:
  explicit CompiledPython(const CompileOptions& options)
      : CompiledBase(options) {}

  Object call(const Object& function, const Object& arguments,
              const Object& keywords) const {
    if (!PyTuple_Check(arguments.get()) || !PyDict_Check(keywords.get())) {
      raise(PyExc_TypeError, "a compiled call needs a tuple and a dict");
    }
    std::vector<const Tensor*> tensors(Py_SIZE(arguments.get()));
    for (Py_ssize_t i = 0; i < std::ssize(tensors); ++i) {
      tensors[i] = tensor_in(PyTuple_GetItem(arguments.get(), i));
    }
    Object result;
    const WithoutGil others_may_run;
    run(tensors, [&] {
      const WithGil gil;
      result = Object::own(
          PyObject_Call(function.get(), arguments.get(), keywords.get()));
    });
    return result;
  }
};

using Handle = const Boxed<CompiledPython>&;

const Rows kCompile(kPrivate, [](Table& t) {
  t("_compiler(enabled=True, max_plans=None, max_cache_bytes=None, "
    "patience=None, tuning=True)",
    [](bool enabled, std::optional<int64_t> plans, std::optional<int64_t> bytes,
       std::optional<int64_t> patience, bool tuning) {
      const CompileOptions usual;
      return box<CompiledPython>(
          CompileOptions{enabled, plans.value_or(usual.max_plans),
                         bytes.value_or(usual.max_cache_bytes),
                         patience.value_or(usual.patience), tuning});
    });
  t("_call_compiled(compiler, function, args, kwargs)",
    [](Handle compiled, const Object& function, const Object& arguments,
       const Object& keywords) {
      return compiled->call(function, arguments, keywords);
    });
  t("_explain(compiler)", [](Handle compiled) { return compiled->explain(); });
  t("_to_dot(compiler)", [](Handle compiled) { return compiled->to_dot(); });
  t("_stats(compiler)", [](Handle compiled) {
    const CompileStats s = compiled->stats();
    return std::vector{s.calls,           s.compilations, s.recorded_ops,
                       s.kernel_launches, s.graph_breaks, s.spliced_ops};
  });
});

}  // namespace
}  // namespace tandem::python
