// What flows along an edge while a graph runs, and the ways in which a run ends without an answer.
#ifndef GRAPNEL_HOST_INTERPRETER_VALUE_H_
#define GRAPNEL_HOST_INTERPRETER_VALUE_H_

#include <functional>

#include "host/values/status.h"
#include "host/values/tensor_proto.h"

namespace grapnel::host {

// An Error says that TensorFlow would fail too. These three say nothing of what it would do.

// No input would get further: an op has no evaluator, or TensorFlow's result is not defined.
template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(Concat(parts...));
}
// Other inputs might get further.
template <typename... Parts>
absl::Status Declined(const Parts&... parts) {
  return absl::OutOfRangeError(Concat(parts...));
}
template <typename... Parts>
absl::Status PastLimit(const Parts&... parts) {
  return absl::ResourceExhaustedError(Concat(parts...));
}

inline bool IsUndecided(const absl::Status& status) {
  return absl::IsUnimplemented(status) || absl::IsOutOfRange(status) ||
         absl::IsResourceExhausted(status);
}

// What a resource, a variant or a reference stands for.
struct Object {
  virtual ~Object() = default;

  // Not OK if an op that should have made or changed it could not be run. Passing it on is free.
  absl::Status unknown;
};

// The memory of a reference variable. A tensor that was read from it is no copy.
struct VariableBuffer {
  bool is_overwritten = false;
};

// With neither a tensor nor an object it is dead: it lies in a branch that was not taken.
struct Value {
  static Value Unknown(absl::Status why) {
    auto object = std::make_shared<Object>();
    object->unknown = std::move(why);
    return {nullptr, std::move(object)};
  }

  bool is_dead() const { return !tensor && !object; }
  template <typename Kind>
  Kind* As() const {
    return dynamic_cast<Kind*>(object.get());
  }

  TensorPtr tensor;
  std::shared_ptr<Object> object;
  // Set if TensorFlow may hold the tensor there.
  std::shared_ptr<const VariableBuffer> buffer;
};

struct Variable : Object {
  // Null until it is assigned.
  TensorPtr tensor;
  bool was_written = false;
  // Of a reference variable that has been read since it was last written.
  std::shared_ptr<VariableBuffer> buffer;
  // For one that is made up, in place of `tensor`: only its first read says of what type it is.
  std::function<TensorPtr(DType)> make_tensor;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_VALUE_H_
