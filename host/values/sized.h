// Structs of the ABI that open with their size. The other side may have been built with older
// headers or newer ones, so only what both sizes cover is read or written.
#ifndef GRAPNEL_HOST_VALUES_SIZED_H_
#define GRAPNEL_HOST_VALUES_SIZED_H_

#include <algorithm>
#include <cstring>
#include <optional>

namespace grapnel::host {

// The fields that `raw` lacks are as in `absent`. Nothing if it is null, or too short for its size.
template <typename Struct>
std::optional<Struct> ReadSized(const Struct* raw, Struct absent = {}) {
  if (raw == nullptr || raw->size < sizeof(raw->size)) return std::nullopt;
  std::memcpy(&absent, raw, std::min<size_t>(raw->size, sizeof(Struct)));
  absent.size = sizeof(Struct);
  return absent;
}

// Leaves the size of `out`, and the fields that only it has. False where ReadSized gives nothing.
template <typename Struct>
bool WriteSized(Struct value, Struct* out) {
  if (out == nullptr || out->size < sizeof(out->size)) return false;
  value.size = out->size;
  std::memcpy(out, &value, std::min<size_t>(out->size, sizeof(Struct)));
  return true;
}

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_SIZED_H_
