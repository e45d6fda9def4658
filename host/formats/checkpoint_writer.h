// Writing a checkpoint of version 2, in one shard.
#ifndef GRAPNEL_HOST_FORMATS_CHECKPOINT_WRITER_H_
#define GRAPNEL_HOST_FORMATS_CHECKPOINT_WRITER_H_

#include "host/formats/checkpoint.h"

namespace grapnel::host {

// By key, a tensor that holds every element, or null for what the original has.
using CheckpointContents = std::map<std::string, TensorPtr, std::less<>>;

// The folder of `prefix` must exist. What comes from `original` passes through little memory.
absl::Status WriteCheckpoint(CheckpointFiles& original, const CheckpointContents& contents,
                             const Path& prefix);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_CHECKPOINT_WRITER_H_
