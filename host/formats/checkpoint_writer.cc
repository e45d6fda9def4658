#include "host/formats/checkpoint_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <tuple>

#include "host/formats/mapping.h"
#include "host/formats/replacing.h"
#include "proto/records.pb.h"

namespace grapnel::host {
namespace {

tensorflow::BundleEntryProto EntryProto(DType type, std::span<const int64_t> shape) {
  tensorflow::BundleEntryProto entry;
  entry.set_dtype(static_cast<tensorflow::DataType>(type));
  tensorflow::TensorShapeProto& dims = *entry.mutable_shape();
  for (const int64_t size : shape) dims.add_dim()->set_size(size);
  return entry;
}

class BundleWriter {
 public:
  BundleWriter(const Path& path, int shard) : path_(path), shard_(shard) {
    tensorflow::BundleHeaderProto header;
    header.set_num_shards(1);
    header.mutable_version()->set_producer(1);
    index_[""] = header.SerializeAsString();
  }

  absl::Status Add(const std::string& key, DType type, std::span<const int64_t> shape,
                   const BundledTensor& tensor) {
    const std::string_view bytes = tensor.bytes.view;
    tensorflow::BundleEntryProto entry = EntryProto(type, shape);
    entry.set_offset(size_);
    entry.set_size(std::ssize(bytes));
    entry.set_crc32c(tensor.checksum);
    index_[key] = entry.SerializeAsString();
    size_ += std::ssize(bytes);
    for (size_t start = 0; start < bytes.size(); start += kBytesBetweenInterrupts) {
      const std::string_view part = bytes.substr(start, kBytesBetweenInterrupts);
      RETURN_IF_ERROR(SystemStatus(path_, WriteAll(shard_, {&part, 1})));
      ReleasePages(part);
    }
    return absl::OkStatus();
  }

  // Slices stay slices, so none has to be put together in memory.
  absl::Status AddSaved(CheckpointFiles& original, const std::string& key) {
    ASSIGN_OR_RETURN(const CheckpointEntry* entry, original.Find(key));
    tensorflow::BundleEntryProto whole = EntryProto(entry->type, entry->shape);
    for (const SavedPiece& piece : entry->pieces) {
      ASSIGN_OR_RETURN(const BundledTensor bundled, original.Bundled(key, piece));
      if (piece.slice.sizes == entry->shape) return Add(key, entry->type, entry->shape, bundled);
      std::ignore = whole.add_slices()->ParseFromString(*piece.slice_proto);
      RETURN_IF_ERROR(
          Add(SliceKey(key, *piece.slice_proto), entry->type, piece.slice.sizes, bundled));
    }
    index_[key] = whole.SerializeAsString();
    return absl::OkStatus();
  }

  std::string Index() const { return SortedTable::Build(index_); }

 private:
  const Path& path_;
  int shard_;
  int64_t size_ = 0;
  std::map<std::string, std::string> index_;
};

}  // namespace

absl::Status WriteCheckpoint(CheckpointFiles& original, const CheckpointContents& contents,
                             const Path& prefix) {
  const Path path = ShardPath(prefix, 0, 1);
  const int shard = open(path.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_TRUNC, 0666);
  if (shard < 0) return SystemStatus(path, errno);
  BundleWriter writer(path, shard);
  absl::Status status;
  for (const auto& [key, value] : contents) {
    status = value ? writer.Add(key, value->dtype, value->shape(), Bundle(value))
                   : writer.AddSaved(original, key);
    if (!status.ok()) break;
  }
  status.Update(SystemStatus(path, WriteAndClose(shard, {})));
  RETURN_IF_ERROR(status);
  return ReplaceFile(IndexPath(prefix), writer.Index());
}

}  // namespace grapnel::host
