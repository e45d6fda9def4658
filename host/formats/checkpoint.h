// TensorFlow's checkpoints. One of version 2 is PREFIX.index, a table of entries that point into
// PREFIX.data-*. One of version 1 is a table that holds the values too, or several such shards.
#ifndef GRAPNEL_HOST_FORMATS_CHECKPOINT_H_
#define GRAPNEL_HOST_FORMATS_CHECKPOINT_H_

#include <map>

#include "host/formats/bundle.h"
#include "host/formats/sorted_table.h"
#include "host/formats/tensor_slice.h"
#include "host/values/tensor_proto.h"

namespace grapnel::host {

// A tensor that was saved whole, or one slice of it.
struct SavedPiece {
  TensorSlice slice;
  // The TensorSliceProto by which it is filed. Nothing for a whole tensor of version 2.
  std::optional<std::string> slice_proto;
  int32_t shard = 0;
  // For version 2.
  int64_t offset = 0;
  int64_t size = 0;
  uint32_t checksum = 0;
};

struct CheckpointEntry {
  DType type = GRAPNEL_DT_INVALID;
  Dims shape;
  // Of all its pieces.
  int64_t size = 0;
  std::vector<SavedPiece> pieces;
};

// The prefix of the checkpoint that `name` stands for: a prefix, an index, a shard, a .meta file, a
// training folder, whose latest it is, or a SavedModel.
absl::StatusOr<Path> FindCheckpoint(const Path& name);

// No file is opened until something is asked of it. Errors name the file.
class CheckpointFiles {
 public:
  explicit CheckpointFiles(Path prefix) : prefix_(std::move(prefix)) {}

  // Nothing unless it holds numbers or strings.
  absl::StatusOr<std::optional<int64_t>> SizeOf(std::string_view key);
  // The whole tensor, also if it was saved in slices.
  absl::StatusOr<TensorPtr> Read(std::string_view key);
  // `slice` must lie within the tensor.
  absl::StatusOr<TensorPtr> Read(std::string_view key, const TensorSlice& slice);

  using Entries = std::map<std::string, CheckpointEntry, std::less<>>;
  absl::StatusOr<const Entries*> Index();
  absl::StatusOr<const CheckpointEntry*> Find(std::string_view key);
  // As a shard of version 2 holds it. What already lies in one is not checked.
  absl::StatusOr<BundledTensor> Bundled(std::string_view key, const SavedPiece& piece);

  const Path& prefix() const { return prefix_; }
  // The index if it can be read, and each shard that holds just what that says.
  std::vector<Path> SoundFiles();

 private:
  absl::StatusOr<Entries> ReadIndex();
  absl::Status ReadVersion1(const Path& path, Entries& entries);
  absl::StatusOr<TensorPtr> ReadPiece(std::string_view key, const SavedPiece& piece);
  Path PathOfShard(int32_t shard) const;

  Path prefix_;
  // The index, or the first shard of version 1.
  Path index_path_;
  std::optional<Entries> entries_;
  int32_t shard_count_ = 0;
  std::map<int32_t, Bytes> shards_;
  // The shards of version 1.
  std::vector<std::pair<Path, SortedTable>> tables_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_CHECKPOINT_H_
