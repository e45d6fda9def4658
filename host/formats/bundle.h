// How a tensor lies in a shard of a tensor bundle, which is TensorFlow's V2 checkpoint.
#ifndef GRAPNEL_HOST_FORMATS_BUNDLE_H_
#define GRAPNEL_HOST_FORMATS_BUNDLE_H_

#include "host/formats/files.h"
#include "host/values/tensor.h"

namespace grapnel::host {

struct BundledTensor {
  Bytes bytes;
  // CRC-32C, masked as LevelDB and TensorFlow store it.
  uint32_t checksum = 0;
};

// `tensor` must hold every element.
BundledTensor Bundle(const TensorPtr& tensor);
// Null if the bytes do not match the shape or the checksum. Numbers are not copied.
TensorPtr Unbundle(DType type, const Dims& shape, const BundledTensor& bundled);

Path ShardPath(const Path& prefix, int32_t shard, int32_t shard_count);
inline Path IndexPath(const Path& prefix) { return prefix.string() + ".index"; }

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_BUNDLE_H_
