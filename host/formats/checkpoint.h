// TensorFlow's checkpoint: PREFIX.index, a LevelDB table of entries that point into PREFIX.data-*.
#ifndef GRAPNEL_HOST_FORMATS_CHECKPOINT_H_
#define GRAPNEL_HOST_FORMATS_CHECKPOINT_H_

#include <map>

#include "host/formats/files.h"
#include "host/graph/model.h"
#include "host/values/tensor_proto.h"

namespace grapnel::host {

struct CheckpointEntry {
  DType type = GRAPNEL_DT_INVALID;
  PartialShape shape;
  int32_t shard = 0;
  int64_t offset = 0;
  int64_t size = 0;
  uint32_t masked_crc = 0;
  // Saved in slices, which lie under keys of their own.
  bool is_partitioned = false;
};

// No file is opened until something is asked of it.
class CheckpointFiles : public Checkpoint {
 public:
  explicit CheckpointFiles(Path prefix) : prefix_(std::move(prefix)) {}

  absl::StatusOr<std::optional<int64_t>> SizeOf(std::string_view key) override;
  absl::StatusOr<TensorPtr> Read(std::string_view key) override;

  using Entries = std::map<std::string, CheckpointEntry, std::less<>>;
  absl::StatusOr<const Entries*> Index();

 private:
  Path prefix_;
  std::optional<Entries> entries_;
  int32_t shard_count_ = 0;
  std::map<int32_t, Bytes> shards_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_CHECKPOINT_H_
