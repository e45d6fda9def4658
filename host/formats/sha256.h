// SHA-256, in the lower-case hexadecimal that `sha256sum` prints.
#ifndef GRAPNEL_HOST_FORMATS_SHA256_H_
#define GRAPNEL_HOST_FORMATS_SHA256_H_

#include "host/formats/files.h"

namespace grapnel::host {

std::string Sha256(std::string_view bytes);
// Of a regular file. The error names it.
absl::StatusOr<std::string> Sha256OfFile(const Path& path);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_SHA256_H_
