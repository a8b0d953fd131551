// The Python object that holds a Tensor.
#pragma once

#include "autograd/function.h"
#include "python/bindings/object.h"

namespace tandem::python {

// Makes the type `TensorBase`. Python derives `Tensor` from it, and then names
// that here as the class of every result.
Object make_tensor_base();
void set_tensor_class(const Object& type);

const Tensor* tensor_in(PyObject* object);  // Null for any other object.

// While an object stands for a tensor, it is the only one: `p.grad is p.grad`.
Object object_for(const Tensor& tensor);

// A new object of a subclass, for a tensor that has no object yet.
Object object_for(const Tensor& tensor, const Object& type);

// Makes the object that stands for `tensor` stand for `other` instead.
void rebind(const Tensor& tensor, const Tensor& other);

// The backward of a custom function, in a form that the garbage collector finds
// on the tape.
struct PythonBackward {
  Tensors operator()(const FunctionContext& context,
                     const Tensors& gradients) const;

  SharedObject function;
  std::shared_ptr<size_t> saved_count;  // The forward sets it.
};

}  // namespace tandem::python
