// Versions of plugins, and the ranges that pipelines ask for.
#ifndef GRAPNEL_HOST_REGISTRY_VERSION_H_
#define GRAPNEL_HOST_REGISTRY_VERSION_H_

#include <compare>
#include <vector>

#include "host/values/status.h"

namespace grapnel::host {

// Compared number by number, so 1.10 follows 1.9 and 1.2.0 is 1.2. A plugin may state any text: one
// with more after its numbers, such as 2.0-rc1, comes just before them alone.
struct Version {
  explicit Version(std::string_view text);

  friend auto operator<=>(const Version&, const Version&) = default;

  // One that has none comes before all others, and lies in no range.
  bool has_numbers = false;
  // Without zeros at the end.
  std::vector<uint64_t> numbers;
  bool is_release = true;
};

// Such as ">=1.1, <2". With no bounds it holds every version.
class VersionRange {
 public:
  // The error is a usage error.
  static absl::StatusOr<VersionRange> Parse(std::string_view text);

  bool Contains(const Version& version) const;
  const std::string& text() const { return text_; }

 private:
  struct Bound {
    Version version;
    bool allows_less;
    bool allows_equal;
    bool allows_greater;
  };

  std::string text_;
  std::vector<Bound> bounds_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_REGISTRY_VERSION_H_
