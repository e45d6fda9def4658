#include "tests/op_graphs/case.h"

#include <set>

#include "absl/strings/str_split.h"
#include "host/interpreter/numbers.h"
#include "host/values/status.h"

namespace grapnel::host::op_graphs {
namespace {

// Without the lines that no fetch needs.
Case Trimmed(Case whole) {
  std::set<std::string> needed;
  const auto need = [&](const std::string& text) {
    for (const absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(" (),:^@{}\n")))
      needed.emplace(word);
  };
  for (const Operand& fetch : whole.fetches) need(fetch.name);
  for (auto line = whole.lines.rbegin(); line != whole.lines.rend(); ++line) {
    if (needed.contains(line->name)) need(line->text);
  }
  const auto is_unneeded = [&](const auto& part) { return !needed.contains(part.name); };
  std::erase_if(whole.lines, is_unneeded);
  std::erase_if(whole.feeds, is_unneeded);
  std::erase_if(whole.cuts, is_unneeded);
  return whole;
}

}  // namespace

std::string Case::Listing() const {
  std::string nodes;
  std::string functions;
  for (const Line& line : lines) (line.is_function ? functions : nodes) += line.text;
  return nodes + functions;
}

Case Shrink(Case failing, const std::function<bool(const Case&)>& fails) {
  const auto attempt = [&](Case edited) {
    edited = Trimmed(std::move(edited));
    if (!fails(edited)) return false;
    failing = std::move(edited);
    return true;
  };
  const std::vector<Operand> cuts = failing.cuts;
  std::vector<Operand> results = cuts;
  results.insert(results.end(), failing.fetches.begin(), failing.fetches.end());
  for (const Operand& result : results) {
    Case edited = failing;
    edited.fetches = {result};
    if (attempt(std::move(edited))) break;
  }
  for (size_t index = failing.fetches.size(); index-- > 0 && failing.fetches.size() > 1;) {
    Case edited = failing;
    edited.fetches.erase(edited.fetches.begin() + static_cast<ptrdiff_t>(index));
    attempt(std::move(edited));
  }
  // From the fetches backwards, so that an early success removes the most.
  for (auto cut = cuts.rbegin(); cut != cuts.rend(); ++cut) {
    Case edited = failing;
    const auto line = std::ranges::find(edited.lines, cut->name, &Line::name);
    if (line == edited.lines.end() || std::ranges::count(edited.feeds, cut->name, &Operand::name))
      continue;
    // A Placeholder has one output.
    const std::string port = cut->name + ":";
    const auto is_port = [&](const Operand& fetch) { return fetch.name.starts_with(port); };
    if (edited.Listing().find(port) != port.npos || std::ranges::any_of(edited.fetches, is_port))
      continue;
    line->text = Concat(cut->name, " = Placeholder() {dtype: ", DTypeName(cut->value->dtype),
                        ", shape: ", FormatDims(cut->value->shape()), "}\n");
    edited.feeds.push_back(*cut);
    attempt(std::move(edited));
  }
  return failing;
}

}  // namespace grapnel::host::op_graphs
