// NumPy's .npz: a zip archive of .npy files, one for each array.
#ifndef GRAPNEL_HOST_INTERPRETER_NPZ_H_
#define GRAPNEL_HOST_INTERPRETER_NPZ_H_

#include "host/formats/files.h"
#include "host/values/tensor.h"

namespace grapnel::host {

struct NamedTensor {
  std::string name;
  TensorPtr tensor;
};
using NamedTensors = std::vector<NamedTensor>;

// Strings are NumPy's `S` type.
absl::StatusOr<TensorPtr> DecodeNpy(std::string_view file, int64_t max_strings = INT64_MAX);
// A quantized type becomes the integer that holds it, and bfloat16 becomes float32.
absl::StatusOr<std::string> EncodeNpy(TensorPtr tensor, int64_t max_bytes = kMaxMessageBytes);

// Errors name the array.
absl::StatusOr<NamedTensors> DecodeNpz(std::string_view archive);
absl::StatusOr<std::string> EncodeNpz(const NamedTensors& arrays);

// Errors name the file too.
absl::StatusOr<NamedTensors> ReadNpz(const Path& path);

// An array that was read, as the type that EncodeNpz would have written that way. Else null.
TensorPtr FromNumPyType(const TensorPtr& array, DType type);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_NPZ_H_
