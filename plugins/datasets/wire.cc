#include "datasets/wire.h"

namespace grapnel::datasets {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

bool TakeVarint(std::string_view& rest, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

bool TakeBytes(std::string_view& rest, uint64_t size, std::string_view& bytes) {
  if (size > rest.size()) return false;
  bytes = rest.substr(0, size);
  rest.remove_prefix(size);
  return true;
}

bool TakeField(std::string_view& rest, Field& field) {
  uint64_t tag = 0;
  uint64_t size = 0;
  if (!TakeVarint(rest, tag)) return false;
  field.number = tag >> 3;
  switch (tag & 7) {
    case kVarint:
      return TakeVarint(rest, field.integer);
    case kFixed64:
      return TakeBytes(rest, 8, field.bytes);
    case kBytes:
      return TakeVarint(rest, size) && TakeBytes(rest, size, field.bytes);
    case kFixed32:
      return TakeBytes(rest, 4, field.bytes);
    default:
      return false;
  }
}

}  // namespace

std::optional<std::vector<Field>> ParseFields(std::string_view message) {
  std::vector<Field> fields;
  while (!message.empty()) {
    if (!TakeField(message, fields.emplace_back())) return std::nullopt;
  }
  return fields;
}

std::string WithFirstField(std::string_view text) {
  std::string message(1, 1 << 3 | kBytes);
  size_t size = text.size();
  for (; size >= 0x80; size >>= 7) message += static_cast<char>(size | 0x80);
  message += static_cast<char>(size);
  return message.append(text);
}

}  // namespace grapnel::datasets
