#include "tensor/cpu/onednn.h"

#include <optional>
#include <unordered_map>

#include "absl/base/no_destructor.h"
#include "tensor/cpu/host_memory.h"

namespace tandem::internal::cpu {

const dnnl::engine& engine() {
  static const absl::NoDestructor<dnnl::engine> instance(
      dnnl::engine::kind::cpu, 0);
  return *instance;
}

dnnl::memory::desc describe(const Layout& layout) {
  return {{layout.shape.begin(), layout.shape.end()},
          dnnl::memory::data_type::f32,
          dnnl::memory::dims(layout.strides.begin(), layout.strides.end())};
}

dnnl::primitive_attr primitive_attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

Primitive::Primitive(const dnnl::primitive_desc_base& description)
    : description_(description), primitive_(description.get()) {}

void Primitive::run(std::initializer_list<Argument> arguments) const {
  thread_local const dnnl::stream stream(engine());
  std::unordered_map<int, dnnl::memory> memories;
  const auto bind = [&](int name, const void* data) {
    memories.try_emplace(name,
                         description_.query_md(dnnl::query::exec_arg_md, name),
                         engine(), const_cast<void*>(data));
  };
  for (const Argument& argument : arguments) {
    bind(argument.name, argument.data);
  }
  std::optional<Buffer> workspace;
  if (const size_t bytes = description_.scratchpad_desc().get_size()) {
    bind(DNNL_ARG_SCRATCHPAD,
         workspace.emplace(host_allocator(), bytes).data());
  }
  translating_errors("execute", [&] { primitive_.execute(stream, memories); });
}

}  // namespace tandem::internal::cpu
