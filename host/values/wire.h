// protobuf's wire format, field by field, without copying what is large.
#ifndef GRAPNEL_HOST_VALUES_WIRE_H_
#define GRAPNEL_HOST_VALUES_WIRE_H_

#include <google/protobuf/io/coded_stream.h>

#include <cstdint>
#include <string_view>

namespace grapnel::host {

enum class WireType { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

// The fields of a map's entry.
inline constexpr uint32_t kMapKey = 1;
inline constexpr uint32_t kMapValue = 2;

// Walks the fields of a message of under 2 GiB:  for (WireReader in(bytes); in.Next();) ...
class WireReader {
 public:
  explicit WireReader(std::string_view message)
      : message_(message),
        stream_(reinterpret_cast<const uint8_t*>(message.data()),
                static_cast<int>(message.size())) {}

  // False at the end, and at a field that is cut short or malformed.
  bool Next() {
    start_ = position();
    if (start_ == message_.size()) return false;
    tag_ = stream_.ReadTag();
    ok_ = number() != 0 && ReadPayload();
    return ok_;
  }
  bool ok() const { return ok_; }

  uint32_t number() const { return tag_ >> 3; }
  WireType type() const { return static_cast<WireType>(tag_ & 7); }
  bool IsBytes(uint32_t field) const { return tag_ == (field << 3 | 2); }
  bool IsVarint(uint32_t field) const { return tag_ == field << 3; }

  uint64_t varint() const { return varint_; }
  // The payload. Repeated numbers look the same here whether or not they are packed.
  std::string_view bytes() const { return message_.substr(payload_, position() - payload_); }
  // The whole field, to pass it on unchanged.
  std::string_view raw() const { return message_.substr(start_, position() - start_); }

  // Calls `use` with each number of a repeated varint field. False if they are malformed.
  template <typename Use>
  bool ForEachVarint(Use use) const {
    WireReader items(bytes());
    for (uint64_t value = 0; items.position() < items.message_.size(); use(value)) {
      if (!items.stream_.ReadVarint64(&value)) return false;
    }
    return true;
  }

 private:
  size_t position() const { return static_cast<size_t>(stream_.CurrentPosition()); }

  bool ReadPayload() {
    int size = type() == WireType::kFixed32 ? 4 : 8;
    if (type() == WireType::kBytes && !stream_.ReadVarintSizeAsInt(&size)) return false;
    payload_ = position();
    switch (type()) {
      case WireType::kVarint:
        return stream_.ReadVarint64(&varint_);
      case WireType::kFixed32:
      case WireType::kFixed64:
      case WireType::kBytes:
        return stream_.Skip(size);
    }
    return false;
  }

  std::string_view message_;
  google::protobuf::io::CodedInputStream stream_;
  size_t start_ = 0;
  size_t payload_ = 0;
  uint64_t varint_ = 0;
  uint32_t tag_ = 0;
  bool ok_ = true;
};

// The last length-delimited field of that number, or nothing.
inline std::string_view FieldOf(std::string_view message, uint32_t field) {
  std::string_view found;
  for (WireReader in(message); in.Next();) {
    if (in.IsBytes(field)) found = in.bytes();
  }
  return found;
}

// Whether `message` is whole fields, all with numbers above `last_excluded`.
inline bool HasWholeFields(std::string_view message, uint32_t last_excluded = 0) {
  WireReader in(message);
  while (in.Next()) {
    if (in.number() <= last_excluded) return false;
  }
  return in.ok();
}

// The last varint field of that number, or 0.
inline uint64_t VarintOf(std::string_view message, uint32_t field) {
  uint64_t found = 0;
  for (WireReader in(message); in.Next();) {
    if (in.IsVarint(field)) found = in.varint();
  }
  return found;
}

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_WIRE_H_
