#include "host/formats/sha256.h"

#include <nettle/sha2.h>

#include "absl/strings/escaping.h"

namespace grapnel::host {

std::string Sha256(std::string_view bytes) {
  sha256_ctx context;
  sha256_init(&context);
  sha256_update(&context, bytes.size(), reinterpret_cast<const uint8_t*>(bytes.data()));
  std::string digest(SHA256_DIGEST_SIZE, '\0');
  sha256_digest(&context, digest.size(), reinterpret_cast<uint8_t*>(digest.data()));
  return absl::BytesToHexString(digest);
}

absl::StatusOr<std::string> Sha256OfFile(const Path& path) {
  ASSIGN_OR_RETURN(const Bytes content, MapFile(path, INT64_MAX));
  return Sha256(content.view);
}

}  // namespace grapnel::host
