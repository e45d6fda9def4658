// Standard input and output, and pipes, in the place of files.
#ifndef GRAPNEL_HOST_FORMATS_STREAMS_H_
#define GRAPNEL_HOST_FORMATS_STREAMS_H_

#include "host/formats/files.h"

namespace grapnel::host {

// "-", or a pipe.
bool IsStream(const Path& path);
// To its end. Errors name it.
absl::StatusOr<Bytes> ReadStream(const Path& path, int64_t max_bytes);

// If `out` is "-" or another name of standard output, sets that aside for the result. All that is
// printed from then on goes to standard error.
absl::Status ReserveStandardOutput(const Path& out);
// Whether `out` is written to, and never replaced: standard output, a pipe or a device.
bool IsSink(const Path& out);
absl::Status WriteToSink(const Path& out, std::span<const std::string_view> pieces);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_STREAMS_H_
