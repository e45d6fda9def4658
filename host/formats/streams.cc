#include "host/formats/streams.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace grapnel::host {
namespace {

int reserved_output = STDOUT_FILENO;

bool IsStandardOutput(const Path& out) {
  return out == "-" || out == "/dev/stdout" || out == "/dev/fd/1";
}

}  // namespace

bool IsStream(const Path& path) {
  std::error_code ignored;
  return path == "-" || std::filesystem::is_fifo(path, ignored);
}

absl::StatusOr<Bytes> ReadStream(const Path& path, int64_t max_bytes) {
  const int file = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return SystemStatus(path, errno);
  const absl::Cleanup closer = [file] { close(file); };
  std::string content;
  for (char buffer[1 << 16];;) {
    const ssize_t size = read(file, buffer, sizeof(buffer));
    if (size == 0) return Bytes::Of(std::move(content));
    if (size < 0 && errno != EINTR) return SystemStatus(path, errno);
    if (size > max_bytes - std::ssize(content))
      return Error(path.string(), ": the stream goes past the limit of ", max_bytes, " bytes");
    if (size > 0) content.append(buffer, size);
  }
}

absl::Status ReserveStandardOutput(const Path& out) {
  if (!IsStandardOutput(out)) return absl::OkStatus();
  if (out == "-" && isatty(STDOUT_FILENO) == 1)
    return UsageError("-o -: standard output is a terminal; send it to a file or a pipe");
  reserved_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const bool is_done = reserved_output >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
  return SystemStatus(out, is_done ? 0 : errno);
}

bool IsSink(const Path& out) {
  std::error_code ignored;
  return IsStandardOutput(out) || std::filesystem::is_other(out, ignored);
}

absl::Status WriteToSink(const Path& out, std::span<const std::string_view> pieces) {
  const int file =
      IsStandardOutput(out) ? dup(reserved_output) : open(out.c_str(), O_WRONLY | O_CLOEXEC);
  return SystemStatus(out, file < 0 ? errno : WriteAndClose(file, pieces));
}

}  // namespace grapnel::host
