#include "python/bindings/tensor_object.h"

#include <python3.11/structmember.h>

#include "autograd/tape/function_node.h"

namespace tandem::python {
namespace {

using internal::TensorAccess;

struct TensorObject {
  PyObject head;
  PyObject* dict;
  PyObject* weak_references;
  Tensor tensor;
};

PyTypeObject* base_type = nullptr;
PyTypeObject* result_type = nullptr;

TensorObject& fields(PyObject* object) {
  return *reinterpret_cast<TensorObject*>(object);
}

// Takes the tensor out of its object.
Tensor let_go(PyObject* self) {
  Tensor tensor = std::move(fields(self).tensor);
  if (const auto& impl = TensorAccess::pointer(tensor);
      impl != nullptr && impl->python_object == self) {
    impl->python_object = nullptr;
  }
  return tensor;
}

void hold(PyObject* self, const Tensor& tensor) {
  TensorAccess::pointer(tensor)->python_object = self;
  fields(self).tensor = tensor;
}

// A hook or a custom function may refer back to its tensor. The collector is
// shown those that nothing but this object keeps alive.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(fields(self).dict);
  const auto& impl = TensorAccess::pointer(fields(self).tensor);
  if (impl.use_count() != 1) {
    return 0;
  }
  const auto visit_hooks = [&](const std::shared_ptr<internal::Hooks>& hooks) {
    for (size_t i = 0; hooks.use_count() == 1 && i < hooks->size(); ++i) {
      if (const internal::Hook& hook = *(*hooks)[i]; !hook.removed) {
        Py_VISIT(hook.python_object);
      }
    }
    return 0;
  };
  if (const auto& node = impl->history.node; node.use_count() == 1) {
    const auto* custom = dynamic_cast<internal::FunctionNode*>(node.get());
    if (const auto* backward =
            custom ? custom->closure.target<PythonBackward>() : nullptr) {
      Py_VISIT(backward->function->get());
    }
    return visit_hooks(node->results[impl->history.index].hooks);
  }
  return visit_hooks(impl->hooks);
}

int clear(PyObject* self) {
  // Gradients of gradients go one by one, as there may be any number of them.
  for (Tensor last = let_go(self);
       TensorAccess::pointer(last).use_count() == 1;) {
    last = std::exchange(TensorAccess::pointer(last)->grad, Tensor());
  }
  Py_CLEAR(fields(self).dict);
  return 0;
}

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  if (fields(self).weak_references != nullptr) {
    PyObject_ClearWeakRefs(self);
  }
  clear(self);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

PyTypeObject* as_subclass(const Object& type) {
  auto* subclass = reinterpret_cast<PyTypeObject*>(type.get());
  if (!PyType_Check(type.get()) || PyType_IsSubtype(subclass, base_type) == 0) {
    raise(PyExc_TypeError, type.str(), " is not a subclass of Tensor");
  }
  return subclass;
}

Object new_object(const Tensor& tensor, PyTypeObject* type) {
  // Its memory is zeros, which is an undefined Tensor.
  Object object = Object::own(PyType_GenericAlloc(type, 0));
  hold(object.get(), tensor);
  return object;
}

}  // namespace

Object make_tensor_base() {
  static PyMemberDef members[] = {
      {"__dictoffset__", T_PYSSIZET, offsetof(TensorObject, dict), READONLY},
      {"__weaklistoffset__", T_PYSSIZET,
       offsetof(TensorObject, weak_references), READONLY},
      {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict}, {}};
  PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
                         {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                         {Py_tp_clear, reinterpret_cast<void*>(clear)},
                         {Py_tp_members, members},
                         {Py_tp_getset, properties},
                         {}};
  PyType_Spec spec{"tandem._C.TensorBase", sizeof(TensorObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE |
                       Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots};
  Object type = Object::own(PyType_FromSpec(&spec));
  base_type = reinterpret_cast<PyTypeObject*>(Py_NewRef(type.get()));
  result_type = base_type;
  return type;
}

void set_tensor_class(const Object& type) {
  result_type = as_subclass(type);
  Py_INCREF(type.get());
}

const Tensor* tensor_in(PyObject* object) {
  return Py_TYPE(object) == result_type ||
                 (object != Py_None && PyObject_TypeCheck(object, base_type))
             ? &fields(object).tensor
             : nullptr;
}

Object object_for(const Tensor& tensor) {
  if (!tensor.defined()) {
    return {};
  }
  auto* known =
      static_cast<PyObject*>(TensorAccess::pointer(tensor)->python_object);
  // One that is being deleted can still run code, as through a weak reference.
  return known != nullptr && Py_REFCNT(known) > 0
             ? Object::borrow(known)
             : new_object(tensor, result_type);
}

Object object_for(const Tensor& tensor, const Object& type) {
  return new_object(tensor, as_subclass(type));
}

void rebind(const Tensor& tensor, const Tensor& other) {
  const Object object = object_for(tensor);
  let_go(object.get());
  hold(object.get(), other);
}

}  // namespace tandem::python
