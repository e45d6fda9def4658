// The files that MapFile has mapped. Another program can change one under the mapping.
#ifndef GRAPNEL_HOST_FORMATS_MAPPING_H_
#define GRAPNEL_HOST_FORMATS_MAPPING_H_

#include "host/formats/files.h"

namespace grapnel::host {

// Null for any other memory.
const Path* FileMappedAt(const void* address);

absl::Status ChangedWhileMapped(const Path& file);
// Fails if one has been written to or cut short. To replace it by another file does no harm.
absl::Status CheckMappedFiles();

// Gives back the memory that reading this part of a mapped file took. It can be read again.
void ReleasePages(std::string_view mapped);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_MAPPING_H_
