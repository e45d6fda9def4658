#include "host/formats/checkpoint.h"

#include <google/protobuf/io/coded_stream.h>
#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <bit>
#include <boost/crc.hpp>

#include "absl/strings/str_format.h"
#include "proto/records.pb.h"

namespace grapnel::host {
namespace {

// CRC-32C, masked as LevelDB and TensorFlow store it.
uint32_t MaskedCrc(std::string_view bytes) {
  const uint32_t crc = boost::crc<32, 0x1EDC6F41, ~0U, ~0U, true, true>(bytes.data(), bytes.size());
  return std::rotr(crc, 15) + 0xA282EAD8;
}

// The footer of a table says where two blocks are, and has no checksum. LevelDB allocates as much
// as it says before it reads.
bool HasSoundFooter(std::string_view table) {
  constexpr size_t kFooterBytes = 48;
  if (table.size() < kFooterBytes) return false;
  google::protobuf::io::CodedInputStream footer(
      reinterpret_cast<const uint8_t*>(table.data()) + table.size() - kFooterBytes, kFooterBytes);
  for (int field = 0; field < 4; ++field) {
    uint64_t offset_or_size = 0;
    if (!footer.ReadVarint64(&offset_or_size) || offset_or_size > table.size()) return false;
  }
  return true;
}

bool IsReadable(const CheckpointEntry& entry) {
  return !entry.is_partitioned && entry.shape && grapnel_dtype_size(entry.type) > 0;
}

}  // namespace

absl::StatusOr<const CheckpointFiles::Entries*> CheckpointFiles::Index() {
  if (entries_) return &*entries_;
  const std::string path = prefix_.string() + ".index";
  const auto corrupt = [&](std::string_view why) {
    return Error(path, ": not a checkpoint index: ", why);
  };
  ASSIGN_OR_RETURN(const Bytes content, MapFile(path, kMaxMessageBytes));
  if (!HasSoundFooter(content.view)) return corrupt("it is cut short, or its footer is malformed");
  leveldb::RandomAccessFile* opened = nullptr;
  leveldb::Status status = leveldb::Env::Default()->NewRandomAccessFile(path, &opened);
  const std::unique_ptr<leveldb::RandomAccessFile> file(opened);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* read = nullptr;
  if (status.ok()) status = leveldb::Table::Open(options, file.get(), content.view.size(), &read);
  const std::unique_ptr<leveldb::Table> table(read);
  if (!status.ok()) return corrupt(status.ToString());

  leveldb::ReadOptions checked;
  checked.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> at(table->NewIterator(checked));
  Entries entries;
  for (at->SeekToFirst(); at->Valid(); at->Next()) {
    const std::string value = at->value().ToString();
    if (at->key().empty()) {
      tensorflow::BundleHeaderProto header;
      if (!header.ParseFromString(value)) return corrupt("its header is malformed");
      if (header.endianness() != tensorflow::BundleHeaderProto::LITTLE)
        return corrupt("it is big-endian");
      shard_count_ = header.num_shards();
      continue;
    }
    tensorflow::BundleEntryProto entry;
    if (!entry.ParseFromString(value)) return corrupt("an entry is malformed");
    entries[at->key().ToString()] = {
        entry.dtype(),          DecodeShape(entry.shape().SerializeAsString()),
        entry.shard_id(),       entry.offset(),
        entry.size(),           entry.crc32c(),
        entry.slices_size() > 0};
  }
  if (!at->status().ok()) return corrupt(at->status().ToString());
  return &entries_.emplace(std::move(entries));
}

absl::StatusOr<std::optional<int64_t>> CheckpointFiles::SizeOf(std::string_view key) {
  ASSIGN_OR_RETURN(const Entries* entries, Index());
  const auto found = entries->find(key);
  if (found == entries->end())
    return Error(prefix_.string(), ".index: no variable is saved as ", Quoted(key),
                 "; is it the checkpoint of another model?");
  if (!IsReadable(found->second)) return std::nullopt;
  return found->second.size;
}

absl::StatusOr<TensorPtr> CheckpointFiles::Read(std::string_view key) {
  ASSIGN_OR_RETURN(const std::optional<int64_t> size, SizeOf(key));
  if (!size || *size > kMaxMessageBytes)
    return Error(prefix_.string(), ".index: ", Quoted(key), " cannot be read as one tensor");
  const CheckpointEntry& entry = entries_->find(key)->second;
  const std::string path =
      absl::StrFormat("%s.data-%05d-of-%05d", prefix_.string(), entry.shard, shard_count_);
  if (!shards_.contains(entry.shard)) {
    ASSIGN_OR_RETURN(Bytes shard, MapFile(path, INT64_MAX));
    shards_[entry.shard] = std::move(shard);
  }
  const Bytes& shard = shards_[entry.shard];
  const auto width = static_cast<int64_t>(grapnel_dtype_size(entry.type));
  const std::optional<int64_t> elements = ElementCount(*entry.shape);
  if (entry.offset < 0 || entry.size < 0 || entry.offset > std::ssize(shard.view) - entry.size) {
    return Error(path, ": the file ends before ", Quoted(key), " does");
  }
  const std::string_view bytes = shard.view.substr(entry.offset, entry.size);
  if (entry.size % width != 0 || elements != entry.size / width ||
      MaskedCrc(bytes) != entry.masked_crc) {
    return Error(path, ": ", Quoted(key), " is corrupt: it does not match its size or checksum");
  }
  return Tensor::View(entry.type, *entry.shape, *elements, bytes.data(), shard.owner);
}

}  // namespace grapnel::host
