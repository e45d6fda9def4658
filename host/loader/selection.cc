#include "host/loader/selection.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "host/formats/sha256.h"
#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

// Why each library is ruled out.
using Exclusions = std::map<const Library*, std::string>;

std::string Wanted(const Requirement& requirement) {
  const std::string& range = requirement.range.text();
  return Concat(requirement.plugin, range.empty() ? "" : " ", range,
                requirement.sha256.empty() ? "" : " with the sha256 ", requirement.sha256);
}

absl::Status CheckProgram(const Requirement& requirement) {
  if (requirement.range.Contains(Version(GRAPNEL_VERSION))) return absl::OkStatus();
  return UsageError("needs ", Wanted(requirement), ", but this is grapnel " GRAPNEL_VERSION);
}

// Rules out the libraries that do not meet it, and fails if none is left.
absl::Status Narrow(const std::deque<Library>& libraries, const Requirement& requirement,
                    Exclusions& excluded) {
  std::set<std::string_view> known = {kProgramName};
  std::vector<std::string> found;
  bool is_met = false;
  for (const Library& library : libraries) {
    known.insert(library.name);
    if (library.name != requirement.plugin) continue;
    std::string& text = found.emplace_back(Concat(library.version, " in ", library.file.string()));
    bool fits = requirement.range.Contains(Version(library.version));
    if (fits && !requirement.sha256.empty()) {
      ASSIGN_OR_RETURN(const std::string sha256, Sha256OfFile(library.file));
      fits = sha256 == requirement.sha256;
      text += Concat(" with the sha256 ", sha256);
    }
    if (!fits) {
      excluded.try_emplace(&library, Concat(requirement.origin, " needs ", Wanted(requirement)));
    } else if (const auto earlier = excluded.find(&library); earlier != excluded.end()) {
      text += Concat(" (but ", earlier->second, ")");
    } else {
      is_met = true;
    }
  }
  if (is_met) return absl::OkStatus();
  if (!found.empty())
    return UsageError("needs ", Wanted(requirement), ", but found ", absl::StrJoin(found, ", "));
  const std::string hint = DidYouMean(requirement.plugin, {known.begin(), known.end()});
  return UsageError("no plugin ", Quoted(requirement.plugin),
                    hint.empty() ? "; --plugins names its folder" : hint);
}

bool Overlap(const std::set<std::string>& a, const std::set<std::string>& b) {
  return std::ranges::any_of(a, [&](const std::string& name) { return b.contains(name); });
}

// Of two files with one version in one folder neither wins, and their names clash.
bool Outranks(const Library& a, const Library& b) {
  return a.name == b.name &&
         (Overlap(a.passes, b.passes) || Overlap(a.other_names, b.other_names)) &&
         (a.rank != b.rank ? a.rank < b.rank : Version(a.version) > Version(b.version));
}

}  // namespace

absl::StatusOr<Selection> SelectLibraries(std::deque<Library>& libraries,
                                          std::span<const Requirement> requirements) {
  Exclusions excluded;
  for (const Requirement& requirement : requirements) {
    RETURN_IF_ERROR(
        At(requirement.origin + ": requires", requirement.plugin == kProgramName
                                                  ? CheckProgram(requirement)
                                                  : Narrow(libraries, requirement, excluded)));
  }
  Selection selection;
  for (Library& library : libraries) {
    if (library.is_bundled) continue;
    const auto rival = std::ranges::find_if(libraries, [&](const Library& other) {
      return !other.is_bundled && !excluded.contains(&other) && Outranks(other, library);
    });
    if (excluded.contains(&library)) {
      selection.passed_over.push_back({&library, excluded[&library]});
    } else if (rival == libraries.end()) {
      selection.chosen.push_back(&library);
    } else {
      selection.passed_over.push_back(
          {&library, Concat(rival->version, " in ", rival->file.string(),
                            rival->rank < library.rank ? " is found first" : " is higher")});
    }
  }
  return selection;
}

}  // namespace grapnel::host
