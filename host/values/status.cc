#include "host/values/status.h"

#include "absl/strings/escaping.h"

namespace grapnel::host {

std::string Quoted(std::string_view text) {
  return Concat("\"", absl::Utf8SafeCEscape(ToAbsl(text)), "\"");
}

}  // namespace grapnel::host
