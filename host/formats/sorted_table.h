// LevelDB's table of sorted keys and values, on which both formats of checkpoint are built.
#ifndef GRAPNEL_HOST_FORMATS_SORTED_TABLE_H_
#define GRAPNEL_HOST_FORMATS_SORTED_TABLE_H_

#include <functional>
#include <map>

#include "host/formats/files.h"

namespace grapnel::host {

// Errors give the cause, and leave it to the caller to name the file.
class SortedTable {
 public:
  static bool HasMagic(std::string_view content);
  static absl::StatusOr<SortedTable> Open(Bytes content);
  static std::string Build(const std::map<std::string, std::string>& entries);

  using Visitor = std::function<absl::Status(std::string_view key, std::string_view value)>;
  absl::Status ForEach(const Visitor& visit) const;
  // An error if there is no such key.
  absl::Status Visit(std::string_view key, const Visitor& visit) const;

 private:
  struct File;

  std::shared_ptr<File> file_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_SORTED_TABLE_H_
