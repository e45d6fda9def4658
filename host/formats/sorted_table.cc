#include "host/formats/sorted_table.h"

#include <google/protobuf/io/coded_stream.h>
#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>
#include <leveldb/table_builder.h>

namespace grapnel::host {
namespace {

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

std::string_view ViewOf(leveldb::Slice slice) { return {slice.data(), slice.size()}; }

absl::Status StatusOf(const leveldb::Status& status) {
  return status.ok() ? absl::OkStatus() : Error(status.ToString());
}

}  // namespace

struct SortedTable::File : leveldb::RandomAccessFile {
  leveldb::Status Read(uint64_t offset, size_t size, leveldb::Slice* result,
                       char* /*scratch*/) const override {
    const std::string_view part = content.view.substr(std::min(offset, content.view.size()), size);
    *result = {part.data(), part.size()};
    return {};
  }

  std::unique_ptr<leveldb::Iterator> NewIterator() const {
    leveldb::ReadOptions checked;
    checked.verify_checksums = true;
    return std::unique_ptr<leveldb::Iterator>(table->NewIterator(checked));
  }

  Bytes content;
  std::unique_ptr<leveldb::Table> table;
};

bool SortedTable::HasMagic(std::string_view content) {
  return content.ends_with("\x57\xFB\x80\x8B\x24\x75\x47\xDB");
}

absl::StatusOr<SortedTable> SortedTable::Open(Bytes content) {
  if (!HasSoundFooter(content.view)) return Error("it is cut short, or its footer is malformed");
  SortedTable opened;
  File& file = *(opened.file_ = std::make_shared<File>());
  file.content = std::move(content);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* table = nullptr;
  RETURN_IF_ERROR(StatusOf(leveldb::Table::Open(options, &file, file.content.view.size(), &table)));
  file.table.reset(table);
  return opened;
}

std::string SortedTable::Build(const std::map<std::string, std::string>& entries) {
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
  StringFile file;
  leveldb::TableBuilder table(options, &file);
  for (const auto& [key, value] : entries) table.Add(key, value);
  table.Finish();
  return std::move(file.content);
}

absl::Status SortedTable::ForEach(const Visitor& visit) const {
  const std::unique_ptr<leveldb::Iterator> at = file_->NewIterator();
  for (at->SeekToFirst(); at->Valid(); at->Next())
    RETURN_IF_ERROR(visit(ViewOf(at->key()), ViewOf(at->value())));
  return StatusOf(at->status());
}

absl::Status SortedTable::Visit(std::string_view key, const Visitor& visit) const {
  const std::unique_ptr<leveldb::Iterator> at = file_->NewIterator();
  at->Seek({key.data(), key.size()});
  RETURN_IF_ERROR(StatusOf(at->status()));
  if (!at->Valid() || ViewOf(at->key()) != key) return Error("an entry is missing");
  return visit(key, ViewOf(at->value()));
}

}  // namespace grapnel::host
