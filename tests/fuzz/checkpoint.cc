// Checkpoints. No mutation would get past the checksums of the index, so an input is a message that
// holds the entries to build one from. It may also give bytes to put over the end of that index.

#include <leveldb/env.h>
#include <leveldb/table_builder.h>

#include <bit>
#include <boost/crc.hpp>

#include "host/values/wire.h"
#include "proto/records.pb.h"
#include "tests/fuzz/harness.h"

namespace grapnel::host::fuzz {
namespace {

enum Field : uint32_t { kEntry = 1, kShard = 2, kTail = 3 };

struct StringFile : leveldb::WritableFile {
  leveldb::Status Append(const leveldb::Slice& data) override {
    content.append(data.data(), data.size());
    return {};
  }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }

  std::string content;
};

std::string BuildIndex(std::string_view input) {
  std::map<std::string, std::string> entries;
  for (WireReader in(input); in.Next();) {
    if (in.IsBytes(kEntry)) entries.emplace(FieldOf(in.bytes(), 1), FieldOf(in.bytes(), 2));
  }
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
  StringFile file;
  leveldb::TableBuilder table(options, &file);
  for (const auto& [key, value] : entries) table.Add(key, value);
  Require(table.Finish().ok(), "the index cannot be built");
  const std::string_view tail = FieldOf(input, kTail);
  file.content.resize(file.content.size() - std::min(file.content.size(), tail.size()));
  return file.content.append(tail);
}

bool RunCheckpoint(std::string_view input) {
  WriteScratch("variables.data-00000-of-00001", FieldOf(input, kShard));
  CheckpointFiles checkpoint(
      WriteScratch("variables.index", BuildIndex(input)).replace_extension());
  const absl::StatusOr<const CheckpointFiles::Entries*> entries = checkpoint.Index();
  if (!entries.ok()) return false;
  bool has_read = false;
  for (const auto& [key, entry] : **entries) {
    const absl::StatusOr<TensorPtr> tensor = checkpoint.Read(key);
    if (!tensor.ok()) continue;
    Require(*tensor != nullptr && std::ssize((*tensor)->stored_bytes()) == entry.size,
            "a tensor is not of the size that the index gives");
    Require(FieldOf(input, kShard).find((*tensor)->stored_bytes()) != std::string_view::npos,
            "a tensor is not from the shard");
    has_read = true;
  }
  return has_read;
}

void AddEntry(std::string_view key, const google::protobuf::Message& value, WireWriter& out) {
  WireWriter entry;
  entry.Bytes(1, key);
  entry.Bytes(2, value.SerializeAsString());
  out.Message(kEntry, entry);
}

Seeds CheckpointSeeds() {
  constexpr std::string_view kData = "sixteen bytes in";
  WireWriter out;
  out.Bytes(kShard, kData);
  tensorflow::BundleHeaderProto header;
  header.set_num_shards(1);
  AddEntry("", header, out);
  for (const int size : {0, 8, 16}) {
    tensorflow::BundleEntryProto entry;
    entry.set_dtype(size == 8 ? tensorflow::DT_INT64 : tensorflow::DT_FLOAT);
    if (size != 8) entry.mutable_shape()->add_dim()->set_size(size / 4);
    entry.set_size(size);
    const uint32_t crc = boost::crc<32, 0x1EDC6F41, ~0U, ~0U, true, true>(kData.data(), size);
    entry.set_crc32c(std::rotr(crc, 15) + 0xA282EAD8);
    AddEntry(Concat("layer/", size), entry, out);
  }
  const std::string entries = out.Flatten();
  const std::string index = BuildIndex(entries);
  out.Bytes(kTail, index.substr(index.size() - 64));
  return {entries, out.Flatten()};
}

}  // namespace

const Target kCheckpoint = {"checkpoint", RunCheckpoint, CheckpointSeeds};

}  // namespace grapnel::host::fuzz
