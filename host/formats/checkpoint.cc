#include "host/formats/checkpoint.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "host/formats/foreign_formats.h"
#include "host/values/wire.h"
#include "proto/checkpoint.pb.h"
#include "proto/records.pb.h"

namespace grapnel::host {
namespace {

using tensorflow::BundleEntryProto;
using tensorflow::SavedSliceMeta;
using tensorflow::SavedTensorSlices;

// Each is held against all the others.
constexpr size_t kMaxSlices = 10'000;

absl::Status Corrupt(const Path& path, const absl::Status& cause) {
  return At(Concat(path.string(), ": not a sound checkpoint"), cause);
}

absl::StatusOr<SortedTable> OpenTable(const Path& path) {
  ASSIGN_OR_RETURN(Bytes content, MapFile(path, INT64_MAX));
  RETURN_IF_ERROR(CheckNotPointer(path, content.view));
  absl::StatusOr<SortedTable> table = SortedTable::Open(std::move(content));
  RETURN_IF_ERROR(Corrupt(path, table.status()));
  return table;
}

// PREFIX, or each PREFIX-00000-of-00002.
std::vector<Path> Version1Shards(const Path& prefix) {
  if (Exists(prefix) && !IsFolder(prefix)) return {prefix};
  const std::string stem = prefix.filename();
  std::vector<Path> shards = ListFolder(prefix.has_parent_path() ? prefix.parent_path() : ".");
  std::erase_if(shards, [&](const Path& path) {
    const std::string name = path.filename();
    return !name.starts_with(stem) || fnmatch(R"(-?????-of-?????)", &name[stem.size()], 0) != 0;
  });
  return shards;
}

absl::StatusOr<Dims> WholeShape(const tensorflow::TensorShapeProto& proto) {
  PartialShape shape = DecodeShape(proto.SerializeAsString());
  if (!shape || !ElementCount(*shape)) return Error("the shape of an entry is malformed");
  return *std::move(shape);
}

absl::Status AddPiece(SavedPiece piece, CheckpointEntry& entry) {
  const std::optional<TensorSlice> slice =
      piece.slice_proto ? TensorSlice::Decode(*piece.slice_proto, entry.shape)
                        : TensorSlice::Whole(entry.shape);
  if (!slice || piece.offset < 0 || piece.size < 0 ||
      __builtin_add_overflow(entry.size, piece.size, &entry.size)) {
    return Error("an entry is malformed");
  }
  if (entry.pieces.size() == kMaxSlices)
    return Error("a tensor has more slices than the limit of ", kMaxSlices);
  const auto overlaps = [&](const SavedPiece& other) {
    return slice->Overlap(other.slice).has_value();
  };
  if (std::ranges::any_of(entry.pieces, overlaps)) return Error("two slices of a tensor overlap");
  piece.slice = *slice;
  entry.pieces.push_back(std::move(piece));
  return absl::OkStatus();
}

using BundleEntries = std::map<std::string, BundleEntryProto, std::less<>>;

absl::StatusOr<CheckpointEntry> EntryOf(std::string_view key, const BundleEntries& protos) {
  const auto piece_of = [](const BundleEntryProto& proto, std::optional<std::string> slice) {
    return SavedPiece{{},           std::move(slice), proto.shard_id(), proto.offset(),
                      proto.size(), proto.crc32c()};
  };
  const BundleEntryProto& whole = protos.find(key)->second;
  CheckpointEntry entry = {whole.dtype()};
  ASSIGN_OR_RETURN(entry.shape, WholeShape(whole.shape()));
  if (whole.slices().empty()) RETURN_IF_ERROR(AddPiece(piece_of(whole, std::nullopt), entry));
  for (const tensorflow::TensorSliceProto& slice : whole.slices()) {
    const auto found = protos.find(SliceKey(key, slice.SerializeAsString()));
    if (found == protos.end()) return Error("a slice of ", Quoted(key), " is missing");
    RETURN_IF_ERROR(AddPiece(piece_of(found->second, slice.SerializeAsString()), entry));
  }
  return entry;
}

absl::Status AddVersion1Slices(const SavedSliceMeta& meta, int32_t shard, CheckpointEntry& entry) {
  ASSIGN_OR_RETURN(Dims shape, WholeShape(meta.shape()));
  if (!entry.pieces.empty() && (entry.type != meta.type() || entry.shape != shape))
    return Error("its shards disagree on ", Quoted(meta.name()));
  entry.type = meta.type();
  entry.shape = std::move(shape);
  for (const tensorflow::TensorSliceProto& slice : meta.slice()) {
    RETURN_IF_ERROR(AddPiece({{}, slice.SerializeAsString(), shard}, entry));
    const auto width = static_cast<int64_t>(std::max<size_t>(grapnel_dtype_size(entry.type), 1));
    SavedPiece& piece = entry.pieces.back();
    piece.size = std::min(piece.slice.elements(), kMaxMessageBytes + 1) * width;
    entry.size += piece.size;
  }
  return absl::OkStatus();
}

// The record has the elements alone. A message is merged with what follows it.
TensorPtr DecodeVersion1(std::string_view record, DType type, const Dims& sizes) {
  if (std::ssize(record) > kMaxMessageBytes) return nullptr;
  WireWriter proto;
  proto.Borrow(FieldOf(FieldOf(record, SavedTensorSlices::kDataFieldNumber),
                       tensorflow::SavedSlice::kDataFieldNumber));
  if (proto.size() == 0 && ElementCount(sizes) != 0) return nullptr;
  proto.Varint(tensorflow::TensorProto::kDtypeFieldNumber, type);
  proto.Message(tensorflow::TensorProto::kTensorShapeFieldNumber,
                EncodeShape({sizes.data(), static_cast<int32_t>(sizes.size())}));
  const Bytes bytes = Bytes::Of(proto.Flatten());
  const TensorPtr tensor = DecodeTensor(bytes.view, bytes.owner);
  return tensor && tensor->stored == tensor->elements ? tensor : nullptr;
}

bool IsReadable(const CheckpointEntry& entry) {
  return entry.type == GRAPNEL_DT_STRING ||
         (entry.type < GRAPNEL_DT_REF && grapnel_dtype_size(entry.type) > 0);
}

}  // namespace

absl::StatusOr<CheckpointFiles::Entries> CheckpointFiles::ReadIndex() {
  ASSIGN_OR_RETURN(const SortedTable table, OpenTable(index_path_));
  BundleEntries protos;
  const auto add = [&](std::string_view key, std::string_view bytes) {
    const std::string value(bytes);
    if (!key.empty()) {
      return protos[std::string(key)].ParseFromString(value) ? absl::OkStatus()
                                                             : Error("an entry is malformed");
    }
    tensorflow::BundleHeaderProto header;
    if (!header.ParseFromString(value)) return Error("its header is malformed");
    shard_count_ = header.num_shards();
    return header.endianness() == tensorflow::BundleHeaderProto::LITTLE ? absl::OkStatus()
                                                                        : Error("it is big-endian");
  };
  RETURN_IF_ERROR(Corrupt(index_path_, table.ForEach(add)));
  Entries entries;
  for (const auto& proto : protos) {
    // Slices lie under keys that start with a zero.
    if (proto.first[0] == '\0') continue;
    absl::StatusOr<CheckpointEntry> entry = EntryOf(proto.first, protos);
    RETURN_IF_ERROR(Corrupt(index_path_, entry.status()));
    entries[proto.first] = *std::move(entry);
  }
  return entries;
}

absl::Status CheckpointFiles::ReadVersion1(const Path& path, Entries& entries) {
  ASSIGN_OR_RETURN(const SortedTable table, OpenTable(path));
  const auto shard = static_cast<int32_t>(tables_.size());
  tables_.emplace_back(path, table);
  const auto add = [&](std::string_view /*key*/, std::string_view bytes) {
    SavedTensorSlices contents;
    if (!contents.ParseFromString(std::string(bytes)) || !contents.has_meta())
      return Error("its table of contents is malformed");
    for (const SavedSliceMeta& meta : contents.meta().tensor())
      RETURN_IF_ERROR(AddVersion1Slices(meta, shard, entries[meta.name()]));
    return absl::OkStatus();
  };
  return Corrupt(path, table.Visit("", add));
}

absl::StatusOr<const CheckpointFiles::Entries*> CheckpointFiles::Index() {
  if (entries_) return &*entries_;
  index_path_ = IndexPath(prefix_);
  tables_.clear();
  Entries entries;
  const std::vector<Path> old = Exists(index_path_) ? std::vector<Path>() : Version1Shards(prefix_);
  if (old.empty()) {
    ASSIGN_OR_RETURN(entries, ReadIndex());
  } else {
    index_path_ = old.front();
    for (const Path& shard : old) RETURN_IF_ERROR(ReadVersion1(shard, entries));
  }
  return &entries_.emplace(std::move(entries));
}

absl::StatusOr<const CheckpointEntry*> CheckpointFiles::Find(std::string_view key) {
  ASSIGN_OR_RETURN(const Entries* entries, Index());
  if (const auto found = entries->find(key); found != entries->end()) return &found->second;
  return Error(index_path_.string(), ": no variable is saved as ", Quoted(key),
               "; is it the checkpoint of another model?");
}

absl::StatusOr<std::optional<int64_t>> CheckpointFiles::SizeOf(std::string_view key) {
  ASSIGN_OR_RETURN(const CheckpointEntry* entry, Find(key));
  return IsReadable(*entry) ? std::optional(entry->size) : std::nullopt;
}

Path CheckpointFiles::PathOfShard(int32_t shard) const {
  return tables_.empty() ? ShardPath(prefix_, shard, shard_count_) : tables_[shard].first;
}

absl::StatusOr<BundledTensor> CheckpointFiles::Bundled(std::string_view key,
                                                       const SavedPiece& piece) {
  if (!tables_.empty()) {
    ASSIGN_OR_RETURN(const TensorPtr tensor, ReadPiece(key, piece));
    return Bundle(tensor);
  }
  const Path path = PathOfShard(piece.shard);
  if (!shards_.contains(piece.shard)) {
    ASSIGN_OR_RETURN(Bytes shard, MapFile(path, INT64_MAX));
    RETURN_IF_ERROR(CheckNotPointer(path, shard.view));
    shards_[piece.shard] = std::move(shard);
  }
  const Bytes& shard = shards_[piece.shard];
  if (piece.offset > std::ssize(shard.view) - piece.size)
    return Error(path.string(), ": the file ends before ", Quoted(key), " does");
  return BundledTensor{{shard.view.substr(piece.offset, piece.size), shard.owner}, piece.checksum};
}

absl::StatusOr<TensorPtr> CheckpointFiles::ReadPiece(std::string_view key,
                                                     const SavedPiece& piece) {
  const DType type = entries_->find(key)->second.type;
  TensorPtr tensor;
  if (tables_.empty()) {
    ASSIGN_OR_RETURN(const BundledTensor bundled, Bundled(key, piece));
    tensor = Unbundle(type, piece.slice.sizes, bundled);
  } else {
    const auto decode = [&](std::string_view /*key*/, std::string_view record) {
      tensor = DecodeVersion1(record, type, piece.slice.sizes);
      return absl::OkStatus();
    };
    const auto& [path, table] = tables_[piece.shard];
    RETURN_IF_ERROR(Corrupt(path, table.Visit(SliceKey(key, *piece.slice_proto), decode)));
  }
  if (tensor) return tensor;
  return Error(PathOfShard(piece.shard).string(), ": ", Quoted(key),
               " is corrupt: it does not match its size or checksum");
}

absl::StatusOr<TensorPtr> CheckpointFiles::Read(std::string_view key) {
  ASSIGN_OR_RETURN(const CheckpointEntry* entry, Find(key));
  return Read(key, TensorSlice::Whole(entry->shape));
}

absl::StatusOr<TensorPtr> CheckpointFiles::Read(std::string_view key, const TensorSlice& slice) {
  ASSIGN_OR_RETURN(const CheckpointEntry* entry, Find(key));
  const auto fail = [&](std::string_view why) {
    return Error(index_path_.string(), ": ", Quoted(key), " cannot be read: ", why);
  };
  if (!IsReadable(*entry)) return fail("it holds neither numbers nor strings");
  const auto width = static_cast<int64_t>(std::max<size_t>(grapnel_dtype_size(entry->type), 1));
  if (slice.elements() > kMaxMessageBytes / width) return fail("it is past the limit of 2 GiB");
  std::vector<TensorPiece> pieces;
  int64_t covered = 0;
  for (const SavedPiece& piece : entry->pieces) {
    const std::optional<TensorSlice> shared = piece.slice.Overlap(slice);
    if (!shared) continue;
    covered += shared->elements();
    ASSIGN_OR_RETURN(TensorPtr value, ReadPiece(key, piece));
    pieces.push_back({piece.slice, std::move(value)});
  }
  if (covered != slice.elements()) return fail("some of its slices are not there");
  return Assemble(entry->type, slice, pieces);
}

std::vector<Path> CheckpointFiles::SoundFiles() {
  if (!Index().ok()) return {};
  std::map<int32_t, uint64_t> sound_bytes;
  std::set<int32_t> unsound;
  for (const auto& [key, entry] : *entries_) {
    for (const SavedPiece& piece : entry.pieces) {
      sound_bytes[piece.shard] += piece.size;
      if (!ReadPiece(key, piece).ok()) unsound.insert(piece.shard);
    }
  }
  std::vector<Path> files;
  if (tables_.empty()) files.push_back(index_path_);
  for (const auto& [shard, bytes] : sound_bytes) {
    if (!unsound.contains(shard) && (!tables_.empty() || bytes == shards_[shard].view.size()))
      files.push_back(PathOfShard(shard));
  }
  return files;
}

}  // namespace grapnel::host
