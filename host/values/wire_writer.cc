#include "host/values/wire_writer.h"

#include <google/protobuf/io/coded_stream.h>

namespace grapnel::host {

using google::protobuf::io::CodedOutputStream;

void WireWriter::RawVarint(uint64_t value) {
  uint8_t bytes[10];
  const uint8_t* const end = CodedOutputStream::WriteVarint64ToArray(value, bytes);
  for (const uint8_t* at = bytes; at != end; ++at) own_.push_back(static_cast<char>(*at));
}

void WireWriter::Varint(uint32_t field, uint64_t value) {
  RawVarint(field << 3);
  RawVarint(value);
}

void WireWriter::Header(uint32_t field, size_t size) {
  RawVarint(field << 3 | 2);
  RawVarint(size);
}

size_t WireWriter::FieldSize(size_t payload) {
  return 1 + CodedOutputStream::VarintSize64(payload) + payload;
}

void WireWriter::Bytes(uint32_t field, std::string_view bytes) {
  Header(field, bytes.size());
  Raw(bytes);
}

void WireWriter::Message(uint32_t field, const WireWriter& message) {
  Header(field, message.size());
  for (const Splice& splice : message.splices_) {
    splices_.push_back({own_.size() + splice.offset, splice.bytes});
  }
  own_ += message.own_;
  borrowed_size_ += message.borrowed_size_;
}

void WireWriter::Borrow(std::string_view bytes) {
  constexpr size_t kCheaperToCopy = 2048;
  if (bytes.size() < kCheaperToCopy) return Raw(bytes);
  splices_.push_back({own_.size(), bytes});
  borrowed_size_ += bytes.size();
}

void WireWriter::Clear() {
  own_.clear();
  splices_.clear();
  borrowed_size_ = 0;
}

std::vector<std::string_view> WireWriter::Pieces() const {
  const std::string_view own = own_;
  std::vector<std::string_view> pieces;
  size_t done = 0;
  for (const Splice& splice : splices_) {
    pieces.push_back(own.substr(done, splice.offset - done));
    pieces.push_back(splice.bytes);
    done = splice.offset;
  }
  pieces.push_back(own.substr(done));
  return pieces;
}

std::string WireWriter::Flatten() const {
  std::string all;
  all.reserve(size());
  for (const std::string_view piece : Pieces()) all += piece;
  return all;
}

}  // namespace grapnel::host
