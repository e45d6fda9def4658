#include "host/values/status.h"

#include <bit>
#include <cstdint>

#include "absl/strings/escaping.h"

namespace grapnel::host {
namespace {

bool IsUtf8(std::string_view text) {
  // By the length of a sequence, the least code point that needs it.
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at++]);
    const int length = std::countl_one(lead);
    if (length == 0) continue;
    if (length == 1 || length > 4) return false;
    uint32_t point = lead & (0x7FU >> length);
    for (int i = 1; i < length; ++i) {
      if (at == text.size() || (text[at] & 0xC0) != 0x80) return false;
      point = point << 6 | (text[at++] & 0x3FU);
    }
    const bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
    if (point < kLeast[length] || point > 0x10FFFF || is_surrogate) return false;
  }
  return true;
}

}  // namespace

std::string Quoted(std::string_view text) {
  const auto escape = IsUtf8(text) ? absl::Utf8SafeCEscape : absl::CEscape;
  return Concat("\"", escape(ToAbsl(text)), "\"");
}

}  // namespace grapnel::host
