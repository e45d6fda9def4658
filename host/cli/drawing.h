// A picture of a graph: boxes and arrows, not yet laid out.
#ifndef GRAPNEL_HOST_CLI_DRAWING_H_
#define GRAPNEL_HOST_CLI_DRAWING_H_

#include <compare>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace grapnel::host {

enum class Edit : uint8_t { kNone, kRemoved, kAdded, kChanged };

// All text is as it came. What writes a format escapes it.
struct Drawing {
  struct Box {
    std::string op;
    std::string name;
    std::string detail;
    // Empty in the main graph.
    std::string function;
    Edit edit = Edit::kNone;
    // From 0 to 1.
    double heat = 0;
  };
  struct Arrow {
    enum Kind : uint8_t { kData, kControl, kPath };

    size_t from;
    size_t to;
    Kind kind = kData;
    Edit edit = Edit::kNone;

    friend auto operator<=>(const Arrow&, const Arrow&) = default;
  };

  std::string caption;
  std::vector<Box> boxes;
  std::set<Arrow> arrows;
};

std::string WriteDot(const Drawing& drawing);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_DRAWING_H_
