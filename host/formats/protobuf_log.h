// protobuf prints lines of its own about a bad file, beside the error that grapnel gives for it.
#ifndef GRAPNEL_HOST_FORMATS_PROTOBUF_LOG_H_
#define GRAPNEL_HOST_FORMATS_PROTOBUF_LOG_H_

#include <google/protobuf/stubs/common.h>

#if GOOGLE_PROTOBUF_VERSION < 4022000
#include <google/protobuf/stubs/logging.h>
#else
#include "absl/log/globals.h"
#endif

namespace grapnel::host {

inline void SilenceProtobuf() {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  google::protobuf::SetLogHandler(nullptr);
#else
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
#endif
}

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_PROTOBUF_LOG_H_
