#include "host/values/suggestions.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "host/values/status.h"

namespace grapnel::host {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const bool differs = absl::ascii_tolower(letter) != absl::ascii_tolower(b[j - 1]);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + differs}));
    }
  }
  return row.back();
}

std::string DidYouMean(std::string_view typed, const std::vector<std::string_view>& names) {
  constexpr size_t kMostShown = 3;
  const size_t limit = std::clamp<size_t>(typed.size() / 3, 2, 8);
  std::vector<std::pair<size_t, std::string_view>> near;
  for (const std::string_view name : names) {
    const size_t gap = std::max(name.size(), typed.size()) - std::min(name.size(), typed.size());
    const size_t distance = gap <= limit ? EditDistance(typed, name) : gap;
    // A name typed without its scope or ending is far by edits, and still the one that was meant.
    if (distance <= limit || (typed.size() > 2 && name.find(typed) != std::string_view::npos)) {
      near.emplace_back(std::min(distance, limit), name);
    }
  }
  std::ranges::sort(near);
  std::string text;
  for (size_t i = 0; i < std::min(near.size(), kMostShown) && near[i].first == near[0].first; ++i) {
    text += Concat(i == 0 ? "; did you mean " : " or ", Quoted(near[i].second));
  }
  return text.empty() ? text : text + "?";
}

}  // namespace grapnel::host
